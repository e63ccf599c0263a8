"""The language that a file has by its name or its folder."""

import re
from pathlib import PurePath

from transformer.reading.packing import File, plain_name
from transformer.text.languages import Language, is_spoken_there, language_named_by

# An app's files have names such as `app` or `art`, so there only codes of two letters count.
_APP_CODE = r"(?:[a-z]{2}|fil)(?:[-_][A-Z][a-z]{3})?(?:[-_](?:r?[A-Z]{2}|419))?"
_IN_FOLDER = re.compile(rf"({_APP_CODE})(?:\.lproj)?|values-(b\+[\w+]+|{_APP_CODE})(?:-\w+)*")


def language_of_text(file: File) -> str | None:
    """Return the language that ends a name such as train.en.gz, corpus_pt-BR.txt or german.txt."""
    name = re.sub(r"\.(txt|text|tok|sgml?)$", "", plain_name(file.name).name, flags=re.IGNORECASE)
    return language_named_by(_ending(name))


def language_of_path(path: PurePath) -> str | None:
    """Return the code in a name such as pt-BR.json, app_de.arb, values-de/strings.xml or de.lproj.

    A platform's own kind of folder counts first, then the file's name, then any other folder.
    """
    folder = _IN_FOLDER.fullmatch(path.parent.name)
    by_folder = folder and (folder[1] or folder[2])
    if path.parent.name.startswith("values"):
        return Language(by_folder).tag if by_folder else None
    if path.parent.suffix == ".lproj":
        return by_folder if by_folder and Language(by_folder).tag else None
    ending = _ending(path.stem)
    by_name = ending if re.fullmatch(_APP_CODE, ending) else None
    return next((code for code in (by_name, by_folder) if code and language_named_by(code)), None)


def language_of_catalogue(file: File) -> str | None:
    """Return the code in gettext's de/LC_MESSAGES/app.po, or de.po."""
    path = PurePath(file.member or file.path.absolute())
    in_tree = path.parent.name == "LC_MESSAGES"
    place = path.parent.parent.name if in_tree else plain_name(path.name).stem
    is_code = re.fullmatch(r"[a-z]{2}([-_@]\w{2,8})?", place)
    return place if is_code and language_named_by(place) else None


def _ending(name: str) -> str:
    """Return a name's last word, or its last few if they are a language with script or region."""
    regional = re.search(r"(?<![A-Za-z])[a-z]{2,3}([-_]([A-Z][a-z]{3}|r?[A-Z]{2}|419)){1,2}$", name)
    lower = re.search(r"(?<![A-Za-z])[a-z]{2,3}[-_]([a-z]{2}|han[st]|latn|cyrl)$", name)
    if lower and is_spoken_there(lower[0]):  # pt_br, but not the pair de_en
        return lower[0]
    return (
        regional[0] if regional and language_named_by(regional[0]) else re.split("[-._ ]", name)[-1]
    )
