"""The page, in a real browser."""

import json
import shutil

import pytest

from tests import toys
from tests.localisation.test_files import PO
from transformer import train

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


def test_a_reload_or_the_footers_link_keeps_the_text_and_the_files(page):
    page.fill("#source", "red dog.")
    drop(page, {"en.json": '{"a": "big cat."}'})
    expect(page.get_by_text("Download")).to_be_visible()
    page.route("**/download_file/*", lambda route: route.fulfill(status=404))  # it has expired
    page.reload()
    page.click("footer a")
    page.go_back()
    expect(page.locator("#translation")).to_have_text("rot Hund.")
    expect(page.locator("#files")).to_contain_text("English to German")
    with page.expect_download() as download:
        page.get_by_text("Download").click()
    assert download.value.suggested_filename == "en.de.json"
    assert json.loads(download.value.path().read_text("utf-8")) == {"a": "groß Katze."}


def test_a_file_says_how_many_more_warnings_it_has(page):
    def with_more(route):
        reply = {"translatedFileUrl": "x", "account": {}, "warnings": ["odd"], "moreWarnings": 7}
        route.fulfill(json=reply)

    page.route("**/translate_file", with_more)
    page.route("**/download_file/x", lambda route: route.fulfill(body="x"))
    drop(page, {"a.txt": "red dog."})
    expect(page.locator("#files ul")).to_contain_text("And 7 more")


def test_a_hung_upload_blocks_no_other_and_can_be_cancelled_retried_and_removed(page):
    page.route("**/translate_file", lambda route: None, times=1)
    drop(page, {"a.txt": "red dog.", "b.txt": "big cat."})
    hung, other = (page.locator("#files > li", has_text=name) for name in ("a.txt", "b.txt"))
    expect(other.get_by_text("Download")).to_be_visible(timeout=15_000)
    for button in "Cancel", "Retry":
        hung.get_by_role("button", name=button).click()
    expect(hung.get_by_text("Download")).to_be_visible()
    hung.get_by_role("button", name="Remove").click()
    page.reload()
    expect(page.locator("#files strong")).to_have_text(["b.txt"])


def test_the_view_stays_at_the_caret_of_a_long_text(page):
    view = "() => [scrollY, source.scrollTop, source.clientHeight]"
    page.fill("#source", "red dog.\n" * 200)
    page.keyboard.type("big cat.")
    before = page.evaluate(view)
    expect(page.locator("#translation")).to_contain_text("groß Katze.")
    drop(page, {f"{n}.pdf": "x" for n in range(9)})
    expect(page.locator("#files > li").last).to_contain_text("PDF")
    assert page.evaluate(view) == before


def test_each_refusal_of_a_file_names_its_own_cause(page):
    drop(page, {"How to get an API key.pdf": "x", "a.png": "PNG\0\0\0\0"})
    expect(page.locator("#files .error")).to_contain_text(["is a PDF", "holds no text"])
    expect(page.get_by_label("API key")).to_be_hidden()


def test_a_file_may_be_dropped_before_the_settings_have_come(page):
    page.route("**/frontend/settings", lambda route: None, times=1)
    page.reload()
    drop(page, {"a.txt": "red dog."})
    expect(page.get_by_text("Download")).to_be_visible()


def test_a_proxys_page_is_told_to_be_one(page):
    page.route("**/translate", lambda route: route.fulfill(body="<html>Log in</html>"))
    page.fill("#source", "red dog.")
    expect(page.get_by_role("alert")).to_contain_text("Something other than the server")


def test_a_direction_that_is_served_no_more_is_offered_no_more(page):
    page.select_option("#target-language", label="Arabic")
    fewer = [{"code": "en", "name": "English", "targets": ["de"]}]
    fewer.append({"code": "de", "name": "German", "targets": []})
    page.route("**/languages", lambda route: route.fulfill(json=fewer))
    page.route("**/translate", lambda route: route.fulfill(status=400, json={}), times=1)
    page.fill("#source", "red dog.")
    expect(page.locator("#target-language option")).to_have_text(["German"])
    expect(page.locator("#translation")).to_have_text("rot Hund.")


def test_a_real_two_way_model_writes_arabic_and_swaps(page, serve, tmp_path):
    arabic = {"red": "أحمر", "dog": "كلب", "big": "كبير", "cat": "قط"}
    pairs = [(f"{a} {b}", f"{arabic[a]} {arabic[b]}") for a in arabic for b in arabic]
    options = {**toys.SMALL, "d_model": 32, "dropout": 0.0, "learning_rate": 0.01, "quiet": True}
    options |= {"source_lang": "en", "target_lang": "ar", "both_directions": True, "protect": False}
    train(pairs, checkpoint_folder=tmp_path, max_steps=300, valid_every_steps=300, valid_every_epochs=300, **options)  # fmt: skip
    page.goto(str(serve("--model", tmp_path)[1].base_url))
    page.fill("#source", "red dog")
    expect(page.locator("#translation")).to_have_text("أحمر كلب")
    expect(page.locator("#translation")).to_have_css("direction", "rtl")
    page.click("#swap")
    expect(page.locator("#source")).to_have_value("أحمر كلب")
    expect(page.locator("#translation")).to_have_text("red dog")
