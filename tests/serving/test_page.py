"""The page, in a real browser."""

import json
import shutil

import pytest

from tests.localisation.test_files import PO

pytestmark = pytest.mark.slow


def expect(locator):
    from playwright import sync_api  # which only the slow tests install

    return sync_api.expect(locator)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "install Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser, client):
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("request", lambda r: "//127.0.0.1:" in r.url or faults.append(r.url))
    page.goto(str(client.base_url))
    expect(page.locator("#count")).to_have_text("0 / 10,000")
    yield page
    context.close()
    assert faults == []


def test_by_keyboard_type_read_choose_an_alternative_and_copy(page):
    page.keyboard.type("red dog.")
    expect(page.locator("#translation")).to_have_text("rot Hund.")
    other = page.locator("#alternatives button").first.text_content()
    for key in ("Tab", "Tab", "Tab", "Enter", "Tab", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#copy")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == other


def test_the_memory_warnings_and_directions_are_shown_and_text_stays_text(page):
    page.fill("#source", "Save")
    expect(page.get_by_text("From the translation memory")).to_be_visible()
    page.select_option("#target-language", label="Arabic")
    expect(page.get_by_text("From the translation memory")).to_be_hidden()
    page.fill("#source", '<img src="x" onerror="a()"> dog.')
    expect(page.locator("#translation")).to_contain_text('<img src="x"')
    assert page.locator("img").count() == 0
    page.fill("#source", "4711")
    expect(page.get_by_text("Copied, not translated")).to_be_visible()
    page.reload()
    expect(page.locator("#target-language")).to_have_value("ar")


def test_an_alternative_has_its_own_warning_and_its_line_breaks(page):
    reply = {"translatedText": "a", "warnings": [], "origin": "model"}
    reply |= {"alternatives": ["b\nc"], "alternativeWarnings": [["it is odd"]]}
    page.route("**/translate", lambda route: route.fulfill(body=json.dumps(reply)))
    page.fill("#source", "dog")
    expect(page.locator("#alternatives button")).to_have_css("white-space", "pre-wrap")
    page.click("#alternatives button")
    expect(page.locator("#warnings")).to_have_text("It is odd.")


def test_swap_and_copy_never_use_an_old_translation_or_lose_what_was_typed(page):
    both_ways = [{"code": a, "name": a, "targets": [b]} for a, b in (("en", "de"), ("de", "en"))]
    page.route("**/languages", lambda route: route.fulfill(body=json.dumps(both_ways)))
    page.reload()
    page.fill("#source", "red dog.")
    expect(page.locator("#translation")).to_have_text("rot Hund.")
    page.dblclick("#swap")
    expect(page.locator("#source")).to_have_value("red dog.")
    expect(page.locator("#copy")).to_be_enabled()
    page.route("**/translate", lambda route: None)  # no answer comes
    page.fill("#source", "big cat.")
    expect(page.locator("#copy")).to_be_disabled()
    page.click("#swap")
    expect(page.locator("#source")).to_have_value("big cat.")
    expect(page.get_by_text("Still waiting")).to_be_visible(timeout=10_000)


def test_a_new_text_ends_the_old_request_and_the_page_recovers_from_an_outage(page):
    page.route("**/translate", lambda route: None, times=1)
    with page.expect_request("**/translate"):
        page.fill("#source", "big cat.")
    with page.expect_event("requestfailed"):
        page.fill("#source", "red dog.")
    expect(page.locator("#translation")).to_have_text("rot Hund.")
    page.route("**/translate", lambda route: route.abort(), times=1)
    page.fill("#source", "big cat.")
    expect(page.get_by_role("alert")).to_contain_text("Check that it is running")
    expect(page.locator("#translation")).to_have_text("groß Katze.")


def drop(page, files):
    script = """files => { const data = new DataTransfer();
      for (const [name, text] of Object.entries(files)) data.items.add(new File([text], name));
      return data; }"""
    page.dispatch_event("#source", "drop", {"dataTransfer": page.evaluate_handle(script, files)})


def test_each_dropped_file_has_its_own_outcome_and_typing_goes_on(page):
    drop(page, {"app.po": PO, "a.pdf": "x"})
    drop(page, {"b.txt": "big cat.\n42"})
    page.keyboard.type("red dog.")
    expect(page.locator("#translation")).to_have_text("rot Hund.")
    rows = page.locator("#files > li")
    expect(rows.nth(1)).to_contain_text("PDF")
    expect(rows.nth(2)).to_contain_text("1 from the model, 0 from the memory, 1 copied")
    expect(page.locator("#source")).to_be_focused()
    page.route("**/download_file/*", lambda route: route.fulfill(status=404))  # it has expired
    with page.expect_download() as download:
        rows.first.get_by_text("Download").click()
    assert 'msgstr "rot Hund."' in download.value.path().read_text()


def test_a_dropped_folder_is_told_to_be_one(page, tmp_path):
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 300, "data": data})
    expect(page.locator("#files")).to_contain_text("Drop the files in it")


def test_it_fits_a_phone_goes_dark_and_runs_from_right_to_left(page):
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.set_viewport_size({"width": 320, "height": 600})
    page.emulate_media(color_scheme="dark")
    page.fill("#source", "مرحبا" * 30)
    expect(page.locator("#translation")).to_have_css("direction", "rtl")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_it_asks_for_the_key(page, serve, trained, tmp_path):
    (tmp_path / "keys").write_text("sesame")
    page.goto(str(serve("--model", trained, "--api-key-file", tmp_path / "keys")[1].base_url))
    expect(page.get_by_label("API key")).to_be_focused()
    page.set_viewport_size({"width": 320, "height": 600})
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    for key, answer in ("wrong", "key is wrong"), ("sesame ", "key is accepted"):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_text(answer)).to_be_visible()
    page.reload()
    page.fill("#source", "red dog.")
    expect(page.locator("#translation")).to_have_text("rot Hund.")


def test_it_asks_for_a_key_that_the_server_has_begun_to_need(page):
    refusal = json.dumps({"error": "Please contact the server operator to get an API key"})
    page.route("**/translate", lambda route: route.fulfill(status=400, body=refusal))
    page.fill("#source", "red dog.")
    expect(page.get_by_role("alert")).to_contain_text("needs an API key")
    expect(page.get_by_label("API key")).to_be_visible()
