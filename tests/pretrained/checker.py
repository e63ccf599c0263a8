"""What transformers makes of a model. It runs in an environment of its own, on a job in JSON."""

import json
import re
import sys
from pathlib import Path

import torch
import transformers
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB

TAG = re.compile(r"__|>>\w+<<")
TOKENIZERS = {
    "marian": transformers.MarianTokenizer,
    "t5": transformers.T5Tokenizer,
    "mt5": transformers.T5Tokenizer,
    "m2m": transformers.M2M100Tokenizer,
    "nllb": transformers.NllbTokenizer,
}


def as_pytorch_files(folder, model, kind):
    """As the publishers have them: classic OPUS-MT in the legacy layout, and M2M-100 in zips."""
    (folder / "model.safetensors").unlink()
    tensors = model.state_dict()
    if kind == "marian":
        torch.save(tensors, folder / "pytorch_model.bin", _use_new_zipfile_serialization=False)
        return
    files = {name: f"pytorch_model-0000{i % 2 + 1}-of-00002.bin" for i, name in enumerate(tensors)}
    for file in set(files.values()):
        torch.save({name: tensors[name] for name in files if files[name] == file}, folder / file)
    index = {"metadata": {}, "weight_map": files}
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps(index))


def make(folder, kind):
    """Every weight and bias random. One is stored in float16, one in bfloat16, one in shards."""
    config = (folder / "config.json").read_text()
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(
        transformers.AutoConfig.from_pretrained(folder)
    )
    if kind == "mt5":
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    for name, weight in model.state_dict().items():
        if "embed_positions" not in name:
            weight.normal_(float(name.endswith("norm.weight")), 0.3)
    model.to({"marian-big": torch.float16, "mt5": torch.bfloat16}.get(kind, torch.float32))
    model.save_pretrained(folder, max_shard_size="20KB" if kind == "nllb" else "1GB")
    (folder / "config.json").write_text(config)  # as older releases wrote it, with keys left out
    if kind in ("marian", "m2m"):
        as_pytorch_files(folder, model, kind)
    if kind in ("m2m", "nllb"):
        tags = NLLB if kind == "nllb" else [f"__{code}__" for code in M2M["m2m100"]]
        (folder / "special_tokens_map.json").write_text(
            json.dumps({"additional_special_tokens": tags})
        )
    if kind == "nllb":  # transformers 5 takes its languages' ids from tokenizer.json alone
        TOKENIZERS[kind].from_pretrained(folder, extra_special_tokens=NLLB).save_pretrained(folder)


@torch.no_grad()
def check(job):
    name, kind = job["model"], job["kind"]
    if job["make"]:
        make(Path(name), kind)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32).eval()
    tokenizer = TOKENIZERS[kind.split("-")[0]].from_pretrained(name, **job["languages"])
    pieces = tokenizer.convert_ids_to_tokens
    rows = model.get_output_embeddings().weight.shape[0]
    named_rows = rows if kind == "marian-apart" else min(rows, len(tokenizer))
    names = pieces(list(range(named_rows))) + [None] * (rows - named_rows)
    marks = {*tokenizer.all_special_tokens, *NLLB, None} - {"</s>"}
    banned = [i for i, piece in enumerate(names) if piece in marks or TAG.match(piece)]
    found = []
    for source, target in job["pairs"]:
        ids = tokenizer(job["prefix"] + source, text_target=target)
        inputs, labels = torch.tensor([ids["input_ids"]]), ids["labels"]
        given = [model.config.decoder_start_token_id, *(labels[:1] if job["languages"] else [])]
        labels = labels[len(given) - 1 :]
        logits = model(inputs, decoder_input_ids=torch.tensor([given + labels[:-1]])).logits[0]
        logits[:, banned] = -torch.inf
        greedy = model.generate(
            inputs,
            decoder_input_ids=torch.tensor([given]),
            suppress_tokens=banned,
            num_beams=1,
            max_new_tokens=job["most"],
        )[0, len(given) :]
        found.append(
            {
                "source": tokenizer.tokenize(job["prefix"] + source),
                "target": pieces(labels),
                "log_prob": float(
                    logits[len(given) - 1 :].log_softmax(-1)[range(len(labels)), labels].sum()
                ),
                "greedy": [piece for piece in pieces(greedy.tolist()) if piece != "</s>"],
            }
        )
    return found


def use(job):
    """Run an export's card, greedily, on other sentences."""
    card = (Path(job["export"]) / "README.md").read_text()
    code = card.partition("```python\n")[2].partition("```")[0]
    code = code.replace('".", ["A dog runs."]', f"{job['export']!r}, {job['sources']!r}")
    code = code.replace("**inputs", f"**inputs, num_beams=1, max_new_tokens={job['most']}")
    exec(code, names := {"print": (printed := []).extend})
    return printed, names["tokenizer"](job["sources"])["input_ids"]


if __name__ == "__main__":
    torch.set_num_threads(1)  # other tests run beside this
    print(json.dumps([(use if "export" in job else check)(job) for job in json.load(sys.stdin)]))
