"""A Markdown parser for CommonMark, the dialects of GitHub, MkDocs and Docusaurus, and MDX.

It only has to tell text from what must stay, and to keep the spelling of the latter.
"""

import functools
import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import regex

MAX_NESTING = 100  # a level of a list counts twice
# Lines that open or close a block, or describe one. Each may have a title.
_MARKER_LINE = re.compile(
    r":::|///|\[![\w-]+\](?![(\[])|\{:.*\}$|\{[#.][^{}]*\}$|\*\[.+\]:|--8<--|\[TOC\]$"
)
TITLE = re.compile(
    r"""[!?=]{3}[+!]? +(?:[^"]*"(?P<quoted>.*)"|[\w-]+ +(?!inline\b)(?P<bare>[^"]+))"""
    r"|:{3,} *[\w-]+(?:\[(?P<bracketed>.*)\]|(?:\{[^{}]*\})? +(?P<after_colons>[^{].*))"
    r"|/{3,}[^|]*\| *(?P<after_bar>.+)"
    r"|\[![\w-]+\][-+]? +(?P<after_alert>.+)"
)
_TAB = re.compile(r"""(?m)^([ \t>]*)===[!+]? (?=")""")
_VERBATIM = re.compile(
    r"(?P<anchor>\[\^[^\[\]\s]{1,99}\])"  # a footnote's number
    r"|(?P<attributes>\{(?:[#:.]| ?[\w-]+=| [#.])[^{}]{0,500}\})"
    r"|\{[%{][^{}]{0,500}\}+|\{\w+\}|%\(\w+\)\w|(?<!\w):[a-z][\w+-]{0,60}:(?!\w)"  # and templates
    r"|\$\$[^$]+\$\$|\$(?=\S)[^$`]{1,500}(?<=\S)\$(?!\d)"  # maths
    r"|\\\((?:[^\\]|\\[^()]){1,500}?\\\)|\\\[(?=[^\[\]]*[\n=^])(?:[^\\]|\\[^\[\]]){1,2000}?\\\]"
)
_HIGHLIGHTED = regex.compile(  # Hugo's and Jekyll's
    r"(?s)\{\{[<%]\s*highlight\b.*?\{\{[<%]\s*/highlight\s*[>%]\}\}"
    r"|\{%-?\s*highlight\b.*?\{%-?\s*endhighlight\s*-?%\}"
)
_BRACES = r"(?P<braces>\{(?:[^{}]++|(?&braces)){0,999}+\})"
_JSX = regex.compile(
    rf"""(?(DEFINE){_BRACES})</?(?:[A-Za-z][\w.:-]*+(?:[^<>{{}}"']|"[^"]*"|'[^']*'|(?&braces))*+)?>"""
)
_EXPRESSION = regex.compile(_BRACES)
_MODULE = regex.compile(  # up to an empty line outside of braces
    r"""(?=import\s+(?:['"{*]|[\w$]+\s*(?:,\s*[{*]|from\s+['"]))"""
    r"|export\s+(?:[{*]|(?:default|(?:const|let|var)\s+\S+\s*=|(?:async )?function|class)\s))"
    rf"(?:{_BRACES}|[^\n]|\n(?![ \t]*(?:\n|\Z)))++"
)
_ONLY_JSX = regex.compile(rf"(?:(?:{_JSX.pattern}|(?&braces))[ \t]*)++(?=\n|\Z)")
_PREFORMATTED = regex.compile(r"(?s)<pre\b.{0,20000}?</pre>")
# A template's code may have spaces, even in an address: `{{ site.url }}/docs`.
_TEMPLATE = r"\{[{%][^{}\n]{0,500}[%}]\}"
_REST_OF_URL = re.compile(rf"://(?:{_TEMPLATE}|[^\s<>\[\]]){{1,2000}}(?<![.,;:!?)*_~'\"])")
_TEMPLATED_URL = re.compile(rf"[^\s(){{]{{0,500}}{_TEMPLATE}(?:{_TEMPLATE}|[^\s()])*")


def blocks(text: str, environment: dict[str, Any]) -> list[Any]:
    """Return the tokens of a document. Their lines are the text's own, but not their columns."""
    text = _TAB.sub(r"\1!!! ", text)  # MkDocs' tabs are laid out as its admonitions are
    if re.search(r"(?m)^[ \t>]*[!?]{3}", text):  # the plugin would end one at two empty lines
        text = re.sub(r"(?<=\n\n)(?=\n)|(?<=\r\n\r\n)(?=\r\n)", " " * 16, text)
    environment["lines to the last $$"] = _last_maths_line(text)
    return parser(environment.get("is MDX", False)).parse(text, environment)


@functools.cache
def parser(is_mdx: bool = False) -> Any:
    from markdown_it import MarkdownIt, rules_inline
    from mdit_py_plugins import admon, amsmath, deflist, footnote
    from mdit_py_plugins.dollarmath.index import math_block_dollar

    markdown = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING})
    markdown.enable(["table", "strikethrough"]).disable("text_join")
    markdown.use(admon.admon_plugin).use(deflist.deflist_plugin).use(amsmath.amsmath_plugin)
    markdown.use(footnote.footnote_plugin, inline=False, move_to_end=False).disable("footnote_ref")
    ends_a_paragraph: Any = {"alt": ["paragraph", "reference", "blockquote", "list"]}
    maths = functools.partial(_maths_block, math_block_dollar(allow_blank_lines=True))
    markdown.block.ruler.before("fence", "maths", maths, ends_a_paragraph)
    markdown.block.ruler.before("fence", "marker_line", _marker_line, ends_a_paragraph)
    code = [_HIGHLIGHTED, _MODULE, *([_PREFORMATTED, _ONLY_JSX] if is_mdx else [])]
    markdown.block.ruler.before(
        "table", "program", functools.partial(_program, code), ends_a_paragraph
    )
    if is_mdx:  # in which indented text is no code, and there is Markdown between tags
        markdown.disable(["code", "html_block"])
        markdown.inline.ruler.before("autolink", "jsx", _jsx)
    destination = functools.partial(_destination, markdown.helpers.parseLinkDestination)
    helpers: Any = SimpleNamespace(**vars(markdown.helpers) | {"parseLinkDestination": destination})
    markdown.helpers = helpers
    markdown.inline.ruler.before("escape", "verbatim", _verbatim)
    for name in ("link", "image", "backticks", "autolink"):
        rule = getattr(rules_inline, name.removesuffix("s"))
        markdown.inline.ruler.at(name, functools.partial(_with_spelling, rule))
    return markdown


def _last_maths_line(text: str) -> int:
    ends = [found.end() for found in re.finditer(r"(?m)\$\$[ \t]*(\([^()\n]*\))?[ \t\r]*$", text)]
    return text.count("\n", 0, ends[-1]) + 1 if ends else 0


def _line(state: Any, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()


def _maths_block(rule: Callable[..., bool], state: Any, line: int, end: int, silent: bool) -> bool:
    """Apply the plugin's rule for maths, which by itself cannot end a paragraph."""
    if line >= state.env.get("lines to the last $$", 0):
        return False
    return _line(state, line) == "$$" if silent else rule(state, line, end, silent)


def _marker_line(state: Any, line: int, end: int, silent: bool) -> bool:
    if state.is_code_block(line) or not _MARKER_LINE.match(_line(state, line)):
        return False
    if not silent:
        token = state.push("marker_line", "", 0)
        token.map, token.content, state.line = [line, line + 1], _line(state, line), line + 1
    return True


def _program(patterns: list[Any], state: Any, line: int, end: int, silent: bool) -> bool:
    """Pass over the lines of a piece of a program, which no fence encloses."""
    start = state.bMarks[line] + state.tShift[line]
    for pattern in () if state.is_code_block(line) else patterns:
        found = pattern.match(state.src, start)
        if found and state.src[found.end() : found.end() + 80].split("\n")[0].strip() == "":
            if not silent:
                state.line = min(line + found[0].count("\n") + 1, end)
                state.push("program", "", 0).map = [line, state.line]
            return True
    return False


def _destination(parse: Callable[..., Any], text: str, start: int, end: int) -> Any:
    """Parse where a link leads, and let a template's code count as a part of that."""
    if not (found := _TEMPLATED_URL.match(text, start, end)):
        return parse(text, start, end)
    result = parse("x", 0, 1)  # only its end matters, for the spelling is kept
    result.pos = found.end()
    return result


def _jsx(state: Any, silent: bool) -> bool:
    if found := _JSX.match(state.src, state.pos, state.posMax):
        if not silent:
            state.push("html_inline", "", 0).content = found[0]
        state.pos = found.end()
    return bool(found)


def _verbatim(state: Any, silent: bool) -> bool:
    """Make one token of what must stay as it is written, before any escape in it is undone."""
    found: Any = None
    for pattern in (
        (_HIGHLIGHTED, _VERBATIM, _EXPRESSION) if state.src[state.pos] == "{" else [_VERBATIM]
    ):
        found = found or pattern.match(state.src, state.pos, state.posMax)
    scheme = ""
    if not found and not silent and (before := re.search(r"\b(https?|ftp)$", state.pending[-6:])):
        found, scheme = _REST_OF_URL.match(state.src, state.pos, state.posMax), before[0]
    if not found or (silent and found[0].startswith("[")):  # brackets count in a link's text
        return False
    if not silent:
        state.pending = state.pending.removesuffix(scheme)
        token = state.push("verbatim", "", 0)
        token.content, token.info = (
            scheme + found[0],
            "" if found.re is _EXPRESSION else found.lastgroup or "",
        )
    state.pos = found.end()
    return True


def _with_spelling(rule: Callable[[Any, bool], bool], state: Any, silent: bool) -> bool:
    """Make a rule store the source text of a link or code, which the parser does not keep."""
    start, count = state.pos, len(state.tokens)
    if not rule(state, silent):
        return False
    if not silent and state.tokens[count:] and state.tokens[-1].type != "text":
        spelling = state.src[start : state.pos]
        if spelling[0] in "[!":
            bracket = start + (spelling[0] == "!")
            label = state.md.helpers.parseLinkLabel(state, bracket)
            spelling = state.src[label : state.pos]
            if spelling in ("]", "][]"):  # its text is also the name of its target
                spelling = f"][{state.src[bracket + 1 : label]}]"
        state.tokens[-1].meta = {"spelling": spelling.replace("\n", " ")}
    return True
