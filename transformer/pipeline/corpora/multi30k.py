"""Multi30k as a TensorFlow Datasets builder. Importing this module registers it with TFDS."""

from __future__ import annotations

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds

# One commit, so that the checksums stay true whatever happens to the repository's branches.
BASE_URL = (
    "https://raw.githubusercontent.com/multi30k/dataset/"
    "a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
)
# File name: (bytes, SHA-256).
FILES = {
    "train.en.gz": (568929, "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f"),
    "train.de.gz": (637044, "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6"),
    "train.fr.gz": (604242, "622e75069e9f4c577425c4f277116ce66e63a2401c0a2312d90073cb12379a3c"),
    "val.en.gz": (21650, "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28"),
    "val.de.gz": (24681, "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a"),
    "val.fr.gz": (23001, "ca3106f1a72390591d25f6c45cb4cd39dec4cd3f123e099748a3ce5256c160e9"),
    "test_2016_flickr.en.gz": (
        21077,
        "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
    ),
    "test_2016_flickr.de.gz": (
        22890,
        "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
    ),
    "test_2016_flickr.fr.gz": (
        22310,
        "6d326e188d259fb1d04ac19eae3af956559b3a0b93d7635e56c90987c40c8b90",
    ),
}
_STEMS = {"train": "train", "validation": "val", "test": "test_2016_flickr"}

_CITATION = """\
Elliott, Frank, Sima'an and Specia (2016). Multi30K: Multilingual English-German Image Descriptions.
For the French text, also: Elliott et al. (2017)."""


class Multi30k(tfds.core.GeneratorBasedBuilder):
    """The translation task's raw text, with the 2016 Flickr test set."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar = [
        tfds.core.BuilderConfig(name=pair) for pair in ("en-de", "en-fr", "de-fr")
    ]

    # TFDS would otherwise look for a checksums.tsv beside this module.
    @tfds.core.utils.classproperty
    @classmethod
    def url_infos(cls) -> dict[str, Any]:
        return {
            f"{BASE_URL}/{name}": tfds.download.checksums.UrlInfo(
                size=tfds.core.utils.Size(size), checksum=checksum, filename=name
            )
            for name, (size, checksum) in FILES.items()
        }

    def _info(self) -> tfds.core.DatasetInfo:
        languages = tuple(self.builder_config.name.split("-"))
        return tfds.core.DatasetInfo(
            builder=self,
            description="English descriptions of photographs, translated into German and French.",
            features=tfds.features.Translation(languages=languages),
            supervised_keys=languages,
            homepage="https://github.com/multi30k/dataset",
            citation=_CITATION,
            # Translations of a split then line up with the authors' reference files.
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        urls = {
            split: {lang: f"{BASE_URL}/{stem}.{lang}.gz" for lang in self.info.supervised_keys}
            for split, stem in _STEMS.items()
        }
        paths = dl_manager.download(urls)
        return {split: self._generate_examples(paths[split]) for split in _STEMS}

    def _generate_examples(self, paths: dict[str, Path]) -> Iterator[tuple[int, dict[str, str]]]:
        # Split as bytes: str.splitlines also breaks at U+2028 and the like, and pairs would slip.
        sides = [gzip.decompress(path.read_bytes()).splitlines() for path in paths.values()]
        for number, lines in enumerate(zip(*sides, strict=True)):
            yield number, {lang: line.decode() for lang, line in zip(paths, lines, strict=True)}
