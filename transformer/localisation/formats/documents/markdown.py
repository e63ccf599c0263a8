"""Markdown: each paragraph, heading, title and table cell is a unit."""

import functools
import html as entities
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from transformer.errors import InputError
from transformer.localisation.formats.documents import html
from transformer.localisation.formats.documents.markdown_syntax import (
    MAX_NESTING,
    TITLE,
    blocks,
    parser,
)
from transformer.localisation.formats.inline import Inline
from transformer.localisation.formats.units import (
    LINE_END,
    Document,
    Unit,
    in_place_of,
    line_end,
    opened,
    read_bytes,
)
from transformer.reading.packing import File
from transformer.reading.request import Request
from transformer.text.segments import MARK, Role

_FRAGMENT = re.compile(r"""(?:\]\(<?|\]: *<?|href=["'])[^\s()#"']{0,500}#([^\s()<>"']{1,500})""")
_SPECIAL = re.compile(r"[\\`*_\[\]<>|~&#!${]|^[-+=:/?]|(?<=\d)[.)](?= |$)")
_HARD_BREAK = "\\\n"
Part = tuple[str, Role | None]  # text, which has no role, or a code


@dataclass
class _Surroundings:
    """What a translation must fit into."""

    references: dict[str, Any]
    new_line: str = "\n"  # with the indentation and the quote signs of a following line
    in_cell: bool = False
    is_mdx: bool = False
    closer: str = ""  # the sign that would end a title
    fragments: list[str] = field(default_factory=list)  # by which links reach a heading


def linked_fragments(text: str) -> set[str]:
    """Return the part after the # of each link."""
    return {unquote(fragment) for fragment in _FRAGMENT.findall(text)}


def parse_mdx(file: File, request: Request) -> Document:
    return parse(file, request, is_mdx=True)


def parse(file: File, request: Request, is_mdx: bool = False) -> Document:
    document = opened(file, read_bytes(file))
    text, end = document.text, line_end(document.text)
    html.check_references(file, text)
    starts = [
        int(text.startswith("\ufeff")),
        *(e.end() for e in LINE_END.finditer(text)),
        len(text),
    ]
    matter = html.FRONT_MATTER.match(text)
    body = re.sub(r"[^\r\n]", "", matter[0]) + text[matter.end() :] if matter else text[starts[0] :]
    environment: dict[str, Any] = {"is MDX": is_mdx}
    tokens = blocks(body, environment)
    if any(token.level >= MAX_NESTING - 1 for token in tokens):  # the parser skips all after that
        raise InputError(
            f"{file} is nested deeper than the limit of {MAX_NESTING // 2 - 1} levels."
        )
    references = environment.get("references", {})
    headings = _Headings(linked_fragments(text) | request.fragments)
    units: list[Unit] = []
    position = quotes = 0
    for before, token in zip([None, *tokens], tokens, strict=False):
        quotes += token.nesting if token.type.startswith("blockquote") else 0
        if token.type == "html_block":
            first, last = (starts[line] for line in token.map)
            markup = text[first:last]
            if quotes:
                markup = re.sub(r"(?m)^[ \t>]+", lambda signs: " " * len(signs[0]), markup)
            units += html.units_within(file, markup, first)
        elif token.type in ("admonition_open", "marker_line"):
            line = token.map[0]
            units += _title(text, starts[line], starts[line + 1], token, references)
        elif token.type == "inline" and before and before.type != "admonition_title_open":
            if box := re.match(r"\[[ xX]\] +", token.content):  # of a task
                (rest,) = parser(is_mdx).parseInline(token.content[box.end() :], environment)
                token.content, token.children = rest.content, rest.children
            in_cell = before.type in ("th_open", "td_open")
            content = token.content.replace("|", "\\|") if in_cell else token.content
            spans, first_line = [], token.map[0] if token.map else 0
            for line, part in enumerate(map(str.strip, content.split("\n")), first_line):
                limits = max(starts[line], position), starts[line + 1]
                start = text.find(part, *limits) if in_cell else text.rfind(part, *limits)
                position = max(start + len(part), position)
                spans.append((start, start + len(part)))
            indent = text[starts[first_line + len(spans) - 1] : spans[-1][0]]
            around = _Surroundings(references, end + indent, in_cell, is_mdx=is_mdx)
            if before.type == "heading_open":
                around.fragments = headings.fragments_of(token.children)
            is_found = min(spans)[0] >= 0
            units += _unit(spans[0][0] if is_found else None, spans[-1][1], token.children, around)
    document.units = units
    return document


class _Headings:
    """Tells which links lead to a heading, whichever program made its anchor from its words."""

    def __init__(self, fragments: set[str]) -> None:
        self._seen = Counter[str]()
        self._fragments: dict[str, list[str]] = {}
        for fragment in sorted(fragments):
            self._fragments.setdefault(_slug(fragment), []).append(fragment)

    def fragments_of(self, tokens: list[Any]) -> list[str]:
        if any(token.info == "attributes" and "#" in token.content for token in tokens):
            return []
        has_words = "text", "text_special", "code_inline", "verbatim"
        slug = _slug("".join(token.content for token in tokens if token.type in has_words))
        repeats = self._seen[slug]
        self._seen[slug] += 1
        return self._fragments.get(f"{slug}{repeats or ''}", [])


def _slug(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))


def _title(text: str, start: int, end: int, token: Any, references: dict[str, Any]) -> list[Unit]:
    """Return the unit of the title on a block's first line, if it has one."""
    line = text[start:end].rstrip()
    marker = re.search(r"[!?=:/]{3}|\[!", line)
    title = marker and TITLE.match(line, marker.start())
    if not (title and title.lastgroup):
        return []
    closer = {"quoted": '"', "bracketed": "]"}.get(title.lastgroup, "")
    first, last = title.span(title.lastgroup)
    (inline,) = parser().parseInline(line[first:last], {"references": references})
    return _unit(
        start + first, start + last, inline.children, _Surroundings(references, closer=closer)
    )


def _unit(start: int | None, end: int, tokens: list[Any], around: _Surroundings) -> list[Unit]:
    inline = Inline()
    for text, role in _parts(tokens):
        if text == _HARD_BREAK:
            inline.text("\n")
        elif role:
            inline.code(text, role)
        else:
            inline.text(text)
    if not inline.has_words():
        return []
    if start is None:  # it is counted, and named as untranslated
        return [Unit(max(end, 0), sources=[inline.segment()], write=lambda _: None)]
    spellings = {
        ord(token.content): token.markup
        for token in tokens
        if token.info == "entity" and token.content in ("&", "<", ">", '"', "'", "’")
    }
    spell = functools.partial(_written, inline, around, spellings)
    return [in_place_of(start, end, inline.segment(), spell)]


def _parts(tokens: list[Any]) -> list[Part]:
    parts: list[Part] = []
    for token, (text, role) in _token_parts(tokens):
        if token.info == "attributes" and parts and parts[-1][1]:  # they belong to that element
            parts[-1] = parts[-1][0] + text, parts[-1][1]
        elif text:
            parts.append((text, role))
    return parts


def _token_parts(tokens: list[Any]) -> Iterator[tuple[Any, Part]]:
    in_code = ""  # the name of the HTML element that holds code
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        kind, spelling = token.type, token.meta.get("spelling", "")
        if token.info == "auto":  # <https://example.org>
            yield token, (spelling, "alone")
        elif following and following.info == "auto" and following.nesting < 0:
            continue
        elif kind == "verbatim":
            yield token, (token.content, "anchor" if token.info else "alone")
        elif kind in ("text", "text_special"):
            is_symbol = token.info == "entity" and not re.fullmatch(
                r"""[\w&<>"'’]""", token.content
            )
            if in_code or is_symbol:
                is_space = is_symbol and token.content.isspace()
                yield token, (token.markup or token.content, "anchor" if is_space else "alone")
            else:
                yield token, (token.content, None)
        elif kind == "softbreak":
            yield token, (" ", None)
        elif kind == "hardbreak":
            yield token, (_HARD_BREAK, "alone")
        elif kind == "image":
            for part in [("![", "opening"), *_parts(token.children or []), (spelling, "closing")]:
                yield token, part  # type: ignore[misc]
        elif kind == "html_inline":
            name = re.sub(r"^</?(\w*).*", r"\1", token.content, flags=re.DOTALL)
            name = name.lower() if name.isupper() else name  # <Link> is a component, and no <link>
            alone = (
                (not name and token.content not in ("<>", "</>"))
                or name in html.VOID
                or token.content.endswith("/>")
            )
            role: Role = "alone" if alone else "closing" if token.content[1] == "/" else "opening"
            if (
                name in html.CODE
                or (name and name == in_code)
                or re.search("translate=.?no", token.content)
            ):
                in_code = name if role == "opening" else ""
            yield token, (token.content.replace("\n", " "), role)
        else:
            code = "[" if kind == "link_open" else spelling or token.markup
            yield (
                token,
                (code, "opening" if token.nesting > 0 else "closing" if token.nesting else "alone"),
            )


def _written(
    inline: Inline, around: _Surroundings, spellings: dict[int, str], translation: str
) -> str | None:
    """Return a translation, escaped only if need be; None if it would change the layout."""
    source, text = inline.segment().text, translation.replace("\r", " ")
    if text.count("\n") != source.count("\n"):
        text = text.replace("\n", " ")
    if around.closer:
        text = text.replace('"', "”").replace("[", "(").replace("]", ")")
    # Emphasis must touch its text.
    text = re.sub("((?:\ufdd1\\d+\ufdd4)+)( +)", r"\2\1", text)
    text = re.sub("( +)((?:\ufdd2\\d+\ufdd4)+)", r"\2\1", text)
    text = re.sub(" +", " ", text).strip()

    def spelled(text: str, escape: Callable[[str], str]) -> str:
        return _HARD_BREAK.join(inline.written(line.strip(), escape) for line in text.split("\n"))

    def structure(markdown: str) -> list[str]:
        tokens = blocks(markdown, {"references": dict(around.references), "is MDX": around.is_mdx})
        codes = [code for token in tokens for code, role in _parts(token.children or []) if role]
        return [token.type for token in tokens] + sorted(codes)

    def plain(text: str) -> str:
        return text.translate(spellings)

    def escaped(text: str) -> str:
        return _SPECIAL.sub(r"\\\g<0>", text)

    wanted = structure(spelled(source, escaped))
    may_be_plain = not re.search(r"[\\|]|&#?\w+;|#$" + ("|[<{]" if around.is_mdx else ""), text)
    for escape in [plain, escaped] if may_be_plain else [escaped]:
        written = spelled(text, escape)
        if structure(written) == wanted:
            written = re.sub(r"(?<!\\)\|", r"\\|", written) if around.in_cell else written
            return _anchors(around.fragments, source, text) + written.replace("\n", around.new_line)
    return None


def _anchors(fragments: list[str], source: str, translation: str) -> str:
    """Return the anchors that keep a translated heading within reach of its links."""
    if MARK.sub("", source).casefold() == MARK.sub("", translation).casefold():
        return ""
    return "".join(f'<a id="{entities.escape(fragment)}"></a>' for fragment in fragments)
