"""Flags, made from the options that `config.py` declares."""

import argparse
import difflib
import re
import shlex
import sys
import typing
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from absl.flags import argparse_flags

from transformer.config.declaring import Options
from transformer.config.options import GROUPS
from transformer.console import flag, keyword
from transformer.errors import InputError
from transformer.version import __version__

# What --help shows. --helpfull shows all, and so does --help for a command that has few.
_MOST_NEEDED = {
    "train": "data source target dataset columns epochs max_minutes checkpoint_folder init_from "
    "size overwrite dry_run",
    "translate": "model source_lang target_lang input output in_place update check approve memory "
    "glossary beam n_best json",
    "evaluate": "data source target columns model against hypotheses text_metrics report json",
    "serve": "model source_lang target_lang host port api_key_file memory glossary",
}
_INSTEAD_OF_REPEATING = {
    "input": "Join several with cat, and pipe them in.",
    "hypotheses": "To compare two, give the other as --against.",
}


class _Parser(argparse_flags.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help.")


def parse(
    kind: type[Options], arguments: Sequence[str], usage: str, about: str
) -> tuple[dict[str, Any], list[str]]:
    """Return the options that were given, still as text, and the arguments that are no flags."""
    script, command = Path(sys.argv[0]).name, kind.__name__.removesuffix("Options").lower()
    program = "python -m transformer" if script == "__main__.py" else "transformer"
    parser = _Parser(
        prog=f"python {script}" if script == f"{command}.py" else f"{program} {command}",
        usage=f"%(prog)s {usage}",
        description=about,
        epilog="--helpfull lists every flag. --flagfile FILE reads them from a file.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        inherited_absl_flags=None,
        allow_abbrev=False,  # or a new flag could change what an old command means
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("--version", action="version", version=f"transformer {__version__}")
    groups = {name: parser.add_argument_group(name) for name in GROUPS}
    first = _MOST_NEEDED.get(command, "").split() or list(kind.declared())
    is_full = "--helpfull" in arguments
    for name in dict.fromkeys([*first, *kind.declared()]):
        group = groups[kind.declared()[name][1].group] if is_full else parser
        _add(group, kind, name, is_shown=is_full or name in first)

    split = arguments.index("--") if "--" in arguments else len(arguments)
    words = _expanded(arguments[:split], kind)
    # The command line may override a flag file, so each is checked by itself.
    typed = [word for word in arguments[:split] if not word.startswith("--flagfile")]
    _refuse_repeats(typed, kind)
    _refuse_repeats(list((Counter(words) - Counter(typed)).elements()), kind)
    given, rest = parser.parse_known_args(["--help"] if "--helpfull" in words else words)
    for word in rest:
        if re.fullmatch(r"--?[A-Za-z][\w-]*(=.*)?", word):
            name = word.split("=")[0]
            known = list(map(flag, kind.declared()))
            by_initials = [f for f in known if re.findall(r"\b\w", f) == list(name.lstrip("-"))]
            close = by_initials or difflib.get_close_matches(name, known, 1, 0.7)
            hint = f"Did you mean {close[0]}?" if close else "See --helpfull."
            raise InputError(f"There is no flag {name}. {hint}")
    return vars(given), [*rest, *arguments[split + 1 :]]


def with_data(given: dict[str, Any], words: list[str]) -> dict[str, Any]:
    """Take the arguments that are no flags as --data."""
    named = given.keys() & {"data", "source", "target", "dataset"}
    for word in words:
        if named or not (Path(word).exists() or Path(word).suffix[1:2].isalpha()):
            raise InputError(
                f"The argument {word!r} is stray: it follows no flag, and "
                f"{'the data is already named' if named else 'is not a file'}. See --help."
            )
    return {**given, "data": words} if words else given


def _refuse_repeats(words: Sequence[str], kind: type[Options]) -> None:
    """Refuse to repeat a flag whose second file, model or list would replace the first."""
    names = Counter(keyword(word.split("=")[0]) for word in words if word[:2] == "--")
    for name, (value_type, declaration) in kind.declared().items():
        if names[name] < 2:
            continue
        if typing.get_origin(value_type) in (tuple, dict):
            raise InputError(
                f"{flag(name)} takes one list, not {names[name]}. Separate its items with commas."
            )
        names_a_place = any(word in (declaration.metavar or "") for word in ("FILE", "FOLDER"))
        if value_type is not Any and (names_a_place or declaration.role == "data"):
            advice = _INSTEAD_OF_REPEATING.get(name, "Give it once.")
            raise InputError(f"{flag(name)} takes one value, not {names[name]}. {advice}")


def _add(group: Any, kind: type[Options], name: str, is_shown: bool) -> None:
    value_type, declaration = kind.declared()[name]
    default, text = getattr(kind, name), declaration.help.replace("%", "%%")
    settings: dict[str, Any] = {"dest": name, "default": argparse.SUPPRESS}

    def add(shown: str | None, *spellings: str, **more: Any) -> None:
        first, *others = dict.fromkeys(spellings)
        group.add_argument(
            first, help=(is_shown and shown) or argparse.SUPPRESS, **settings, **more
        )
        if others:
            group.add_argument(*others, help=argparse.SUPPRESS, **settings, **more)

    if value_type is bool:
        add(None if default else text, flag(name), f"--{name}", action="store_true")
        negations = flag(f"no_{name}"), f"--no_{name}", f"--no{name}"
        add(f"do not {text}" if default else None, *negations, action="store_false")
        return
    if default not in (None, ()):
        text += f" (default: {default[0] if isinstance(default, tuple) else default})"
    number = "N" if value_type is int else "X"
    metavar = declaration.metavar or "|".join(declaration.choices) or number
    several = {"nargs": "+", "action": "extend"} if value_type is Any else {}
    several = {"action": "append"} if declaration.repeated else several
    add(text, flag(name), f"--{name}", metavar=metavar, **several)


def _with_flag_files(arguments: Sequence[str], within: Sequence[Path] = ()) -> Iterator[str]:
    """Replace each --flagfile by its lines, which absl would read in Windows' own encoding."""
    words = iter(arguments)
    for word in words:
        if not (found := re.fullmatch(r"--?flagfile(?:[= ](.*))?", word)):
            yield word
            continue
        path = Path(found[1] or next(words, "")).expanduser().absolute()
        if path in within:
            raise InputError(f"--flagfile cannot be read: {path} names itself.")
        try:
            lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
        except (OSError, UnicodeError) as error:
            raise InputError(f"--flagfile cannot be read: {error}") from None
        flags = [line for line in lines if line and not line.startswith(("#", "//"))]
        yield from _with_flag_files(flags, [*within, path])


def _expanded(arguments: Sequence[str], kind: type[Options]) -> list[str]:
    """Read the flag files, and replace absl's `--flag=false` by `--no-flag`."""
    expanded = []
    for word in _with_flag_files(arguments):
        match = re.fullmatch(r"--([\w-]+)(=|\s+)(.*)", word)
        declared = match and kind.declared().get(keyword(match[1]))
        if not match or not declared:
            expanded.append(word)
        elif declared[0] is bool and match[3].lower() in ("true", "false", "1", "0"):
            expanded.append(
                f"--{'' if match[3].lower() in ('true', '1') else 'no'}{match[1].replace('-', '_')}"
            )
        elif match[2] == "=":
            expanded.append(match[0])
        else:  # a flag file's line, typed as in a shell
            expanded += [f"--{match[1]}", *_shell_words(match[3])]
    return expanded


def _shell_words(text: str) -> list[str]:
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.escape = True, ""  # a backslash is part of a path or a pattern
    try:
        return list(words)
    except ValueError as error:
        raise InputError(f"--flagfile cannot be read: {error} in {text!r}.") from None
