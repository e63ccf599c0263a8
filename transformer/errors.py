"""The exception that a user's mistake raises, and the check on libraries' private parts."""

from typing import Any


class InputError(ValueError):
    """A file, option or folder is not usable. The message names the cause and what to do."""


def require_private(owner: Any, name: str) -> Any:
    """Return a private attribute of a library's object, for which there is no public way.

    Call this before overriding or setting one, because that would succeed, and do nothing, after
    the library has dropped the name.
    """
    if not hasattr(owner, name):
        kind = owner if isinstance(owner, type) else type(owner)
        library = kind.__module__.partition(".")[0]
        raise RuntimeError(
            f"This release of {library} has no {kind.__name__}.{name}, which transformer-nmt "
            f"relies on. Upgrade transformer-nmt, or install an earlier {library}."
        )
    return getattr(owner, name)
