"""TFDS as a data source. Every download here goes to a server on loopback."""

import gzip
import hashlib
import io
import logging
import os
import re
import socket
import subprocess
import sys
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils

from transformer.errors import InputError
from transformer.pipeline.corpora import multi30k, tfds_download
from transformer.pipeline.corpora import tfds as source
from transformer.pipeline.corpora.tfds import load_splits

TRAIN = [
    ("The kettle is loud.", "Der Kessel ist laut."),
    ("Nine\u2028green kites.", "Neun grüne\tDrachen."),
    ("Tea is ready.", "Der Tee ist fertig."),
]
VALID = [("My socks are wet.", "Meine Socken sind nass.")]
TEST = [("It snows.", "Es schneit."), ("We wait.", "Wir warten.")]
FILES = {
    f"{stem}.{lang}.gz": gzip.compress("".join(f"{pair[side]}\n" for pair in pairs).encode())
    for stem, pairs in [("train", TRAIN), ("val", VALID), ("test_2016_flickr", TEST)]
    for side, lang in enumerate(["en", "de"])
}
CHECKSUMS = {name: (len(data), hashlib.sha256(data).hexdigest()) for name, data in FILES.items()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        data = self.server.files.get(self.path[1:])
        if data is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.server.send(self.wfile, self.path[1:], data)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    """An empty data directory, the fixtures' checksums, and no way to look up another host."""
    look_up = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        if host != "127.0.0.1":
            pytest.fail(f"tried to reach {host}")
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setattr(multi30k, "FILES", CHECKSUMS)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    return tmp_path


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests = dict(FILES), []
        server.send = lambda stream, name, data: stream.write(data)
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(multi30k, "BASE_URL", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def dead_port(monkeypatch):
    """Refuses connections; after listen(), takes them and never answers."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        monkeypatch.setattr(multi30k, "BASE_URL", f"http://127.0.0.1:{port.getsockname()[1]}")
        yield port


def refusal(name, **languages):
    with pytest.raises(InputError) as error:
        load_splits(name, **languages)
    return str(error.value)


def follow_instructions(message, files):
    folder = Path(message.splitlines()[0].rpartition(" in ")[2])
    for name, path in re.findall(r"  (\S+)  from http://[^/]+/(\S+)", message):
        (folder / name).write_bytes(files[path])


def tar(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def prepare_own_set(data_dir, features, splits, *, keys=None, file_format=None):
    """Leaves a set named own_set on disk, with no builder registered for it."""
    with tfds.core.registered.skip_registration():

        class OwnSet(tfds.core.GeneratorBasedBuilder):
            VERSION = tfds.core.Version("1.0.0")
            url_infos = None

            def _info(self):
                return tfds.core.DatasetInfo(
                    builder=self, features=features, supervised_keys=keys, disable_shuffling=True
                )

            def _split_generators(self, dl_manager):
                return {name: self._generate_examples(rows) for name, rows in splits.items()}

            def _generate_examples(self, rows):
                yield from enumerate(rows)

    with source._quiet_and_without_gcs():
        OwnSet(data_dir=data_dir, file_format=file_format).download_and_prepare()


def test_multi30k_is_downloaded_once_and_streams_in_file_order(server, capsys):
    load_splits("multi30k/en-de")
    splits = load_splits("multi30k/en-de")
    assert (splits.source_lang, splits.target_lang) == ("en", "de")
    assert list(splits.train) == list(splits.train) == TRAIN
    assert (list(splits.valid), list(splits.test)) == (VALID, TEST)
    assert sorted(server.requests) == sorted(f"/{name}" for name in FILES)
    assert capsys.readouterr().out == ""


def test_multi30k_works_in_plain_tfds(server, data_dir):
    with source._quiet_and_without_gcs():
        data = tfds.load("multi30k/en-de", split="train", data_dir=data_dir, as_supervised=True)
    assert [(en.decode(), de.decode()) for en, de in tfds.as_numpy(data)] == TRAIN


@pytest.mark.parametrize(
    ("name", "languages"),
    [
        ("multi30k/de-en", {}),
        ("multi30k/de-en:1.0.0", {}),
        ("multi30k/en-de", {"source_lang": "de"}),
        ("multi30k/en-de", {"target_lang": "EN-us"}),
        ("multi30k", {"source_lang": "de", "target_lang": "en"}),
    ],
)
def test_the_name_or_either_language_turns_the_direction(server, name, languages):
    splits = load_splits(name, **languages)
    assert (splits.source_lang, splits.target_lang) == ("de", "en")
    assert list(splits.valid) == [("Meine Socken sind nass.", "My socks are wet.")]


@pytest.mark.parametrize(
    ("name", "languages", "direction"),
    [
        ("ted_hrlr_translate/pt_to_en", {}, ("pt", "en")),
        ("ted_hrlr_translate/en_to_aztr", {}, ("en", "az_tr")),
        ("wmt14_translate/de-en", {}, ("de", "en")),
        ("wmt14_translate/en-de", {"source_lang": "de"}, ("de", "en")),
        ("para_crawl/ende", {}, ("en", "de")),
        ("opus/medical", {"source_lang": "en"}, ("en", "de")),
        ("mtnt/fr-en", {}, ("fr", "en")),
        ("tatoeba/tatoeba_de", {}, ("de", "en")),
        ("bucc/bucc_fr", {"target_lang": "fr"}, ("en", "fr")),
    ],
)
def test_the_sets_of_tfds_give_pairs_of_text(name, languages, direction):
    with tfds.testing.mock_data(num_examples=3):
        splits = load_splits(name, **languages)
        pairs = list(splits.train)
    assert (splits.source_lang, splits.target_lang) == direction
    assert [tuple(map(type, pair)) for pair in pairs] == [(str, str)] * 3


def test_an_exact_code_wins_over_its_regional_variants():
    with tfds.testing.mock_data():
        splits = load_splits("ted_multi_translate", source_lang="pt", target_lang="zh_TW")
    assert (splits.source_lang, splits.target_lang) == ("pt", "zh-tw")


@pytest.mark.parametrize("file_format", ["tfrecord", "parquet"])
def test_examples_that_lack_a_language_are_left_out(data_dir, file_format):
    texts = tfds.features.TranslationVariableLanguages(["de", "en", "fr"])
    rows = [{"en": "one", "fr": "un", "de": "eins"}, {"en": "two", "de": "zwei"}]
    features = tfds.features.FeaturesDict({"texts": texts})
    splits = {"train": [{"texts": row} for row in rows]}
    prepare_own_set(data_dir, features, splits, file_format=file_format)
    splits = load_splits("own_set", source_lang="fr", target_lang="en")
    assert (list(splits.train), splits.valid, splits.test) == ([("un", "one")], None, None)


@pytest.mark.parametrize(("valid", "test"), [("dev", "devtest"), ("valid", "newstest2014")])
def test_a_set_without_training_data_still_serves_evaluation(data_dir, valid, test):
    rows = {test: [{"en": "no", "fr": "non"}], valid: [{"en": "yes", "fr": "oui"}]}
    prepare_own_set(data_dir, tfds.features.Translation(["en", "fr"]), rows, keys=("fr", "en"))
    splits = load_splits("own_set")
    assert (list(splits.valid), list(splits.test)) == ([("oui", "yes")], [("non", "no")])
    with pytest.raises(InputError, match="no training split"):
        list(splits.train)


@pytest.mark.parametrize(
    ("name", "languages", "expected"),
    [
        ("multi30", {}, "Did you mean multi30k"),
        ("multi30k/en-xx", {}, "Choose one of: en-de, en-fr"),
        ("multi30k/en-de:9.0.0", {}, "cannot open multi30k/en-de:9.0.0"),
        ("my data.tsv", {}, "not a TFDS name"),
        ("mnist", {}, "not a translation set"),
        ("multi30k/en-de", {"target_lang": "fr"}, "--target-lang fr is not a language"),
        ("multi30k/en-de", {"source_lang": "en", "target_lang": "en"}, "both mean en"),
        ("ted_multi_translate", {"source_lang": "en"}, "Give both"),
    ],
)
def test_a_mistake_is_explained_before_any_download(server, name, languages, expected):
    assert expected in refusal(name, **languages)
    assert server.requests == []


def test_after_a_refused_download_the_files_can_be_supplied_by_hand(dead_port):
    message = refusal("multi30k/en-de")
    assert "refused" in message
    follow_instructions(message, FILES)
    assert list(load_splits("multi30k/en-de").train) == TRAIN


def test_an_archive_without_a_checksum_can_be_supplied_by_hand(dead_port, monkeypatch):
    ted = sys.modules[tfds.builder_cls("ted_hrlr_translate").__module__]
    monkeypatch.setattr(ted, "_DATA_URL", f"{multi30k.BASE_URL}/ted.tar.gz")
    texts = {
        f"datasets/pt_to_en/{lang}.{split}": f"{word} {split}\n"
        for lang, word in [("pt", "sim"), ("en", "yes")]
        for split in ["train", "dev", "test"]
    }
    follow_instructions(refusal("ted_hrlr_translate/pt_to_en"), {"ted.tar.gz": tar(texts)})
    assert list(load_splits("ted_hrlr_translate/en_to_pt").valid) == [("yes dev", "sim dev")]


def test_files_of_the_same_name_are_asked_for_under_different_names():
    infos = tfds.builder_cls("opus").url_infos
    assert len({tfds_download._file_name(url, infos) for url in infos}) == len(infos) > 1


def test_a_wrong_file_supplied_by_hand_is_named(dead_port):
    follow_instructions(refusal("multi30k/en-de"), FILES | {"val.de.gz": b"<html>"})
    assert "val.de.gz has the wrong checksum" in refusal("multi30k/en-de")


def test_a_server_that_never_answers_is_given_up_on(dead_port, monkeypatch):
    dead_port.listen()
    monkeypatch.setattr(tfds_download, "SILENCE_TIMEOUT", 0.2)
    threads = {thread for thread in threading.enumerate() if not thread.daemon}
    message = refusal("multi30k/en-de")
    assert "timed out" in message
    assert all(name in message for name in FILES)
    assert {thread for thread in threading.enumerate() if not thread.daemon} <= threads


def test_a_slow_download_is_not_cut_off(server, monkeypatch):
    def trickle(stream, name, data):
        for byte in data:
            stream.write(bytes([byte]))
            time.sleep(2 / len(data) if name == "train.en.gz" else 0)

    server.send = trickle
    monkeypatch.setattr(tfds_download, "SILENCE_TIMEOUT", 1.0)
    assert list(load_splits("multi30k/en-de").train) == TRAIN


@pytest.mark.parametrize(("data", "expected"), [(None, "404"), (b"<html>", "wrong checksum")])
def test_a_bad_answer_is_reported_and_not_kept(server, data, expected):
    server.files["val.de.gz"] = data
    assert expected in refusal("multi30k/en-de")
    server.files = FILES
    assert list(load_splits("multi30k/en-de").valid) == VALID
    assert server.requests.count("/train.en.gz") == 1


def test_a_truncated_prepared_copy_is_reported(server, data_dir):
    splits = load_splits("multi30k/en-de")
    (shard,) = data_dir.rglob("*train.tfrecord*")
    shard.write_bytes(shard.read_bytes()[:-10])
    with pytest.raises(InputError, match="Delete that folder"):
        list(splits.train)


def test_cloud_storage_is_not_consulted_and_settings_are_restored(server, monkeypatch):
    monkeypatch.setattr(gcs_utils, "_is_gcs_disabled", False)
    monkeypatch.setattr(gcs_utils, "exists", lambda path: pytest.fail(f"looked up {path}"))
    with monkeypatch.context() as patch:
        patch.setattr(logging.root, "handlers", [])
        load_splits("multi30k/en-de")
        assert logging.root.handlers == []
    assert gcs_utils._is_gcs_disabled is False


def test_a_fresh_process_imports_tfds_late_and_prints_nothing(server):
    script = f"""
import sys
from transformer.pipeline.corpora.tfds import load_splits
assert not {{"tensorflow", "tensorflow_datasets"}} & set(sys.modules)
from transformer.pipeline.corpora import multi30k
multi30k.BASE_URL, multi30k.FILES = {server.url!r}, {CHECKSUMS!r}
assert len(list(load_splits("multi30k/en-de").train)) == 3
"""
    env = os.environ | {"PYTHONPATH": str(Path(source.__file__).parents[3])}
    run = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, timeout=120)
    assert (run.returncode, run.stdout) == (0, b""), run.stderr.decode()
