import shutil
import subprocess

import pytest

from transformer.localisation.protection.plurals import GETTEXT_RULES, gettext_rule
from transformer.text.languages import Language, language_named_by


@pytest.mark.parametrize("other", ["EN-us", "en_GB", "English", "ENGLISH", "eng", "eng_Latn"])
def test_a_language_matches_its_other_spellings(other):
    assert Language("en").is_same_language(other)


@pytest.mark.parametrize(("a", "b"), [("en", "de"), ("Spanish", "Portuguese"), ("old", "new")])
def test_different_languages_do_not_match(a, b):
    assert not Language(a).is_same_language(b)


@pytest.mark.parametrize(
    ("code", "base"),
    [
        ("zh-Hans", "zh"),
        ("cmn", "zh"),
        ("jpn", "ja"),
        ("ger", "de"),
        ("Deutsch", "de"),
        ("Español", "es"),
        ("Portuguese (Brazil)", "pt"),
        ("Plain-Speech", "plain-speech"),
        ("", ""),
    ],
)
def test_the_base_has_no_script_or_region(code, base):
    assert Language(code).base == base


@pytest.mark.parametrize(
    ("spelling", "tag", "for_gettext", "for_clients"),
    [
        ("pt_BR", "pt-BR", "pt_BR", "pt-BR"),
        ("pt-rBR", "pt-BR", "pt_BR", "pt-BR"),
        ("pt_PT", "pt-PT", "pt_PT", "pt"),
        ("sr@latin", "sr-Latn", "sr@latin", "sr-Latn"),
        ("b+sr+Latn", "sr-Latn", "sr_Latn", "sr-Latn"),
        ("ca@valencia", "ca-valencia", "ca@valencia", "ca"),
        ("de_DE_formal", "de-DE", "de_DE_formal", "de"),
        ("German", "de", "de", "de"),
        ("iw", "he", "iw", "he"),
        ("in", "id", "in", "id"),
        ("zh_TW", "zh-TW", "zh_TW", "zh-Hant"),
        ("kor_Hang", "ko-Hang", "kor_Hang", "ko"),
    ],
)
def test_each_spelling_is_understood_and_written_as_its_reader_wants(
    spelling, tag, for_gettext, for_clients
):
    language = Language(spelling)
    assert (language.tag, language.for_gettext) == (tag, for_gettext)
    assert language.for_clients == for_clients


@pytest.mark.parametrize(
    ("wanted", "offered", "closest"),
    [
        ("pt_BR", "por pob", "pob"),
        ("pt_PT", "pob por", "por"),
        ("pt_AO", "pob por", "por"),
        ("pt_BR", "por", "por"),
        ("zh_CN", "cmn_Hant cmn_Hans", "cmn_Hans"),
        ("zh_TW", "cmn_Hans cmn_Hant yue_Hant", "cmn_Hant"),
        ("ko", "kor_Hang", "kor_Hang"),
        ("ps", "pes_Arab pbt_Arab", "pbt_Arab"),
        ("tl", "tgl_Latn", "tgl_Latn"),
        ("no", "nno_Latn nob_Latn", "nob_Latn"),
        ("sr", "srp_Latn srp_Cyrl", "srp_Cyrl"),
        ("sr_Latn", "sr srp_Cyrl hrv_Latn", None),
        ("gsw", "de", None),
    ],
)
def test_the_closest_of_a_models_languages_is_in_the_right_script(wanted, offered, closest):
    assert Language(wanted).closest(offered.split()) == closest


def test_unknown_codes_are_compared_as_typed():
    assert Language("Formal").is_same_language("formal")
    assert not Language("style-a").is_same_language("style-b")


def test_variants_differ_by_region():
    assert Language("pt_br").is_same_variant("PT-BR")
    assert not Language("pt-BR").is_same_variant("pt-PT")


@pytest.mark.parametrize("word", ["src", "tgt", "in", "non", "Go", "Hi.", "English is hard"])
def test_everyday_words_are_not_languages(word):
    assert language_named_by(word) is None


def test_french_has_two_forms_and_the_two_portugueses_differ():
    rules = [gettext_rule(Language(code)) for code in ("fr_CA", "pt_BR", "pt_PT")]
    assert rules == ["nplurals=2; plural=(n > 1);"] * 2 + ["nplurals=2; plural=(n != 1);"]
    assert gettext_rule(Language("ar")).startswith("nplurals=6")


@pytest.mark.slow
def test_the_plural_rules_are_those_of_msginit(tmp_path):
    assert shutil.which("msginit"), "install gettext"
    entry = 'msgid "a"\nmsgid_plural "b"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    (template := tmp_path / "a.pot").write_text(f'msgid ""\nmsgstr ""\n\n{entry}')
    for code, rule in GETTEXT_RULES.items():
        command = ["msginit", "--no-translator", "--no-wrap", "-i", template, "-o", "-", "-l"]
        made = subprocess.run([*command, code.replace("-", "_")], capture_output=True, text=True)
        assert f"Plural-Forms: {rule}" in made.stdout
