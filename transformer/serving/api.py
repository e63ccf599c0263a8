"""LibreTranslate's routes. docs/serving.md describes them."""

import asyncio
import contextlib
import hmac
import re
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response

from transformer.errors import InputError
from transformer.localisation.files import Summary, filled, segments_of
from transformer.localisation.formats.registry import TRANSLATED_SUFFIXES
from transformer.pipeline.data.identifying import likeliest
from transformer.pipeline.translation.translator import Translator
from transformer.serving import fields
from transformer.serving.batcher import Batcher
from transformer.serving.fields import Fields, read_fields
from transformer.serving.models import Direction, Models
from transformer.serving.uploads import Downloads, open_upload, translated_name
from transformer.text.languages import Language
from transformer.text.results import (
    Notice,
    Origin,
    Problem,
    Result,
    origin_of_whole,
    refuse_too_long,
)
from transformer.text.segments import Segment

MAX_REQUESTS, MAX_FILES = 256, 4  # that are accepted and not yet answered
LOOK_SECONDS = 2.0  # between looks for new weights and old files
MOST_WARNINGS = 20  # of a file


class Api:
    def __init__(self, models: Models, keys: Sequence[str]) -> None:
        self._models, self._keys = models, [key.encode() for key in keys]
        self._batcher = Batcher(models.options)
        self._room = {"requests": MAX_REQUESTS, "files": MAX_FILES}
        self._arriving = fields.Arriving()

    @contextlib.asynccontextmanager
    async def running(self, _: Starlette) -> AsyncIterator[None]:
        with tempfile.TemporaryDirectory(prefix="transformer-") as folder:
            self._downloads = Downloads(Path(folder))
            task = asyncio.create_task(self._keep_house())
            yield
            task.cancel()

    async def translate(self, request: Request) -> Any:
        return await self._answer(request, "requests", fields.MAX_BODY, self._translate)

    async def detect(self, request: Request) -> Any:
        return await self._answer(request, "requests", fields.MAX_BODY, self._detect)

    async def translate_file(self, request: Request) -> Any:
        token, reply = await self._answer(request, "files", fields.MAX_UPLOAD_BODY, self._file)
        return {"translatedFileUrl": str(request.url_for("download", token=token)), **reply}

    async def download(self, request: Request) -> Response:
        if not (found := self._downloads.get(request.path_params["token"])):
            raise HTTPException(404, "This file has expired, or never was. Translate it again.")
        kind = "application/octet-stream"  # so that no browser runs a translated page as ours
        return FileResponse(found.path, media_type=kind, filename=found.name)

    async def languages(self, _: Request) -> list[dict[str, Any]]:
        targets = self._models.targets
        return [
            {**_language(code), "targets": targets.get(code, [])} for code in self._models.codes
        ]

    async def settings(self, _: Request) -> dict[str, Any]:
        source, target = map(_language, next(iter(self._models.directions)))
        return {
            "charLimit": fields.MAX_CHARACTERS,
            "frontendTimeout": 250,
            "apiKeys": bool(self._keys),
            "keyRequired": bool(self._keys),
            "suggestions": False,
            "filesTranslation": True,
            "supportedFilesFormat": TRANSLATED_SUFFIXES,
            "fileLimit": fields.MAX_UPLOAD,
            "language": {"source": source, "target": target},
        }

    async def _answer(
        self, request: Request, kind: str, most: int, work: Callable[[Fields], Awaitable[Any]]
    ) -> Any:
        """Queue a request only once it is whole and has a key. Stop if its client goes."""
        given = await read_fields(request, most, self._arriving)
        if self._keys and not (key := given.text("api_key", "").encode()):
            raise InputError("Please contact the server operator to get an API key")
        if self._keys and not any(hmac.compare_digest(key, known) for known in self._keys):
            raise HTTPException(403, "Invalid API key")
        if not self._room[kind]:
            message = f"Too many {kind} are waiting. Try again in a moment."
            raise HTTPException(429, message, {"Retry-After": "1"})
        self._room[kind] -= 1
        working, leaving = asyncio.ensure_future(work(given)), asyncio.ensure_future(_left(request))
        try:
            await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                raise ClientDisconnect
            return working.result()
        finally:
            working.cancel()
            leaving.cancel()
            self._room[kind] += 1

    async def _translate(self, given: Fields) -> dict[str, Any]:
        (texts, is_list), alternatives = given.texts(), given.alternatives()
        if (form := given.text("format", "text").lower()) not in ("text", "html"):
            raise InputError("Invalid request: format must be text or html")
        source, target = given.text("source"), given.text("target")
        detected = await self._sources(texts, source, target)
        is_served = (source, target) in self._models.directions
        if (texts, source, target) == (["test"], "en", "de") and not is_served:
            # Weblate sends this when it is set up, whatever its languages, and needs an answer.
            warning = Notice("en to de is not served")
            results = [Result("test", "test", None, None, Origin.COPY, (warning,))]
        else:
            by_place: dict[int, Result] = {}
            for language in dict.fromkeys(language for language, _ in detected):
                direction = self._models.direction(language, target)
                places = [i for i, found in enumerate(detected) if found[0] == language]
                found = await self._results(
                    [texts[i] for i in places], direction, form, alternatives
                )
                by_place.update(zip(places, found, strict=True))
            results = [by_place[i] for i in range(len(texts))]
        refuse_too_long(results)
        reply: dict[str, list[Any]] = {
            "translatedText": [result.translation for result in results],
            "origin": [result.origin for result in results],
            "warnings": [_phrases(result.warnings) for result in results],
        }
        if alternatives:
            others = list(map(_alternatives, results))
            reply["alternatives"] = [list(one) for one in others]
            reply["alternativeWarnings"] = [list(one.values()) for one in others]
        if source.lower() == "auto":
            reply["detectedLanguage"] = [_detection(*found) for found in detected]
        return {name: values if is_list else values[0] for name, values in reply.items()}

    async def _detect(self, given: Fields) -> list[dict[str, Any]]:
        text = " ".join(given.texts()[0])
        return [_detection(*await asyncio.to_thread(likeliest, text, self._models.codes))]

    async def _file(self, given: Fields) -> tuple[str, dict[str, Any]]:
        name, content = given.file()
        name = re.sub(r"[^\w. -]", "_", re.split(r"[/\\]", name)[-1][-100:]).strip(". ") or "text"
        source, target = given.text("source"), given.text("target")
        sample = ""
        if source.lower() == "auto" and len(self._models.sources(target)) > 1:
            document = await asyncio.to_thread(open_upload, name, content, (None, target))
            sample = " ".join(segment.text for segment in segments_of(document.gaps()[:100]))
        ((source, _),) = await self._sources([sample], source, target)
        content, summary = await self._document(
            name, content, self._models.direction(source, target)
        )
        counts = "memory", "model", "copied", "kept", "withheld"
        doubts = dict.fromkeys([*summary.untranslated, *summary.worst_first()])
        warnings = [f"{at}: {phrase}" for at, r in doubts for phrase in _phrases(r.warnings)]
        reply = {
            "account": {count: getattr(summary, count) for count in counts},
            "warnings": warnings[:MOST_WARNINGS],
            "moreWarnings": len(warnings[MOST_WARNINGS:]),
        }
        return self._downloads.add(translated_name(name, target), content), reply

    async def _sources(self, texts: list[str], source: str, target: str) -> list[tuple[str, float]]:
        """Return each text's language and its probability. "auto" chooses among those served."""
        served = self._models.sources(target) if source.lower() == "auto" else []
        if len(served) < 2:
            return [(served[0] if served else source, 1.0)] * len(texts)
        return await asyncio.to_thread(lambda: [likeliest(text, served) for text in texts])

    async def _results(
        self, texts: list[str], direction: Direction, form: str, alternatives: int
    ) -> list[Result]:
        if form == "html":
            return [await self._markup(text, direction) for text in texts]
        translator = await self._translator(direction)
        return await self._batcher.results(translator, list(map(Segment, texts)), alternatives + 1)

    async def _translator(self, direction: Direction) -> Translator:
        model = self._models.model(direction)
        return model.translators.get(direction) or await asyncio.to_thread(
            model.translator, direction
        )

    async def _document(
        self, name: str, content: bytes, direction: Direction, encoding: str | None = None
    ) -> tuple[bytes, Summary]:
        document = await asyncio.to_thread(open_upload, name, content, direction, encoding)
        segments, summary = segments_of(document.gaps()), Summary()
        results = await self._batcher.results(await self._translator(direction), segments)
        by_segment = dict(zip(segments, results, strict=True))
        return await asyncio.to_thread(filled, document, by_segment, summary, name), summary

    async def _markup(self, text: str, direction: Direction) -> Result:
        content, summary = await self._document("q.html", text.encode(), direction, "utf-8")
        results = [result for _, result in summary.entries]
        warnings = dict.fromkeys(warning for result in results for warning in result.warnings)
        origin = origin_of_whole({result.origin for result in results})
        return Result(text, content.decode(), None, None, origin, tuple(warnings))

    async def _keep_house(self) -> None:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            self._downloads.sweep()
            await asyncio.to_thread(self._models.refresh)


async def _left(request: Request) -> None:
    """Return when the client has hung up."""
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _phrases(warnings: Sequence[Notice]) -> list[str]:
    withheld = "it is withheld, for its score is below the server's minimum"
    return [withheld if warning.problem is Problem.WITHHELD else warning for warning in warnings]


def _alternatives(result: Result) -> dict[str, list[str]]:
    """Return the other translations, each with its own warnings."""
    others = (h for h in getattr(result, "hypotheses", ()) if h.text != result.translation)
    return {hypothesis.text: _phrases(hypothesis.warnings) for hypothesis in others}


def _detection(language: str, probability: float) -> dict[str, Any]:
    return {"confidence": round(100 * probability), "language": language}


def _language(code: str) -> dict[str, str]:
    return {"code": code, "name": Language(code).english_name}
