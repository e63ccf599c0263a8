"""The served models: which direction each gives, and their newest weights."""

import contextlib
import dataclasses
import itertools
import re
import threading
from collections.abc import Iterator
from typing import Any

from transformer.config.translation_options import ServeOptions
from transformer.console import say
from transformer.errors import InputError
from transformer.pipeline.translation.opening import open_model
from transformer.pipeline.translation.translator import Translator
from transformer.storage.directions import toward
from transformer.storage.record import ANY_LANGUAGE
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.text.languages import Language

Direction = tuple[str, str]
_ALIASES = {"pb": "pt-BR", "zt": "zh-Hant"}  # LibreTranslate's own


class Model:
    """One model as it was opened. A direction's translator is made when it is first asked for."""

    def __init__(self, stored: StoredModel, options: ServeOptions, version: object) -> None:
        self.stored, self.version, self._options = stored, version, options
        self.directions = {
            (Language(a).for_clients, Language(b).for_clients): (a, b)
            for a, b in _directions(stored, options)
        }
        self.translators: dict[Direction, Translator] = {}
        self._lock = threading.Lock()

    def translator(self, direction: Direction) -> Translator:
        with self._lock:
            if direction not in self.translators:
                source, target = self.directions[direction]
                options = dataclasses.replace(self._options, source_lang=source, target_lang=target)
                if len(options.model or []) > 1 or len(self.directions) > 1:
                    memory, glossary = (
                        _of(f, source, target) for f in (options.memory, options.glossary)
                    )
                    options = dataclasses.replace(options, memory=memory, glossary=glossary)
                self.translators[direction] = Translator(self.stored, options)
            return self.translators[direction]


class Models:
    def __init__(self, options: ServeOptions) -> None:
        self.options, asked = options, (options.source_lang, options.target_lang)
        if options.model:
            stored = [open_model(name, asked) for name in options.model]
        else:
            stored = [StoredModel.read(RunFolder(options.checkpoint_folder))]
        self._models = [Model(one, options, _version(one.folder)) for one in stored]
        self.directions: dict[Direction, int] = {}
        for number, model in enumerate(self._models):
            for direction in model.directions:
                if self.directions.setdefault(direction, number) != number:
                    raise InputError("Two models translate {} to {}. Serve one.".format(*direction))
            model.translator(next(iter(model.directions)))  # so that a fault shows at the start
        self.targets: dict[str, list[str]] = {}
        for source, target in self.directions:
            self.targets.setdefault(source, []).append(target)
        self.codes = list(dict.fromkeys(itertools.chain(*self.directions)))

    def __str__(self) -> str:
        shown = ", ".join(f"{a} to {b}" for a, b in itertools.islice(self.directions, 12))
        return shown + (
            f" and {len(self.directions) - 12:,} more" if len(self.directions) > 12 else ""
        )

    def sources(self, target: str) -> list[str]:
        """Return the languages from which that one is served."""
        wanted = self._nearest(target, {b for _, b in self.directions})
        return [a for a, b in self.directions if b == wanted]

    def direction(self, source: str, target: str) -> Direction:
        if (source, target) in self.directions:
            return source, target
        wanted = self._nearest(target, {b for _, b in self.directions})
        found = self._nearest(source, self.sources(target), to_read=True)
        if not (found and wanted):
            raise InputError(f"{source[:20]} to {target[:20]} is not supported. There is {self}.")
        return found, wanted

    def model(self, direction: Direction) -> Model:
        return self._models[self.directions[direction]]

    def refresh(self) -> None:
        """Take up new weights. The old ones serve until those are ready, or if they are unfit."""
        for number, old in enumerate(self._models):
            if (version := _version(old.stored.folder)) == old.version:
                continue
            old.version = version
            try:
                new = Model(StoredModel.read(old.stored.folder), self.options, version)
                if new.directions != old.directions:
                    raise InputError("Its languages have changed.")
                for direction in list(old.translators):
                    new.translator(direction)
            except Exception as error:  # whatever it is, serving must go on
                say(f"Warning: {old.stored.folder} is still served as it was. {error}")
                continue
            self._models[number] = new
            say(f"Took up the new weights of {new.stored.folder}.")

    @staticmethod
    def _nearest(code: str, offered: Any, to_read: bool = False) -> str | None:
        usable = code.isascii() and re.fullmatch(r"[\w@+-]{1,20}", code)
        return (
            Language(_ALIASES.get(code.lower(), code)).closest(offered, to_read) if usable else None
        )


def _directions(stored: StoredModel, options: ServeOptions) -> Iterator[Direction]:
    record, asked = stored.record, (options.source_lang, options.target_lang)
    if not record.has_choice_of_direction or all(asked):
        record = toward(record, *asked, stored.folder)
        found: list[tuple[str | None, ...]] = [(record.source_lang, record.target_lang)]
    else:
        found = [
            pair
            for group in record.directions
            for pair in itertools.product(*map(_chosen, asked, (group.sources, group.targets)))
            if all(pair) and pair[0] != pair[1]
        ]
    for source, target in found or [(None, None)]:
        if not (source and target):
            which = "that it translates" if record.directions else "for it; any names will do"
            raise InputError(
                f"Clients ask {stored.folder} by language, so give a --source-lang and "
                f"--target-lang {which}."
            )
        yield source, target


def _chosen(asked: str | None, offered: Any) -> list[str | None]:
    if ANY_LANGUAGE in offered:
        return [asked]
    return [Language(asked).closest(offered)] if asked else list(offered)


def _of(paths: list[str] | None, source: str, target: str) -> list[str]:
    """Return the files that are for this direction. With several directions, each must name it."""
    from transformer.pipeline.corpora.reader import NoPairs, Reader
    from transformer.reading.request import OtherLanguage

    found = []
    for path in paths or []:
        with contextlib.suppress(OtherLanguage, NoPairs):
            next(iter(Reader(path, source_lang=source, target_lang=target)))
            found.append(path)
        named, reader = True, Reader(path)
        with contextlib.suppress(InputError):  # it has more than two languages
            named = not next(iter(reader)) or bool(reader.target_lang)
        if not named:
            raise InputError(
                f"Several directions are served, and {path} does not say which it is for. Give it "
                "a header that names its languages, such as en,de."
            )
    return found


def _version(folder: RunFolder) -> object:
    with contextlib.suppress(OSError):
        facts = folder.weights.stat()
        return facts.st_ino, facts.st_mtime_ns, facts.st_size
    return None
