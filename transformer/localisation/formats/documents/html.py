"""HTML: the text between block tags, with its inline tags, and the attributes that people read."""

import functools
import html
import itertools
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from transformer.errors import InputError
from transformer.localisation.formats.inline import Inline
from transformer.localisation.formats.units import (
    Document,
    Edit,
    Translations,
    Unit,
    once_filled,
    opened,
    read_bytes,
    spliced,
)
from transformer.reading.packing import File
from transformer.reading.request import Request
from transformer.text.languages import Language
from transformer.text.segments import Role, Segment

MAX_DEPTH = 512
MOST_UNCLOSED = 20  # comments. A script may hold a few "<!--" that start none.
VOID = {*"area base br col embed hr img input link meta source track wbr".split()}
CODE = {*"code kbd samp var tt pre script style textarea svg math".split()}
_INLINE = {
    *"a abbr b bdi bdo big br cite code data del dfn em font i img ins kbd mark q s samp".split(),
    *"small span strike strong sub sup time tt u var wbr".split(),
}
_BLOCKS = {*"p div ul ol li dl dt dd table tr td th pre form section h1 h2 h3 h4 h5 h6".split()}
# The open elements that a start tag ends. Any block also ends a paragraph.
_CLOSES = {"li": "li", "dt": "dt dd", "dd": "dt dd", "td": "td th", "th": "td th", "tr": "td th tr"}
_ATTRIBUTE = re.compile(r"""[\s/]*([^\s/>=]+)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s>]*))?""")
_READ = "alt", "title", "placeholder", "aria-label"
_READ_BY_ROLE = {
    ("meta", "description"): "content",
    **{("input", kind): "value" for kind in ("submit", "button", "reset")},
}
_TEMPLATE = re.compile(
    r"(\{\{[^{}]*\}\}|\{%[^{}]*%\}|\$\{[^{}]*\}|<%(?:(?!<%).)*?%>|<\?(?:(?!<\?).)*?\?>)", re.DOTALL
)
FRONT_MATTER = re.compile(  # a site generator's settings for a page
    r"\ufeff?(---|\+\+\+)[ \t]*\r?\n(?:(?= *\S).*?\n)??(\1|\.\.\.)[ \t]*(?=\r?\n|\Z)", re.S
)
_BLANK = "\ufdd0"  # stands for a template's code while the HTML around it is parsed
_SPACES = re.compile(r"[ \t\r\n\f]+")
_CODE_TAG = re.compile(r"<(pre|code|kbd|samp)\b", re.IGNORECASE)
# Or a page from right to left would show `f(x);` as `;f(x)`.
_CODE_STAYS_LEFT_TO_RIGHT = (
    "<style>:is(pre, code, kbd, samp):not([dir]) { direction: ltr; unicode-bidi: isolate }</style>"
)


@dataclass
class _Token:
    start: int
    role: Role | None  # None for text
    inline: bool = True
    attributes: list[tuple[int, int, str]] = field(default_factory=list)  # within its tag
    text: str = ""


class _Tokens(HTMLParser):
    def __init__(self, where: object, text: str) -> None:
        super().__init__(convert_charrefs=True)
        self.found: list[_Token] = []
        self.languages: list[tuple[int, int, str]] = []  # the page's lang and xml:lang
        self.directions: list[tuple[int, int]] = []  # the values of dir on blocks of text
        self.lacks_direction_at: int | None = None  # where the html tag could get one
        self.head_ends_at: int | None = None
        self._where, self._open = where, [("", True, False)]  # name, translated, in code
        self._lines = [0, *(end.end() for end in re.finditer("\n", text))]
        check_references(where, text)
        markup = _TEMPLATE.sub(lambda code: re.sub(".", _BLANK, code[0]), text)
        # No tag ends after the last ">". The parser would search to the end for each "<" there.
        end = markup.rfind(">") + 1
        comments_end = markup.rfind("-->") + 1
        if markup.count("<!--", comments_end) > MOST_UNCLOSED:
            raise InputError(f"{where} is not valid HTML: a comment is never closed with -->.")
        try:
            self.feed(markup[:end] + markup[end:].replace("<", _BLANK))
            self.close()
        except AssertionError as error:  # its word for a declaration that it does not know
            raise InputError(f"{where} is not valid HTML: {error}.") from None
        for token, following in itertools.pairwise([*self.found, _Token(len(text), None)]):
            token.text = text[token.start : following.start]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        ended = _CLOSES.get(tag, "option" if tag == "option" else "").split()
        while self._open[-1][0] in [*ended, *["p"] * (tag in _BLOCKS)]:
            self._open.pop()
        self._tag(tag, dict(attrs), tag in VOID)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._tag(tag, dict(attrs), True)

    def handle_endtag(self, tag: str) -> None:
        names = [name for name, *_ in self._open]
        if tag in names:
            del self._open[len(names) - 1 - names[::-1].index(tag) :]
        token = self._add("closing", tag in _INLINE)
        if tag == "head":
            self.head_ends_at = token.start

    def handle_data(self, data: str) -> None:
        _, translated, in_code = self._open[-1]
        role: Role | None = None if translated and not in_code else "alone"
        if role or not self.found or self.found[-1].role:
            self._add(role)

    def handle_comment(self, data: str) -> None:
        self._add("alone")

    def handle_pi(self, data: str) -> None:
        self._add("alone")

    def unknown_decl(self, data: str) -> None:
        self._add("alone")

    def handle_decl(self, decl: str) -> None:
        self._add("alone", False)

    def _tag(self, tag: str, attributes: dict[str, str | None], void: bool) -> None:
        _, translated, in_code = self._open[-1]
        if "translate" in attributes:
            translated = (attributes["translate"] or "").lower() != "no"
        translated &= "notranslate" not in (attributes.get("class") or "").split()
        role = (attributes.get("type" if tag == "input" else "name") or "").lower()
        read = *_READ, _READ_BY_ROLE.get((tag, role))
        token = self._add("alone" if void else "opening", tag in _INLINE)
        for found in _ATTRIBUTE.finditer(self.get_starttag_text() or "", len(tag) + 1):
            name = found[1].lower()
            value = attributes.get(name) if found[2] and _BLANK not in found[2] else None
            if value and tag == "html" and name in ("lang", "xml:lang"):
                start, end = found.span(2)
                self.languages.append((token.start + start, token.start + end, value))
            has_text = translated and not (in_code or tag in CODE or tag in _INLINE)
            if name == "dir" and (value or "").lower() in ("ltr", "rtl") and has_text:
                self.directions.append((token.start + found.start(2), token.start + found.end(2)))
            if value and value.strip() and name in read and translated and not in_code:
                token.attributes.append((*found.span(2), _SPACES.sub(" ", value)))
        if tag == "html" and "dir" not in attributes:
            self.lacks_direction_at = token.start + len("<html")
        if tag == "body" and self.head_ends_at is None:  # a head's tags may be left out
            self.head_ends_at = token.start
        if not void:
            self._open.append((tag, translated, in_code or tag in CODE))
        if len(self._open) > MAX_DEPTH:
            raise InputError(
                f"{self._where} is nested deeper than the limit of {MAX_DEPTH} levels."
            )

    def _add(self, role: Role | None, inline: bool = True) -> _Token:
        line, column = self.getpos()
        self.found.append(_Token(self._lines[line - 1] + column, role, inline))
        return self.found[-1]


def check_references(where: object, text: str) -> None:
    if re.search(r"&#[0-9]{1000}", text):
        raise InputError(f"{where} has a character reference (&#) of over 1,000 digits. Remove it.")


def parse(file: File, request: Request) -> Document:
    content = read_bytes(file)
    declared = re.search(rb"""(?i)<meta[^<>]+charset=["']?(?!utf-16)([\w-]+)""", content[:2048])
    document = opened(
        file, content, declared[1].decode() if declared else None, "xmlcharrefreplace"
    )
    body = matter.end() if (matter := FRONT_MATTER.match(document.text)) else 0
    tokens = _Tokens(file, " " * body + document.text[body:])
    document.units = _units(tokens.found)
    edits = []
    for start, end, language in tokens.languages:
        request.check_declared(file, Language(language).tag, None)
        if target := request.target_lang:
            edits.append((start, end, f'"{html.escape(Language(target).tag or target)}"'))
    is_right_to_left = Language(request.target_lang or "").is_right_to_left
    source = request.source_lang or request.declared_languages[0] or ""
    if request.target_lang and is_right_to_left != Language(source).is_right_to_left:
        direction = '"rtl"' if is_right_to_left else '"ltr"'
        edits += [(start, end, direction) for start, end in tokens.directions]
        if is_right_to_left and (at := tokens.lacks_direction_at):
            edits.append((at, at, f" dir={direction}"))
        if is_right_to_left and (at := tokens.head_ends_at) and _CODE_TAG.search(document.text):
            edits.append((at, at, _CODE_STAYS_LEFT_TO_RIGHT))
    document.finish = once_filled(edits)
    return document


def units_within(where: object, text: str, offset: int) -> list[Unit]:
    """Return the units of a piece of HTML that stands at that offset in another file."""
    tokens = _Tokens(where, text).found
    for token in tokens:
        token.start += offset
    return _units(tokens)


def _units(tokens: list[_Token]) -> list[Unit]:
    """Return a unit for each run of text and inline tags, and for a block's attributes."""
    units = []
    for is_inline, group in itertools.groupby(tokens, lambda token: token.inline):
        run, inline, tags = list(group), Inline(), {}
        first, last = run[0].text, run[-1].text
        start = run[0].start + len(first) - len(first.lstrip("\ufeff \t\r\n"))
        end = run[-1].start + len(last.rstrip(" \t\r\n"))
        for token in run if is_inline else ():
            text = token.text[max(start - token.start, 0) : end - token.start]
            if token.role:
                tags[len(inline.codes)] = token
                inline.code(text, token.role)
            for i, part in enumerate([] if token.role else _TEMPLATE.split(text)):
                if i % 2:
                    inline.code(part)
                else:
                    inline.text(html.unescape(_SPACES.sub(" ", part)))
        segments = [Segment(value) for token in run for *_, value in token.attributes]
        segments += [inline.segment()] if inline.has_words() else []
        if segments:
            write = functools.partial(_write, run, (start, end), inline, tags)
            units.append(Unit(start, sources=segments, write=write))
    return units


def _write(
    run: list[_Token],
    span: tuple[int, int],
    inline: Inline,
    tags: dict[int, _Token],
    found: Translations,
) -> list[Edit]:
    translations, changes = iter(found), {}
    for token in run:
        changes[token.start] = [
            (start, end, f'"{html.escape(new.text, False).replace(chr(34), "&quot;")}"')
            for start, end, value in token.attributes
            if (new := next(translations)) and new.text != value
        ]
    new = next(translations, None)
    if not new or new.text == inline.segment().text:
        return [(at + a, at + b, text) for at, edits in changes.items() for a, b, text in edits]
    codes = [
        spliced(code, changes[tags[i].start]) if i in tags else code
        for i, code in enumerate(inline.codes)
    ]
    entities = re.findall(r"&#?\w+;", "".join(token.text for token in run if not token.role))
    spellings = {ord(c): e for e in entities if len(c := html.unescape(e)) == 1 and not c.isalnum()}
    spellings |= {ord(sign): html.escape(sign) for sign in "&<>"}
    return [(*span, inline.written(new.text, lambda text: text.translate(spellings), codes))]
