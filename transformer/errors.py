"""The one exception that a user's mistake raises."""


class InputError(ValueError):
    """A file, option or folder is not usable. The message names the cause and what to do."""
