"""Text with inline codes, on its way from a file to a segment and back."""

import enum
import re
from collections.abc import Callable, Sequence

from transformer.text.segments import MARK, Role, Segment, mark

_OUR_SIGNS = re.compile("[\ufdd1-\ufdd5]")


class Inline:
    """Puts a segment together from text and inline codes, and takes its translation apart."""

    def __init__(self) -> None:
        self.codes: list[str] = []
        self._shown: list[str] = []
        self._parts: list[str] = []

    def text(self, text: str) -> None:
        self._parts.append(_OUR_SIGNS.sub("", text))

    def code(self, code: str, role: Role = "alone", shown: str | None = None) -> None:
        """Add a code as the file spells it. `shown` is how people and memories write it."""
        self.codes.append(code)
        self._shown.append(code if shown is None else shown)
        self._parts.append(mark(role, len(self.codes)))

    def has_words(self) -> bool:
        return any(map(str.isalpha, MARK.sub("", "".join(self._parts))))

    def segment(self) -> Segment:
        return Segment("".join(self._parts), codes=tuple(self._shown))

    def shown(self) -> str:
        segment = self.segment()
        return segment.shown(segment.text)

    def written(
        self, translation: str, escape: Callable[[str], str], codes: Sequence[str] = ()
    ) -> str:
        """Return the translation with its text escaped, and a code in the place of each mark."""
        parts = MARK.split(translation)  # text, sign, number, text, ...
        spelled = [(codes or self.codes)[int(number) - 1] for number in parts[2::3]]
        pairs = zip(parts[::3], [*spelled, ""], strict=True)
        return "".join(escape(text) + code for text, code in pairs)


class Syntax(enum.Enum):
    """A placeholder syntax that prose could be mistaken for, and that only a file can declare."""

    PLAIN = enum.auto()
    ICU = enum.auto()  # an apostrophe before a brace quotes it
    JAVA = enum.auto()  # every apostrophe quotes, unless it is doubled
    DOLLAR = enum.auto()  # $1
    UNKNOWN = enum.auto()  # it may be ICU's, or have Laravel's :name


_QUOTED = r"'[{}](?:[^'\n]|'')*'(?!')"
_CODES = {
    Syntax.ICU: re.compile(rf"''|{_QUOTED}|'[<#][^'\s]*'"),
    Syntax.JAVA: re.compile(rf"''|{_QUOTED}"),
    Syntax.DOLLAR: re.compile(r"\$\$|\$\w+\$|\$\d+"),
    Syntax.UNKNOWN: re.compile(r"(?<![^\s(\"'“>]):[A-Za-z_]\w*(?![\w`]|:\w*`):?"),
}
_WOULD_QUOTE = re.compile(r"'(?=[{}<#'])")


class Message(Inline):
    """A string that a program fills in, with the escapes of its syntax undone."""

    def __init__(self, text: str, syntax: Syntax = Syntax.PLAIN) -> None:
        super().__init__()
        self.syntax, done = syntax, 0
        for code in _CODES[syntax].finditer(text) if syntax in _CODES else ():
            self.text(text[done : code.start()])
            if code[0] == "''":
                self.text("'")
            else:
                is_quoted = code[0].startswith("'")
                self.code(code[0], shown=code[0][1:-1].replace("''", "'") if is_quoted else None)
            done = code.end()
        self.text(text[done:])
        self._quotes_as_it_is = bool(_WOULD_QUOTE.search(text))

    def spelled(self, translation: str) -> str:
        """Return the translation as the program must be given it."""
        if self.syntax is Syntax.JAVA:
            translation = translation.replace("'", "''")
        elif self.syntax is Syntax.ICU:
            translation = re.sub("'(?=[{}<#'\ufdd3])", "''", translation)
        elif self.syntax is Syntax.UNKNOWN and not self._quotes_as_it_is:
            translation = re.sub("'(?={(?!{))", "’", translation)  # which is right in any syntax
        return self.written(translation, str)
