import asyncio
import json
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.localisation.test_docx import document
from tests.localisation.test_files import PO
from transformer import InputError
from transformer.config.translation_options import SearchOptions
from transformer.serving import fields, uploads
from transformer.serving.batcher import PART_TEXTS, Batcher
from transformer.storage.run_folder import RunFolder
from transformer.storage.weights import write_weights
from transformer.text.segments import Segment

ASK = {"q": "red dog.", "source": "en", "target": "de"}


def test_json_a_form_and_a_query_give_the_same(client):
    expected = {"translatedText": "rot Hund.", "origin": "model", "warnings": []}
    for way in ("json", "data", "params"):
        assert client.post("/translate", **{way: ASK}).json() == expected


def test_a_form_is_utf_8_whether_it_is_escaped_or_not(client):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    for text in "€+5+→+7", "%E2%82%AC+5+%E2%86%92+7":
        form = f"q={text}&source=en&target=de".encode()
        reply = client.post("/translate", content=form, headers=headers)
        assert reply.json()["translatedText"] == "€ 5 → 7"


def test_a_list_gives_lists_with_alternatives_and_the_memory_serves_its_own_direction(client):
    asked = {"q": ["Save", "", "big dog."], "source": "AUTO", "target": "de-AT", "alternatives": 2}
    reply = client.post("/translate", json=asked).json()
    assert (reply["translatedText"][:2], reply["origin"]) == (
        ["Sichern", ""],
        ["memory", "copy", "model"],
    )
    assert reply["detectedLanguage"] == [{"confidence": 100, "language": "en"}] * 3
    assert (reply["alternatives"][0], len(reply["alternatives"][2])) == ([], 2)
    assert client.post("/translate", json={**asked, "target": "ar"}).json()["origin"][0] == "model"


def test_html_keeps_its_markup(client):
    asked = {**ASK, "q": "<p title='big cat.'>red dog.</p><code>dog</code>", "format": "html"}
    reply = client.post("/translate", json=asked).json()
    assert reply["translatedText"] == '<p title="groß Katze.">rot Hund.</p><code>dog</code>'


def test_weblate_can_be_set_up_whatever_the_languages_and_its_masks_survive(serve, copy):
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps({**config, "target_lang": "pt_BR"}))
    _, client = serve("--model", copy)
    assert client.get("/languages").json() == [
        {"code": "en", "name": "English", "targets": ["pt-BR"]},
        {"code": "pt-BR", "name": "Portuguese (Brazil)", "targets": []},
    ]
    asked = {**ASK, "q": ["test"], "api_key": ""}
    assert client.post("/translate", json=asked).json()["translatedText"] == ["test"]
    asked |= {"q": [f"red [X{i}X] dog [X99X]." for i in range(20)], "target": "pb"}
    texts = client.post("/translate", json=asked).json()["translatedText"]
    assert [(t.count(f"[X{i}X]"), t.count("[X99X]")) for i, t in enumerate(texts)] == [(1, 1)] * 20


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"q": ""}, "missing q"),
        ({"q": [1]}, "q must be text"),
        ({"q": "x" * 10_001}, "limit of 10,000"),
        ({"q": ["x"] * 501}, "limit of 500"),
        ({"target": "fi"}, "not supported. There is en to de, en to ar"),
        ({"source": None}, "missing source"),
        ({"format": "pdf"}, "text or html"),
        ({"alternatives": -1}, "whole number"),
    ],
)
def test_a_mistake_is_400_with_its_cause(client, change, message):
    reply = client.post("/translate", json={**ASK, **change})
    assert (reply.status_code, message in reply.json()["error"]) == (400, True)


def test_a_large_body_is_refused_before_it_is_sent_or_as_it_comes(client):
    with socket.create_connection(("127.0.0.1", client.base_url.port), 10) as raw:
        raw.sendall(
            b"POST /translate_file HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999\r\n\r\n"
        )
        assert raw.recv(999).startswith(b"HTTP/1.1 400")
    reply = client.post(
        "/translate", content=iter([b" " * 2**19] * 3), headers={"Content-Type": "application/json"}
    )
    assert "limit of 1 MiB" in reply.json()["error"]


@pytest.mark.parametrize("q", ["dog" + " " * 9_997, ["dog."] * 500])
def test_a_request_at_the_limits_is_answered(client, q):
    assert client.post("/translate", json={**ASK, "q": q, "alternatives": 7}).status_code == 200


def test_a_file_comes_back_under_a_name_that_chooses_no_path(client):
    reply = client.post("/translate_file", data=ASK, files={"file": ("../../app.po", PO)}).json()
    fetched = client.get(reply["translatedFileUrl"])
    assert ('msgstr "rot Hund."' in fetched.text, reply["account"]["kept"]) == (True, 1)
    assert fetched.headers["Content-Disposition"] == 'attachment; filename="app.de.po"'
    assert client.get("/download_file/app.po").status_code == 404
    reply = client.post("/translate_file", data=ASK, files={"file": ("a.docx", document())}).json()
    assert reply["account"]["model"] + reply["account"]["withheld"] == 5


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", b"x", "PDF"),
        ("a.txt", b"\xff", "not UTF-8"),
        ("a.csv", b"id,a,b\n1,x y,z w", "column"),
    ],
)
def test_a_refusal_names_its_cause_and_no_flag(client, name, content, cause):
    error = client.post("/translate_file", data=ASK, files={"file": (name, content)}).json()[
        "error"
    ]
    assert cause in error
    assert "--" not in error


def test_the_limit_on_a_file_counts_only_the_file_and_a_form_has_few_fields(client):
    for size, status in (fields.MAX_UPLOAD, 200), (fields.MAX_UPLOAD + 1, 400):
        files = {"file": ("a.json", b"[" + b" " * (size - 2) + b"]")}
        assert client.post("/translate_file", data=ASK, files=files).status_code == status
    many = {**ASK, **{f"f{i}": "" for i in range(1000)}}
    assert "over 1,000 fields" in client.post("/translate", data=many).text


def test_languages_are_detected_among_those_served(serve, trained, copy, client):
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps({**config, "source_lang": "fr"}))
    _, both = serve("--model", trained, "--model", copy)
    texts = ["The dog is in the house.", "Le chien est dans la maison."]
    reply = both.post("/translate", json={"q": texts, "source": "auto", "target": "de"}).json()
    assert [found["language"] for found in reply["detectedLanguage"]] == ["en", "fr"]
    (found,) = both.post("/detect", data={"q": "Der Hund ist im Haus."}).json()
    assert (found["language"], found["confidence"] > 80) == ("de", True)
    assert client.get("/spec").json()["info"]["title"] == "LibreTranslate"


def test_a_download_expires_and_is_deleted(tmp_path, monkeypatch):
    kept = uploads.Downloads(tmp_path)
    assert kept.get(token := kept.add("a.po", b"x")).path.read_bytes() == b"x"
    later = time.monotonic() + uploads.KEPT_SECONDS
    monkeypatch.setattr(uploads.time, "monotonic", lambda: later)
    assert (kept.get(token), list(tmp_path.iterdir())) == (None, [])


def test_another_site_gets_neither_permission_nor_an_answer_under_its_own_name(client):
    reply = client.post("/translate", json=ASK, headers={"Origin": "https://other.example"})
    assert "Access-Control-Allow-Origin" not in reply.headers
    assert client.get("/languages", headers={"Host": "other.example"}).status_code == 400


def test_keys_an_allowed_site_and_a_log_without_secrets_or_tensorflow(serve, trained, tmp_path):
    (tmp_path / "keys").write_text("# team\nsesame\n")
    flags = (
        "--model",
        trained,
        "--api-key-file",
        tmp_path / "keys",
        "--allow-origin=https://a.example",
    )
    process, client = serve(*flags, before="import sys; sys.modules['tensorflow'] = None")
    for path, files in ("/translate", None), ("/translate_file", {"file": ("a.txt", "red dog.")}):
        replies = [
            client.post(path, params={**ASK, "api_key": key}, files=files)
            for key in ("", "ü", "sesame")
        ]
        assert [reply.status_code for reply in replies] == [400, 403, 200]
    assert client.get(replies[-1].json()["translatedFileUrl"]).text == "rot Hund."
    reply = client.get("/frontend/settings", headers={"Origin": "https://a.example"})
    assert (reply.json()["keyRequired"], reply.headers["Access-Control-Allow-Origin"]) == (
        True,
        "https://a.example",
    )
    process.terminate()
    assert (process.communicate(timeout=30), process.returncode) == (("", ""), 0)


SLOW_SERVER = """
import time
from transformer.serving import api as a, batcher as b, fields as f
a.MAX_REQUESTS, f.PAUSE_SECONDS, translate = 1, 2.0, b.Batcher._translate
def slowly(self, batch):
    print("part", flush=True)
    time.sleep(0.5)
    return translate(self, batch)
b.Batcher._translate = slowly
"""


def sent(client, body, stated_length=None):
    raw = socket.create_connection(("127.0.0.1", client.base_url.port), 30)
    head = b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    raw.sendall(head + b"Content-Length: %d\r\n\r\n" % (stated_length or len(body)) + body)
    return raw


def test_stalled_and_departed_clients_hold_nothing_and_sigterm_finishes_the_rest(serve, trained):
    process, client = serve("--model", trained, before=SLOW_SERVER)
    with sent(client, b"{", stated_length=99) as stalled:
        assert client.post("/translate", json=ASK).status_code == 200
        assert stalled.recv(999).startswith(b"HTTP/1.1 408")
    with sent(client, json.dumps({**ASK, "q": "red dog.\n" * 1000}).encode()):
        assert [process.stdout.readline() for _ in range(2)] == ["part\n"] * 2
        assert client.post("/translate", json=ASK).status_code == 429
    time.sleep(1)
    with sent(client, json.dumps(ASK).encode()) as accepted, sent(client, b"{", stated_length=99):
        time.sleep(0.2)
        process.send_signal(signal.SIGTERM)
        assert b"rot Hund." in accepted.makefile("rb").read()
        assert process.wait(30) == 0
    assert process.stdout.read().count("part") < 5  # of the 32 that the long text has


def test_new_weights_are_taken_up_without_a_dropped_request(serve, copy):
    _, client = serve(
        "--model", copy, before="import transformer.serving.api as a; a.LOOK_SECONDS = 0.05"
    )
    arrays = dict(RunFolder(copy).read_weights())
    arrays["encoder.norm.scale"] *= 0
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write_weights, copy / "model.safetensors", arrays, {})
        answers = (
            client.post("/translate", json=ASK).json()["translatedText"] for _ in range(20_000)
        )
        assert any(answer != "rot Hund." for answer in answers)


def test_waiting_requests_share_a_batch_and_a_large_one_takes_turns(monkeypatch):
    monkeypatch.setattr("transformer.machine.streams", lambda: 1)
    batches, go = [], threading.Event()

    class Recorder:
        def results(self, segments, **_):
            go.wait(30)
            batches.append(texts := [segment.text for segment in segments])
            return texts

    async def run():
        batcher, translator = Batcher(SearchOptions()), Recorder()
        large = asyncio.create_task(batcher.results(translator, [Segment("file")] * 3 * PART_TEXTS))
        await asyncio.sleep(0.01)
        short = asyncio.gather(*(batcher.results(translator, [Segment(text)]) for text in "abc"))
        await asyncio.sleep(0.01)
        go.set()
        return await short, await large

    assert asyncio.run(run()) == ([["a"], ["b"], ["c"]], ["file"] * 3 * PART_TEXTS)
    assert batches[1][:3] == ["a", "b", "c"]


def test_what_cannot_be_served_is_refused_at_the_start(cli, trained, client, tmp_path):
    (tmp_path / "keys").write_text("\n")
    for flags, message in (
        (["--port", client.base_url.port], "Choose another --port"),
        (["--port=0", "--model", trained], "Two models translate en to de"),
        (["--api-key-file", tmp_path / "keys"], "holds no key"),
        (["--port=0", "--device=gpu:9"], "cannot use the GPU"),
    ):
        status, _, error = cli("serve", "--model", trained, *flags)
        assert (status, message in error) == (2, True), error


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7"])
def test_an_address_beyond_loopback_needs_keys_or_consent(cli, monkeypatch, tmp_path, host):
    def never_bind(address, port):
        raise InputError("It would listen now.")

    monkeypatch.setattr("transformer.serving.server._listening", never_bind)
    (keys := tmp_path / "keys").write_text("secret")
    status, _, error = cli("serve", f"--host={host}")
    assert (status, "--api-key-file, or --allow-anonymous" in error) == (2, True)
    for consent in ["--allow-anonymous"], ["--api-key-file", keys]:
        assert "It would listen now" in cli("serve", f"--host={host}", *consent)[2]


@pytest.mark.slow
def test_the_real_client_works(client):
    from libretranslatepy import LibreTranslateAPI

    theirs = LibreTranslateAPI(f"{client.base_url}", api_key="unused")
    assert theirs.translate("red dog.", "en", "de") == "rot Hund."
    assert [language["code"] for language in theirs.languages()] == ["en", "de", "ar"]


@pytest.mark.slow
def test_schemathesis_finds_no_failure_and_no_answer_unlike_the_description(client, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [
        sys.executable,
        "-c",
        "from schemathesis.cli import schemathesis as run; run()",
        "run",
    ]
    flags = [
        f"{client.base_url.join('/openapi.json')}",
        f"--checks={checks}",
        "--seed=1",
        "--max-examples=200",
    ]
    done = subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_client_that_sends_all_of_a_large_upload_first_still_reads_the_limit(client):
    import urllib.request

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as refusal:
        opener.open(f"{client.base_url}/translate_file", bytes(11 * 2**20))
    assert b"exceeds the limit of 10 MiB" in refusal.value.read()
