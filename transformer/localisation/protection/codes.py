"""What in a text is not language: placeholders, tags, code, addresses and emoji.

`find_codes` serves training, translating and checking alike. Its work grows in step with the text.
"""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import regex

from transformer.localisation.protection import icu
from transformer.text.segments import MARK, ROLES

TAGS = "opening", "closing", "tag", "anchor"
_VOID = re.compile(r"<(area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr)\b", re.I)
_URL_LETTER = r"""[^\s<>"`\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff00-\uffef\ufdd0-\ufdef]"""
_PICTURE = r"[\p{Extended_Pictographic}♩-♬][\ufe0e\ufe0f\p{Emoji_Modifier}\U000e0020-\U000e007f]*"
_CONVERSION = (
    r"(?:#@\w+@|[-+#0']{0,4}(,(?=[\d.]*[df]))?(\d{1,4}|\*)?(\.(\d{1,4}|\*))?"
    r"((hh?|ll?|[Lzjtq]|I64)[diuoxXfeg]|l[sc]|[tT][A-Za-z](?![a-z])|[A-Za-z@]|<PRI\w+>))"
)
_LINK_TARGET = r"""\]\([^()\s]{1,500}( "[^"]{0,200}")?\)"""
_NAME = r"[A-Za-z\d_.-]{1,99}"  # of a file or a folder
# A date pattern's fields, of which one must be unmistakable: `MMMM yyyy`, `h:mm a`, `d/M/yy`.
_FIELD = r"(?:[yY]{2,4}|M{1,4}|E{1,4}|d{1,4}|D{1,2}|HH?|hh?|mm|ss|SSS)"
_BETWEEN = r"(?:[-/.:,] ?| '\w{1,9}' |'T'| |T|)"
_DATE = (
    rf"(?<![\w%])(?:{_FIELD}{_BETWEEN}){{0,6}}?"
    r"(?:yyyy|YYYY|M{3,4}|E{3,4}|d{3,4}|[Hh]{1,2}:mm|mm:ss|MM?[-/.][dD]{1,2}|[dD]{1,2}[-/.]MM?)"
    rf"(?:{_BETWEEN}{_FIELD}){{0,8}}(?:(?<=mm|ss) ?[aA]|(?<=[Md],?) y)?(?!\w)"
)
_APPLES_END = r"\]\(\w+: [^()]{1,200}\)"  # of ^[%lld file](inflect: true)
# Each kind's syntaxes. Where two start at one place, the first wins.
_KINDS = {
    "mark": [MARK.pattern],  # a file's own inline code: see `segments`
    # Markdown's links, a terminal's colours, Apple's attributes, and MessageFormat 2's markup.
    "opening": [
        rf"\[(?=[^\[\]\n]{{1,300}}{_LINK_TARGET})|\^\[(?=[^\[\]\n]{{1,300}}{_APPLES_END})",
        r"\x1b\[(?!0?m)[\d;]{1,30}m|\{#\w[^{}]{0,500}(?<![/#])\}",
    ],
    "closing": [_LINK_TARGET, _APPLES_END, r"\x1b\[0?m|\{/\w[^{}]{0,500}\}"],
    "tag": [
        r"""</?[A-Za-z][\w:.-]*+(\s([^<>"']|"[^"<]*+"|'[^'<]*+'){0,2000}+)?/?>""",
        r"</?\d+ ?/?>",
        r"<!--[^<]{0,2000}?-->",
    ],
    "control": [r"\x1b\[[\d;?]{0,30}[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"],
    "entity": [r"&([A-Za-z]\w{1,31}|#\d{1,7}|#[xX][\da-fA-F]{1,6});"],
    "URL": [
        rf"(?<![A-Za-z])((https?|s?ftp|file)://|www\.|mailto:)"
        rf"(\(\w*\)|\{{\{{[^{{}}\n]{{0,99}}\}}\}}|(?![()]|\]\(){_URL_LETTER}){{1,2000}}"
        r"(?<![.,;:!?'»«“”’\]*…])",
        r"(?<![A-Za-z\d._+-])[A-Za-z\d][A-Za-z\d._+-]{0,63}@([\p{Latin}\d-]{1,63}\.){1,8}[A-Za-z]+",
    ],
    "code": [
        # In backticks, with a role of reStructuredText's; but not the old `quotes' of GNU's.
        r"``[^\n\ufdd4]{1,500}?``|(:[\w.:+-]{1,40}:)?`([^`'\n\ufdd4]|'(?![\s.,:;]))(?<!`\s)"
        r"([^`'\n\ufdd4]|'(?![\s.,:;])){0,500}`_{0,2}",
        r"\$\$[^$\n\ufdd4]{1,500}\$\$|\\\([^\n\ufdd4]{1,500}?\\\)",  # maths
        r"(?<!\w)\$(?=[^$\n]{0,200}[\\^_=+<>])[^\s${][^$\n\ufdd4]{1,200}(?<=\S)\$(?![\w{])",
        rf"(?<![\w/.~<-])((~|\.\.?|/{_NAME})(/{_NAME}){{1,30}}/?"  # paths
        rf"|({_NAME}/){{1,30}}{_NAME}\.[a-z]{{1,5}}\b)(?<!\.)",
        rf"(?<!\w)([A-Z]:|\\\\{_NAME}|%\w+%)(\\{_NAME}){{1,30}}\\?(?<!\.)",
        r"\b((Ctrl|Alt|Shift|Cmd|Meta|Super)\+){1,4}(\w+|[^\w\s\ufdd0-\ufdef%{<])|&&",
        r"(?<![\w%])([a-z][a-z\d]*(_[a-z\d]+)+|[A-Z][A-Z\d]*(_[A-Z\d]+)+|\w+(::\w+)+)\b",  # names
        _DATE,
    ],
    "placeholder": [
        r"\{\{\{?[^{}]{0,500}\}\}\}?|\{%[^{}]{0,500}%\}|[$%#]\{[^{}]{0,500}\}",
        r"\{ ?[-$\w][\w.\[\]-]{0,99} ?([!:,(]([^{}\n]|\{\w*\}){0,200}+)?\}",
        rf"%(\([^()\n%]{{1,99}}\)|<\w+>|\d{{1,2}}\$|\d:|[-+#0\d.]{{0,6}}\[\d\]){_CONVERSION}",
        r"%%|%#@\w+@|%[A-Z_][A-Z\d_]+%|%[A-Za-z_]\w{1,99}%(?![\w%(.@-])|%\w{4,99}%(?![\w%(])",
        r"%L?n(?![a-z])|%L\d\d?",
        r"\$\(\w+(:\w+)?\)",  # Xcode's
        r"\$t\([^()]{1,200}\)",  # links to other strings, in i18next and in Vue
        r"(?<![\w@])@(\.\w+)?:(\([\w.-]+\)|\{'[\w.-]+'\}|\w+([.-]\w+)*)",
        r"(?<!\w)\$[A-Za-z_]\w*\$?|\[X\d+X\]",  # the last is Weblate's mask
    ],
    "ordered": [  # a placeholder that goes by its place. After a digit, "%ig" and "% d" are text.
        r"(?<!\d)%(?![lhz]{1,2}[diufx]\b)[a-z][a-z_]{2}[a-z_\d]*",  # %count, or %c before a word
        rf"(?<!\d(?=%[a-z]{{2}})(?!%[lhz]{{1,2}}[diufx]\b))%{_CONVERSION}",
        r"(?<!\d\s?)% \d*(\.\d+)?[dif]\b|\{([!:][^{}\n]{0,99})?\}",
    ],
    "numbered": [r"%\d{1,2}"],
    "braced": [r"\{([^{}]|\{[^{}]{0,500}\}){1,500}+\}"],  # in a syntax that we do not know
    "emoji": [
        rf"{_PICTURE}(\u200d{_PICTURE})*|\p{{Regional_Indicator}}{{1,2}}|[\d#*]\ufe0f?\u20e3",
        r"[\U000f0000-\U0010ffff]",  # private icons, which must not be taken for our stand-ins
    ],
}


def _pattern(*kinds: str) -> regex.Pattern:
    return regex.compile("|".join(f"(?P<{kind}>{'|'.join(_KINDS[kind])})" for kind in kinds))


_ALL, _MARKS = _pattern(*_KINDS), _pattern("mark")
_PLACEHOLDERS = _pattern("placeholder", "ordered", "numbered")
_MAY_HAVE = re.compile(
    r"[%{<&@$`/\\+\]©®\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u203c-\u3299\ufdd4\U0001f000-\U0010ffff]|www\."
    r"|_|::|yy|YY|M[-/.M]|[-/.]M|EEE|ddd|:mm|:ss"
)
_DEEPER = {"opening": 1, "closing": -1}
_SAME_KIND = {"numbered": "placeholder", "alone": "placeholder", "control": "tag", "braced": "code"}
_COUNT_NAME = r"(\w*_)?(n|num|count|number|total)(_\w+)?|\w+Count|num[A-Z]\w*"
_COUNT = re.compile(
    rf"%(\d\d?\$|\(\w+\)|<\w+>)?[',]?(ll?|z)?[diu]|%L?n|%L\d|%\(({_COUNT_NAME})\)s|%({_COUNT_NAME})%?"
    rf"|[%$]?\{{+ ?\$?({_COUNT_NAME}) ?(, ?number)?\}}+|:({_COUNT_NAME})"
    rf"|\{{\w+, ?number(, ?integer)?\}}"
)


class Code(NamedTuple):
    start: int
    end: int
    text: str
    kind: str  # one of `TAGS`, placeholder, ordered, choice, code, entity, URL or emoji


def find_codes(text: str, only_marks: bool = False) -> list[Code]:
    if not _MAY_HAVE.search(text):
        return []
    codes, position = [], 0
    for start, end in [] if only_marks else icu.find_choices(text):
        codes += _between(text, position, start, _ALL)
        codes.append(Code(start, end, text[start:end], "choice"))
        position = end
    return codes + _between(text, position, len(text), _MARKS if only_marks else _ALL)


def is_count(placeholder: str) -> bool:
    """Return whether a placeholder stands for a whole number, by its type or its name."""
    return bool(_COUNT.fullmatch(placeholder))


def without_codes(text: str, only_marks: bool = False) -> str:
    """Return the text with a space for each code."""
    ends = [0, *(end for code in find_codes(text, only_marks) for end in code[:2]), len(text)]
    return " ".join(text[a:b] for a, b in zip(ends[::2], ends[1::2], strict=True))


def outline(text: str, only_marks: bool = False) -> Hashable:
    """Return what a translation must share with its source.

    That is each code as often, the order of those that go by their place, and the element in which
    each tag lies.
    """
    found: Counter[Hashable] = Counter()
    ordered, inside = [], [""]
    for code in find_codes(text, only_marks):
        ordered += [one.text for one in _placeholders_in(code) if one.kind == "ordered"]
        if code.kind == "choice":
            found[_outline_of_choice(icu.Choice.parse(code.text))] += 1
        else:
            found[code.text, inside[-1] if code.kind in ("opening", "closing") else None] += 1
        if code.kind == "opening":
            inside.append(code.text)
        elif code.kind == "closing":
            inside = inside[:-1] or [code.text]
    return frozenset(found.items()), tuple(ordered)


def _outline_of_choice(choice: icu.Choice) -> Hashable:
    """Return the structure that a translation of an ICU choice must keep.

    A plural's categories differ by language, so only its exact cases and `other` count.
    """
    branches = [
        (selector, outline(text))
        for selector, text in choice.texts().items()
        if not choice.is_plural or selector == "other" or selector.startswith("=")
    ]
    return choice.variable, choice.kind, frozenset(branches)


def empty_elements(text: str, only_marks: bool = False) -> Counter[str]:
    """Return the opening tags that have neither a word nor a code before their closing ones."""
    empty, opened = Counter[str](), []
    position = content = 0
    for code in find_codes(text, only_marks):
        content += any(map(str.isalnum, text[position : code.start])) or code.kind not in TAGS
        position = code.end
        if code.kind == "opening":
            opened.append((code.text, content))
        elif code.kind == "closing" and opened:
            tag, content_before = opened.pop()
            empty[tag] += content == content_before
    return +empty


def intact(source: str, translation: str, only_marks: bool = False) -> bool:
    """Return whether a translation has its source's codes, and has emptied no element."""
    if outline(source, only_marks) != outline(translation, only_marks):
        return False
    emptied = empty_elements(translation, only_marks)
    return not (emptied and emptied - empty_elements(source, only_marks))


def arguments(text: str) -> set[str]:
    """Return what a person's translation must keep: what a program fills in, and the tags' names.

    A translator may number `%s`, repeat a name, or point a link elsewhere.
    """
    found, places, codes = set(), itertools.count(1), find_codes(text)
    for code in codes:
        if code.kind == "choice":
            found.add(code.text.partition(",")[0].replace(" ", ""))
        elif code.kind in TAGS:
            found.update(re.findall(r"^</?[\w:.-]+", code.text.lower()))
        for placeholder in _placeholders_in(code):
            if placeholder.kind != "ordered":
                found.add(placeholder.text)
            elif printf := re.match(f"%(?: \\S+|{_CONVERSION})", placeholder.text):
                found.add(f"%{next(places)}${printf[0][1:]}")
            else:
                found.add(f"{{{next(places) - 1}{placeholder.text[1:]}")
    found.discard("%%")
    if any(code.startswith("%") for code in found) and "%" in without_codes(text):
        found.add("a stray %")
    depths = itertools.accumulate(_DEEPER.get(code.kind, 0) for code in codes)
    return found | {"an end without its start"} if min(depths, default=0) < 0 else found


def _placeholders_in(code: Code) -> Iterator[Code]:
    """Yield a placeholder itself, or those within another code, as in `<a href="%s">`."""
    if code.kind in ("placeholder", "ordered"):
        yield code
    elif code.kind != "choice" and not code.text.startswith("{#"):
        text = re.sub(r"%[\dA-F]{2}", " ", code.text)  # as a URL writes a byte
        yield from _between(text, 0, len(text), _PLACEHOLDERS)


@functools.lru_cache(maxsize=8)  # a text is often asked about twice in a row
def _between(text: str, start: int, end: int, pattern: regex.Pattern) -> list[Code]:
    return [
        Code(match.start(), match.end(), match[0], _kind(match.lastgroup or "", match[0]))
        for match in pattern.finditer(text, start, end)
    ]


def _kind(group: str, code: str) -> str:
    if group == "mark":
        group = ROLES[code[0]]
    elif group == "tag" and not (code.endswith(("/>", "-->")) or _VOID.match(code)):
        group = "closing" if code.startswith("</") else "opening"
    return _SAME_KIND.get(group, group)
