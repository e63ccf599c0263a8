import pytest

from transformer.localisation.protection.codes import arguments, find_codes, intact
from transformer.localisation.protection.wrapping import looks_wrapped, paragraphs


@pytest.mark.parametrize(
    "code",
    [
        *["%s", "%-5.2f", "%lld", "%@", "%%", "%2$s", "%1$@", "%(name)s", "%(n)05.1f", "%1", "%n"],
        *["%<PRIu64>", "%ls", "%1$,d", "%1$tY", "%1$#@files@", "%0:s", "%[1]d", "%L1", "%id%"],
        *["%count", "@.lower:key", "@:nav.user-profile", "{ -brand-name }", "&&", "Ctrl+Shift+O"],
        *["`git push`", "``C:\\a``", ":ref:`first-steps`", "$x^2 + y$", "\\(a + b\\)", "\x1b[1m"],
        *["../shop/prices.md", "/usr/local/bin", "~/notes", "docs/a.md", "C:\\Users\\shared"],
        *[
            "{0}",
            "{}",
            "{name!r:>5}",
            "{{x}}",
            "{{ a.b }}",
            "${x}",
            "%{x}",
            "{n, number}",
            "%PATH%",
        ],
        *["<b>", "</b>", "<br/>", '<a href="x>y" id=z>', "<0>", "&amp;", "&#x1F600;", "[X12X]"],
        *["https://a.example/x_(y)?b=1&c=%20", "www.example.org", "a.b+c@example.co.uk"],
        *["🙂", "👍🏽", "👩‍👩‍👧", "🇩🇪", "1️⃣", "{n, plural, one {# {x}} other {{g, select, a {b}}}}"],
    ],
)
def test_a_code_is_found_whole(code):
    assert [found.text for found in find_codes(f"Some {code}, and ({code}).")] == [code, code]


@pytest.mark.parametrize(
    "text",
    [
        "50% off",
        "a < b and c > d",
        "100%ig",
        "5 % de plus",
        "R&D; AT&T",
        "$5",
        "me @ home",
        "and/or 5 km/h, 1/2",
        "$5 + $6",
        "`old' and `new'",
    ],
)
def test_text_that_looks_like_a_code_is_text(text):
    assert find_codes(text) == []


@pytest.mark.parametrize(
    ("source", "translation", "holds"),
    [
        ("%(a)s of %(b)s", "%(b)s: %(a)s", True),
        ("%s of %d", "%d: %s", False),
        ("{0} and {0}", "{0}", False),
        ("plain", "%s", False),
        ("<b>a</b> <i>b</i>", "<i>b</i> <b>a</b>", True),
        ("<b>a</b> <i>b</i>", "<b>a <i></b> b</i>", False),
        ("<b>a</b>", "</b>a<b>", False),
        ("<b>a</b> b", "a <b> </b>b", False),
        ('<a href="%s">a</a> %d', '%d <a href="%s">a</a>', False),
        ("{n, plural, one {a {x}} other {b}}", "{n, plural, one {{x} c} other {d}}", True),
        ("{n, plural, one {a {x}} other {b}}", "{n, plural, one {c} other {d {x}}}", False),
    ],
)
def test_what_counts_as_intact(source, translation, holds):
    assert intact(source, translation) == holds


def test_a_person_may_number_arguments_and_change_a_link_but_not_lose_what_is_in_it():
    assert arguments("%s of %d") == arguments("%2$d: %1$s") != arguments("%d: %s")
    assert arguments('<a href="/en">x</a> &amp;') == arguments('<a href="/de">y</a> und')
    assert arguments('<a href="%(url)s">x</a>') != arguments('<a href="/de">y</a>')


def test_wrapped_text_is_noticed_and_joined_up_to_blank_lines_and_list_items():
    first = "This paragraph was wrapped by an editor at about seventy columns, so"
    lines = [first, "it goes on here.", "", "- one", "  more", "- two"]
    assert looks_wrapped(lines)
    assert not looks_wrapped([f"{first}.", "Another sentence."])
    joined = [line for group in paragraphs([lines[:1], lines[1:]], 999) for line in group]
    assert joined == [f"{first} it goes on here.", "", "- one more", "- two"]
