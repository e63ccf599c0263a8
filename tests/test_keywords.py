import inspect

import pytest

from tools import keywords
from transformer import Trainer, Translator, prepare, train
from transformer.errors import require_private


@pytest.mark.parametrize(
    ("function", "keyword", "default"),
    [
        (train, "label_smoothing", 0.1),
        (Trainer.__init__, "label_smoothing", 0.0),
        (prepare, "seed", 1),
        (Translator.load, "engine", "auto"),
        (Translator.translate_file, "in_place", False),
    ],
)
def test_help_shows_each_keyword_with_its_default(function, keyword, default):
    assert inspect.signature(function).parameters[keyword].default == default
    assert f"    {keyword}: " in function.__doc__


def test_the_stub_for_editors_is_up_to_date():
    assert keywords.STUB.read_text("utf-8") == keywords.stub(), "run python -m tools.keywords"


def test_a_private_name_that_a_library_has_dropped_is_an_error():
    with pytest.raises(RuntimeError, match=r"inspect has no Signature\._gone"):
        require_private(inspect.Signature, "_gone")
