"""The language that a file has by its name or its folder."""

from pathlib import PurePath

import pytest

from transformer import read_pairs
from transformer.reading.locales import language_of_path


@pytest.mark.parametrize(
    ("path", "language"),
    [
        ("app_de.arb", "de"),
        ("values-in/strings.xml", "id"),
        ("de/sign_in.json", "de"),
        ("in.json", None),
        ("in/strings.json", None),
    ],
)
def test_in_is_indonesian_only_in_a_folder_of_android(path, language):
    assert language_of_path(PurePath(path)) == language


def test_a_catalogue_named_in_is_not_indonesian(tmp_path):
    (path := tmp_path / "in.po").write_text('msgid "Dog"\nmsgstr "Hund"\n')
    assert list(read_pairs(path, source_lang="en", target_lang="de")) == [("Dog", "Hund")]
