"""LibreTranslate's routes. docs/serving.md describes them."""

import asyncio
import contextlib
import hmac
import re
import tempfile
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response

from transformer.errors import InputError
from transformer.formats.packing import Held
from transformer.formats.request import Request as Wanted
from transformer.formats.translatable import BY_SUFFIX, FORMATS, format_of
from transformer.serving import fields
from transformer.serving.batcher import Batcher
from transformer.serving.downloads import Downloads
from transformer.serving.fields import Fields, read_fields
from transformer.serving.models import Direction, Models
from transformer.text.languages import Language
from transformer.text.segments import Segment
from transformer.translation.files import Account, filled, segments_of
from transformer.translation.results import Result
from transformer.translation.translator import Translator

MAX_REQUESTS, MAX_FILES = 256, 4  # that are accepted and not yet answered
LOOK_SECONDS = 2.0  # between looks for new weights and old files


class Api:
    def __init__(self, models: Models, keys: Sequence[str]) -> None:
        self._models, self._keys = models, [key.encode() for key in keys]
        self._batcher = Batcher(models.options)
        self._room = {"requests": MAX_REQUESTS, "files": MAX_FILES}

    @contextlib.asynccontextmanager
    async def running(self, _: Starlette) -> AsyncIterator[None]:
        with tempfile.TemporaryDirectory(prefix="transformer-") as folder:
            self._downloads = Downloads(Path(folder))
            task = asyncio.create_task(self._keep_house())
            yield
            task.cancel()

    async def translate(self, request: Request) -> dict[str, Any]:
        async with self._accepted(request, "requests", fields.MAX_BODY) as given:
            (texts, is_list), alternatives = given.texts(), given.alternatives()
            if (form := given.text("format", "text").lower()) not in ("text", "html"):
                raise InputError("Invalid request: format must be text or html")
            asked = given.text("source"), given.text("target")
            if texts == ["test"] and asked == ("en", "de") and asked not in self._models.directions:
                # Weblate sends this when it is set up, whatever its languages, and needs an answer.
                results = [Result("test", "test", None, None, "copy", ("en to de is not served",))]
            elif form == "html":
                direction = self._models.direction(*asked)
                results = [await self._markup(text, direction) for text in texts]
            else:
                translator = await self._translator(direction := self._models.direction(*asked))
                segments = list(map(Segment, texts))
                results = await self._batcher.results(translator, segments, alternatives + 1)
        reply: dict[str, list[Any]] = {
            "translatedText": [result.translation for result in results],
            "origin": [result.origin for result in results],
            "warnings": [result.warnings for result in results],
        }
        if alternatives:
            reply["alternatives"] = list(map(_alternatives, results))
        if asked[0].lower() == "auto":
            reply["detectedLanguage"] = [{"confidence": 100, "language": direction[0]}] * len(texts)
        return {name: values if is_list else values[0] for name, values in reply.items()}

    async def translate_file(self, request: Request) -> dict[str, Any]:
        async with self._accepted(request, "files", fields.MAX_UPLOAD) as given:
            name, content = given.file()
            direction = self._models.direction(given.text("source"), given.text("target"))
            name = (
                re.sub(r"[^\w. -]", "_", re.split(r"[/\\]", name)[-1][-100:]).strip(". ") or "text"
            )
            content, account = await self._document(Held(Path(name), content=content), direction)
        token = self._downloads.add(re.sub(r"(?i)\.pot$", ".po", name), content)
        counts = "memory", "model", "copied", "kept", "withheld"
        return {
            "translatedFileUrl": str(request.url_for("download", token=token)),
            "account": {count: getattr(account, count) for count in counts},
            "warnings": [f"{at}: {w}" for at, r in account.worst_first()[:20] for w in r.warnings],
        }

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
            "supportedFilesFormat": list(BY_SUFFIX),
            "fileLimit": fields.MAX_UPLOAD,
            "language": {"source": source, "target": target},
        }

    @contextlib.asynccontextmanager
    async def _accepted(self, request: Request, kind: str, most: int) -> AsyncIterator[Fields]:
        if not self._room[kind]:
            message = f"Too many {kind} are waiting. Try again in a moment."
            raise HTTPException(429, message, {"Retry-After": "1"})
        self._room[kind] -= 1
        try:
            given = await read_fields(request, most)
            if self._keys and not (key := given.text("api_key", "").encode()):
                raise InputError("Please contact the server operator to get an API key")
            if self._keys and not any(hmac.compare_digest(key, own) for own in self._keys):
                raise HTTPException(403, "Invalid API key")
            yield given
        finally:
            self._room[kind] += 1

    async def _translator(self, direction: Direction) -> Translator:
        model = self._models.model(direction)
        return model.translators.get(direction) or await asyncio.to_thread(
            model.translator, direction
        )

    async def _document(self, file: Held, direction: Direction) -> tuple[bytes, Account]:
        reader, account = FORMATS[format_of(file.name)].open, Account()
        document = await asyncio.to_thread(reader, file, Wanted(*direction))
        results = await self._batcher.results(
            await self._translator(direction), segments_of(document)
        )
        return await asyncio.to_thread(filled, document, results, account, file), account

    async def _markup(self, text: str, direction: Direction) -> Result:
        page = Held(Path("q.html"), "utf-8", content=text.encode())
        content, account = await self._document(page, direction)
        origin = "model" if account.model else "memory" if account.memory else "copy"
        notes = dict.fromkeys(note for _, result in account.doubts for note in result.warnings)
        return Result(text, content.decode(), None, None, origin, tuple(notes))

    async def _keep_house(self) -> None:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            self._downloads.sweep()
            await asyncio.to_thread(self._models.refresh)


def _alternatives(result: Result) -> list[str]:
    texts = dict.fromkeys(hypothesis.text for hypothesis in getattr(result, "hypotheses", ()))
    return [text for text in texts if text != result.translation]


def _language(code: str) -> dict[str, str]:
    return {"code": code, "name": Language(code).english_name}
