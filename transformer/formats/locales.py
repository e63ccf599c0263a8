"""The language that an app's file has by its name or its folder."""

import re
from pathlib import PurePath

from transformer.text.languages import Language, language_named_by

_CODE = r"(?:[a-z]{2}|fil)(?:[-_][A-Z][a-z]{3})?(?:[-_](?:r?[A-Z]{2}|419))?"
_IN_NAME = re.compile(rf"(?:^|[._-])({_CODE})$")
_IN_FOLDER = re.compile(rf"({_CODE})(?:\.lproj)?|values-(b\+[\w+]+|{_CODE})(?:-\w+)*")


def language_of_path(path: PurePath) -> str | None:
    """Return the code in a name such as pt-BR.json, app_de.arb, values-de/strings.xml or de.lproj.

    A platform's own kind of folder counts first, then the file's name, then any other folder.
    """
    folder = _IN_FOLDER.fullmatch(path.parent.name)
    by_folder = folder and (folder[1] or folder[2])
    name = _IN_NAME.search(path.stem)
    is_platform = path.parent.name.startswith("values") or path.parent.suffix == ".lproj"
    for code in [by_folder] if is_platform else [name and name[1], by_folder]:
        if code and (Language(code).tag if is_platform else language_named_by(code)):
            return Language(code).tag if path.parent.name.startswith("values") else code
    return None
