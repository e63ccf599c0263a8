"""The real huggingface_hub, against a stand-in for the hub on loopback."""

import hashlib
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import pytest

from tests import toys
from tests.pretrained import layouts

MAIN = "a" * 40


class Hub(BaseHTTPRequestHandler):
    """A repository's name says how it behaves."""

    def do_GET(self):
        path = unquote(urlparse(self.path).path)
        self.server.asked.append(path)
        name = re.match(r"(?:/api/models)?/[^/]+/([^/]+)", path)[1]
        token = self.headers.get("Authorization")
        if token == "Bearer hf_old":
            return self.answer(401, b"", {"X-Error-Message": "User Access Token is expired"})
        if name == "gated" and token != "Bearer hf_mine":
            return self.answer(401, b"", {"X-Error-Code": "GatedRepo"})
        if name == "absent":
            return self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
        if name == "busy" and len(self.server.asked) in (1, 2, 6):
            return self.answer(503 if len(self.server.asked) == 6 else 429, b"")
        revision, _, file = path.partition("/resolve/")[2].partition("/")
        if revision not in ("main", MAIN):
            return self.answer(404, b"", {"X-Error-Code": "RevisionNotFound"})
        headers = {"X-Repo-Commit": MAIN}
        content = self.server.files.get(file)
        if content is None or (name == "pickled" and file == "model.safetensors"):
            return self.answer(404, b"", {"X-Error-Code": "EntryNotFound", **headers})
        headers["ETag"] = hashlib.sha256(content).hexdigest()
        cut = name == "cut" and file == "model.safetensors" and self.command == "GET"
        return self.answer(200, content[:999] if cut else content, headers)

    do_HEAD = do_GET

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for item in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(*item)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files = toys.contents(layouts.made(tmp_path_factory.mktemp("hub"), "marian"))
    server.files["pytorch_model.bin"], server.asked = b"a pickle", []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


@pytest.fixture
def command(hub, tmp_path):
    def run(*arguments, port=hub.server_port, assets="assets", **environment):
        process = toys.python(
            "from transformer.cli import main; main()",
            *arguments,
            HF_ENDPOINT=f"http://127.0.0.1:{port}",
            HF_HOME=str(tmp_path),
            HF_HUB_CACHE=str(tmp_path / "hub"),
            HF_ASSETS_CACHE=str(tmp_path / assets),
            **{"HF_HUB_OFFLINE": "0", "HF_TOKEN": "", "NO_PROXY": "127.0.0.1", **environment},
        )
        return process.communicate(timeout=120)[1], process.returncode

    hub.asked.clear()
    return run


def translating(name):
    return "translate", "--beam=1", "--model", name, ""  # random weights would never end an output


def test_a_model_is_fetched_once_and_named_with_its_commit_and_licence(command, hub):
    error, status = command(*translating("team/whole"))
    assert (status, "team/whole (Marian, commit aaaaaaaaaa; licence apache-2.0)" in error) == (
        0,
        True,
    )
    hub.asked.clear()
    assert command(*translating("team/whole"))[1] == 0
    assert command(*translating("team/whole"), assets="other", HF_HUB_OFFLINE="1")[1] == 0
    assert hub.asked == []


def test_a_busy_hub_is_asked_again_and_a_killed_imports_draft_is_removed(command, hub, tmp_path):
    candidate = tmp_path / "assets/transformer-nmt/models/.team--other.123.unfinished"
    candidate.mkdir(parents=True)
    error, status = command(*translating("team/busy"))
    assert (status, candidate.exists()) == (0, False), error
    assert not [path for path in hub.asked if path.endswith(".bin")]  # it has safetensors


def test_a_refused_token_gets_the_hubs_own_reason(command):
    error, _ = command(*translating("team/whole"), HF_TOKEN="hf_old")
    assert "refused your token (User Access Token is expired)" in error


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("team/pickled", "is refused. It is damaged"),
        ("team/absent", "Error: There is no folder team/absent, and the hub has no model"),
        ("team/whole@v9", "has no revision v9"),
        ("team/gated", "is gated. Accept its terms"),
        ("team/cut", "run the same again"),
    ],
)
def test_what_goes_wrong_on_the_hub_gets_a_message(command, name, message):
    error, status = command(*translating(name))
    assert (status, message in error, "Traceback" in error) == (2, True, False), error


def test_a_token_opens_a_gated_model(command):
    assert command(*translating("team/gated"), HF_TOKEN="hf_mine")[1] == 0


def test_no_network_is_said_without_a_retry_and_a_folder_never_downloads(command, hub):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        error, status = command(*translating("team/whole"), port=closed.getsockname()[1])
    assert (status, "Check the network" in error, "Retry" in error) == (2, True, False), error
    assert "no trained model" in command("translate", "--checkpoint-folder=team/whole", "x")[0]
    assert "no trained model" in command(*translating("tests/whole"))[0]  # `tests` is a folder
    assert hub.asked == []
