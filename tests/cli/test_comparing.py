"""Several runs side by side: the table, the page and the sentences."""

import csv
import itertools
import json
import re
import shutil

import pytest

from tests import toys

OLD = toys.ROOT / "tests/run_folders/format-2"
PAIRS = [("red red dog.", "=rot Hund."), ("<b>big</b> big cat.", "<script>alert(1)</script>")]


@pytest.fixture
def compare(cli, trained, tmp_path):
    data = toys.write_pairs(tmp_path / "test.tsv", PAIRS)
    (file := tmp_path / "_$theirs$.txt").write_text("=rot Hund.\n<img src=x>\n")

    def run(*flags):
        rivals = "--against", file, "--against", OLD
        status, out, error = cli("evaluate", data, "--model", trained, *rivals, *flags)
        assert status == 0, error
        return out

    return run


def test_every_rival_gets_a_column_with_the_settings_that_differ(compare, trained):
    ours, file, old = json.loads(compare("--json"))["systems"]
    assert (ours["name"], file["weights"], old["name"]) == (str(trained), None, str(OLD))
    assert [row["settings"]["d_model"] for row in (ours, file, old)] == [32, None, 16]
    assert "num_layers" not in ours["settings"]
    assert ours["training_seconds"] > 0 and 0 < old["chrf_p_value"] <= 1
    rows = [line.split() for line in compare().splitlines()]
    assert ["d_model", "32", "-", "16"] in rows


def test_a_tsv_has_every_sentence_and_no_formula(compare, tmp_path):
    compare("--report", tmp_path / "out.tsv")
    with (tmp_path / "out.tsv").open(encoding="utf-8") as file:
        header, first, second = csv.reader(file, delimiter="\t")
    assert (len(header), first[2], first[5:7]) == (10, "'=rot Hund.", ["'=rot Hund.", "100.0"])
    assert second[1] == PAIRS[1][0]


def test_the_page_keeps_text_as_text_and_needs_nothing_else(compare, tmp_path):
    compare("--report", tmp_path / "out.html")
    page = (tmp_path / "out.html").read_text("utf-8")
    assert "&lt;script&gt;alert(1)" in page and "<img src=x>" not in page
    assert "data:image/png" in page and "http" not in re.sub(r'base64,[^"]*', "", page)
    assert "not of seeds" in page


@pytest.mark.slow
def test_the_page_sorts_in_a_browser(compare, tmp_path):
    from playwright.sync_api import sync_playwright

    compare("--report", tmp_path / "out.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "out.html").as_uri())
        orders = []
        for _ in range(2):
            page.get_by_role("button", name="number").click()
            cells = page.locator("table").last.locator("td:first-child")
            orders.append(cells.all_inner_texts())
    assert orders == [["1", "2"], ["2", "1"]]


@pytest.mark.slow
def test_a_page_of_20000_sentences_fits_a_phone_and_a_laptop_in_both_themes(
    cli, trained, copy, tmp_path
):
    from playwright.sync_api import sync_playwright

    address = "https://example.org/" + "a" * 300
    pairs = [
        (f"red red {address}.", address),
    ]
    for words in itertools.islice(itertools.product(toys.WORDS, repeat=7), 19_999):
        pairs.append((" ".join(words), " ".join(map(toys.WORDS.get, words))))
    data, report = toys.write_pairs(tmp_path / "my test.tsv", pairs), tmp_path / "out.html"
    assert cli("evaluate", data, "--model", trained, "--against", copy, "--beam=1", "--no-protect", "--report", report)[0] == 0  # fmt: skip
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for width, scheme, colour in (390, "dark", 255), (1280, "light", 0):
            page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
            page.goto(report.as_uri(), timeout=120_000)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate("getComputedStyle(document.body).color").startswith(
                f"rgb({colour}"
            )
            first = page.evaluate(
                "[...document.querySelectorAll('p')].slice(0, 5).map(p => p.textContent)"
            )
            assert first[0].startswith("Is the difference in chrF")
            assert first[4] == "Tested on my test.tsv, en to de: 20,000 sentences."
            assert (
                page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
                == [True] * 2
            )


def test_no_stored_path_is_shown(cli, trained, copy, tmp_path):
    config = json.loads((copy / "config.json").read_text())
    config["run"]["settings"]["init_from"] = "/home/someone/secret-project/base"
    (copy / "config.json").write_text(json.dumps(config))
    data, page = toys.write_pairs(tmp_path / "test.tsv", PAIRS), tmp_path / "report.html"
    _, out, _ = cli("evaluate", data, "--model", trained, "--against", copy, "--report", page)
    assert "base" in out and "secret-project" not in out + page.read_text()
