"""Messages with branches: ICU's `{n, plural, one {# file} other {# files}}`, and Java's choice."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

MOST_NESTED = 20  # braces; text that lies deeper is not looked at
_HEAD = re.compile(r"\{\s*([\w.$]+)\s*,\s*(plural|selectordinal|select|choice)\s*,")
_BRACE = re.compile(r"''|'[{}][^'\n]{0,99}'|[{}]")  # an apostrophe quotes a brace
_SELECTOR = re.compile(r"([^\s{},|]+)\s*\{\Z|([^\s,|]+\s*[#<≤])\Z")
_JAVA_LIMIT = re.compile(r"[{}]|(?:\||(?<=,))\s*-?[\d.∞]+\s*[#<≤]")
_EXACT_AND_CATEGORY = {"=0": "zero", "=1": "one", "=2": "two"}


@dataclass(frozen=True)
class Branch:
    syntax: str  # all that stands between the previous branch's text and this one's
    text: str

    @property
    def selector(self) -> str:
        found = _SELECTOR.search(self.syntax[-100:])
        return (found[1] or found[2]) if found else ""


@dataclass(frozen=True)
class Choice:
    variable: str
    kind: str  # plural, selectordinal, select or choice
    branches: tuple[Branch, ...]
    end: str  # the syntax after the last branch

    @classmethod
    def parse(cls, text: str) -> "Choice":
        head = _HEAD.match(text)
        assert head
        cuts, depth = [0], 0
        for sign in (_JAVA_LIMIT if head[2] == "choice" else _BRACE).finditer(text):
            depth += (sign[0] == "{") - (sign[0] == "}")
            if depth > MOST_NESTED:
                return cls(head[1], head[2], (), text)
            if head[2] != "choice":
                cuts += [sign.end()] if sign[0] == "{" and depth == 2 else []
                cuts += [sign.start()] if sign[0] == "}" and depth == 1 else []
            elif depth == 1 and sign[0].startswith("|") and len(cuts) > 1:
                cuts += sign.span()
            elif depth == 1 and sign[0] not in "{}" and len(cuts) == 1:
                cuts.append(sign.end())
        cuts += [len(text) - 1] if len(cuts) % 2 == 0 else []
        parts = [text[a:b] for a, b in zip(cuts, [*cuts[1:], len(text)], strict=True)]
        return cls(head[1], head[2], tuple(map(Branch, parts[::2], parts[1::2])), parts[-1])

    def __str__(self) -> str:
        return "".join(branch.syntax + branch.text for branch in self.branches) + self.end

    @property
    def is_plural(self) -> bool:
        return self.kind in ("plural", "selectordinal") and "other" in self.texts()

    def texts(self) -> dict[str, str]:
        return {branch.selector: branch.text for branch in self.branches}

    def with_texts(self, texts: Sequence[str]) -> "Choice":
        pairs = zip(self.branches, texts, strict=True)
        return replace(self, branches=tuple(replace(branch, text=text) for branch, text in pairs))

    def with_branches(self, texts: dict[str, str]) -> "Choice":
        """Return an ICU choice with other selectors, laid out as this one is."""
        if list(texts) == list(self.texts()):
            return (
                self.with_texts(list(texts.values())) if len(texts) == len(self.branches) else self
            )
        first, last = self.branches[0], self.branches[-1]
        head, _, opening = first.syntax.rpartition(first.selector)
        between = last.syntax.rpartition(last.selector)[0] if last is not first else "} "
        branches = [
            Branch((between if number else head) + selector + opening, text)
            for number, (selector, text) in enumerate(texts.items())
        ]
        return replace(self, branches=tuple(branches))


def has_choice(text: str) -> bool:
    return bool(_HEAD.search(text))


def open_braces(text: str) -> int:
    return sum((brace == "{") - (brace == "}") for brace in _BRACE.findall(text))


def find_choices(text: str) -> list[tuple[int, int]]:
    """Return where the outermost choices start and end."""
    if not _HEAD.search(text):
        return []
    found: list[tuple[int, int]] = []
    opened = []
    for brace in _BRACE.finditer(text):
        if brace[0] == "{":
            opened.append(brace.start())
        elif brace[0] == "}" and opened and _HEAD.match(text, start := opened.pop()):
            while found and found[-1][0] > start:
                found.pop()
            found.append((start, brace.end()))
    return found


def without_shared_slots(text: str) -> str:
    """Drop `=1` from a plural that has `one`, and so on. Flutter takes them for the same."""
    for start, end in reversed(find_choices(text)):
        choice = Choice.parse(text[start:end])
        texts = choice.texts()
        if choice.kind != "choice" and texts:
            kept = {
                selector: without_shared_slots(branch)
                for selector, branch in texts.items()
                if _EXACT_AND_CATEGORY.get(selector) not in texts
            }
            text = text[:start] + str(choice.with_branches(kept)) + text[end:]
    return text
