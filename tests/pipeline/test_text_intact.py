"""A text task's text reaches the model as it was written, and so does its answer the user."""

import csv
import json
import random

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from tests import toys
from tests.pretrained import layouts
from transformer import InputError, Translator, prepare, read_pairs, train
from transformer.pretrained import open_model
from transformer.storage.run_folder import RunFolder

PARTS = ["def", "f():", "\n", "    ", "  ", " ", "\t", "tʰop", "m²", "，", "\u200c", "e\u0301", "▁", "\xa0", "한", '"', ",", "…"]  # fmt: skip
CODE = [(f"{a}\tpy", f"def f():\n    return  {b}") for a, b in toys.pairs(400)]


def awkward(parts=PARTS):
    rng = random.Random(0)
    texts = ["".join(rng.sample([*rng.choices(parts, k=6), f"x{n}"], 7)) for n in range(120)]
    return list(zip(texts[::2], texts[1::2], strict=True))


def decoded(data, **options):
    data = prepare(data, task="text", quiet=True, **options)
    batches = [batch for split in (data.train, data.valid) for batch in split]
    rows = (zip(data.decode(a, "source"), data.decode(b), strict=True) for a, b in batches)
    return sorted(pair for pairs in rows for pair in pairs)


@pytest.fixture(scope="module")
def starts(tmp_path_factory):
    home = tmp_path_factory.mktemp("starts")
    return {kind: layouts.made(home / kind, kind) for kind in ("t5", "marian", "m2m")}


@pytest.mark.parametrize("kind", ["bpe", "unigram", "char", "word", "char,bpe", "file"])
def test_every_kind_of_tokenizer_gives_a_pair_back(kind, starts):
    tokenizer = starts["t5"] / "spiece.model" if kind == "file" else kind
    assert decoded(awkward(), tokenizer=tokenizer) == sorted(awkward())


@pytest.mark.parametrize("kind", ["t5", "marian", "m2m"])
@pytest.mark.parametrize("task", ["text", "translation"])
def test_a_pretrained_tokenizer_no_longer_rewrites_what_the_targets_use(kind, task, starts):
    from transformer.pretrained.growing import grow
    from transformer.storage.record import Sides

    texts = (
        [text for pair in awkward() for text in pair] if task == "text" else ["tʰop m²，a\u200cb"]
    )
    characters = {*"".join(texts), "  "}
    grown = grow(open_model(starts[kind]), Sides(characters, characters), task == "text")
    tokenizer = grown.tokenizers.target
    assert list(map(tokenizer.decode, tokenizer.encode(texts))) == texts
    assert not {i for ids in tokenizer.encode(texts) for i in ids} & set(tokenizer.banned)
    assert task != "text" or len(tokenizer.encode(["\n" + " " * 9])[0]) <= 5


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "xlsx", "parquet", "tsv", "aligned"])
def test_every_reader_gives_a_pair_as_it_was_written(tmp_path, suffix):
    by_lines = [part for part in PARTS if part not in ("\n", "\t", '"')]
    pairs = awkward(by_lines if suffix in ("tsv", "aligned") else PARTS)
    path, records = tmp_path / f"a.{suffix}", [{"input": a, "output": b} for a, b in pairs]
    if suffix == "aligned":
        for side, name in enumerate("ab"):
            (tmp_path / name).write_text("".join(f"{pair[side]}\n" for pair in pairs), "utf-8")
        assert decoded(None, source=tmp_path / "a", target=tmp_path / "b") == sorted(pairs)
        return
    if suffix == "csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("input", "output"), *pairs])
    elif suffix == "xlsx":
        book = openpyxl.Workbook()
        for pair in pairs:
            book.active.append(pair)
        book.save(path)
    elif suffix == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    elif suffix == "tsv":
        toys.write_pairs(path, pairs)
    else:
        path.write_text(
            json.dumps(records) if suffix == "json" else "\n".join(map(json.dumps, records))
        )
    assert decoded(path) == sorted(pairs)


@pytest.mark.parametrize(
    "record",
    [
        {"instruction": "a b", "input": "c", "output": "d", "id": 7},
        {"input_text": "c", "target_text": "d", "prefix": "a b"},
        {"context": "a b", "question": "c", "answers": {"text": ["d"], "answer_start": [0]}},
        {"messages": [{"role": r, "content": t} for r, t in (("system", "a b"), ("user", "c"), ("assistant", "d"))]},
    ],
)  # fmt: skip
def test_well_known_layouts_are_joined(write, record):
    assert list(read_pairs(write("a.jsonl", json.dumps(record) + "\n"))) == [("a b\tc", "d")]


@pytest.mark.parametrize(
    ("content", "columns"),
    [("source,target,style\na,b,c\nd,e,f\n", "source+style,target"), ("input,output,tags\na,b,c\nd,e,f\n", "input+tags,output"), ("a,c,b\nd,f,e\n", "1+2,3")],
)  # fmt: skip
def test_any_other_text_column_stops_the_reading_with_the_flag_that_joins_it(
    write, content, columns
):
    with pytest.raises(InputError) as refusal:
        list(read_pairs(path := write("a.csv", content)))
    assert f"--columns {columns}" in str(refusal.value)
    assert list(read_pairs(path, columns=columns)) == [("a\tc", "b"), ("d\tf", "e")]


@pytest.fixture(scope="module")
def coder(tmp_path_factory):
    home = tmp_path_factory.mktemp("coder")
    rows = [dict(zip(("idea", "in", "code"), [*a.split("\t"), b], strict=True)) for a, b in CODE]
    (home / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    settings = {**toys.SMALL, "d_model": 32, "dropout": 0.0, "learning_rate": 0.01, "epochs": 14}
    too_long = [*CODE[:3], ("red dog.\tpy", "rot " * 99)]
    with pytest.warns(UserWarning, match="cannot take 1 test pair|Dropped 1 too long"):
        history = train(
            home / "a.jsonl",
            test_data=too_long,
            columns="idea+in,code",
            checkpoint_folder=home / "run",
            tokenizer="bpe",
            batch_tokens=256,
            max_length=30,
            truncate=True,
            keep_overlap=True,
            text_metrics={"lines": lambda outputs, _: outputs[0].count("\n")},
            quiet=True,
            **settings,
        )
    return home / "run", history[-1]


def test_a_test_pair_that_is_too_long_counts_as_wrong(coder):
    assert (coder[1]["test_exact_match"], coder[1]["valid_lines"]) == (0.75, 1)


def test_an_answer_of_several_lines_is_printed_alone_or_as_json(coder, cli, write):
    (source, target), command = CODE[0], ("translate", "--model", coder[0])
    assert Translator.load(coder[0]).translate(source) == target
    assert cli(*command, source)[:2] == (0, f"{target}\n")
    status, out, error = cli(*command, source, source)
    assert (status, out, "--json" in error) == (2, "", True)
    records = write("in.jsonl", json.dumps({"in": "py", "idea": source.split("\t")[0]}) + "\n")
    assert json.loads(cli(*command, "--input", records, "--json")[1])["translation"] == target


def test_a_memory_leaves_the_other_inputs_whole(coder):
    translator = Translator.load(coder[0], memory=[("a", "b\n  c")])
    assert translator.translate(["a", CODE[0][0]]) == ["b\n  c", CODE[0][1]]


def test_evaluate_takes_the_runs_columns_and_a_list_of_references(coder, cli, write, tmp_path):
    rows = [{"code": ["other", b], "idea": a.split("\t")[0], "in": "py"} for a, b in CODE[:2]]
    data = write("test.jsonl", "\n".join(map(json.dumps, rows)))
    command = "evaluate", data, "--model", coder[0], "--keep-overlap", "--json", "--output"
    status, out, error = cli(*command, tmp_path / "out.txt")
    assert (status, ".jsonl" in error, (tmp_path / "out.txt").exists()) == (2, True, False)
    assert [json.loads(out)[key] for key in ("sentences", "exact_match")] == [2, 1]
    cli(*command, tmp_path / "out.jsonl")
    saved = (tmp_path / "out.jsonl").read_text("utf-8").splitlines()
    assert [json.loads(line)["translation"] for line in saved] == [b for _, b in CODE[:2]]


def test_a_run_that_truncates_does_so_in_use_too(coder):
    (result,) = Translator.load(coder[0]).results("red dog " * 2000)
    assert result.translation.startswith("def f():") and "cut to the first 30" in str(
        result.warnings
    )


def test_many_long_sources_stop_a_text_task_unless_they_are_cut(capsys):
    pairs = [(f"{a} " * (1 + 20 * (n % 10 == 0)), b) for n, (a, b) in enumerate(toys.pairs(100))]
    with pytest.raises(InputError, match=r"10 of 100 .* --truncate .* --max-length"):
        prepare(pairs, task="text", max_length=30)
    data = prepare(pairs, task="text", max_length=30, truncate=True)
    assert "Cut 10 sources to 30 tokens" in capsys.readouterr().err
    assert data.train.longest[0] == 31


def test_t5_learns_another_task_without_a_prefix_or_a_language(tmp_path):
    from tests.pretrained import layouts

    pairs = [(source, f"def f():\n    return {len(source)}") for source, _ in toys.pairs(40)]
    start, folder = layouts.made(tmp_path / "t5", "t5"), tmp_path / "run"
    train(pairs, init_from=start, max_steps=1, checkpoint_folder=folder, quiet=True)
    record = RunFolder(folder).read_record()
    assert (record.task, record.target_lang, record.chosen_tags.source) == ("text", None, ())


def test_an_empty_last_field_leaves_no_tab_that_a_user_would_have_to_type(write):
    rows = [("Add.", "", "0"), ("Add.", "1 2", "3"), ("", "1", "1")]
    text = "".join(json.dumps(dict(zip(("instruction", "input", "output"), r, strict=True))) + "\n" for r in rows)  # fmt: skip
    sources = [source for source, _ in read_pairs(write("a.jsonl", text))]
    assert sources == ["Add.", "Add.\t1 2", "\t1"]
