"""A request's fields, from JSON, a form or the query string, within the stated limits."""

import asyncio
import contextlib
import json
import time
from typing import Any
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message

from transformer.errors import InputError

MAX_CHARACTERS = 10_000  # of one text
MAX_TEXTS = 500  # in a list
MAX_BODY = 2**20  # bytes of a request with texts
MAX_UPLOAD = 10 * 2**20
MAX_UPLOAD_BODY = MAX_UPLOAD + 2**16  # with the other fields of its form
MAX_ARRIVING = 256 * 2**20
MAX_FIELDS = 1000  # of a form, as in Starlette
MAX_ALTERNATIVES = 7
PAUSE_SECONDS, BODY_SECONDS = 10.0, 300.0  # within a body, and for all of it
_CLOSE = {"Connection": "close"}


class Fields:
    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def text(self, name: str, default: str | None = None) -> str:
        value = self._values.get(name)
        if value in (None, ""):
            if default is None:
                raise InputError(f"Invalid request: missing {name} parameter")
            return default
        return _whole(name, value)

    def texts(self) -> tuple[list[str], bool]:
        """Return the texts to translate, and whether they came as a list."""
        given = self._values.get("q")
        is_list = isinstance(given, list) and bool(given)
        texts = [_whole("q", text) for text in given] if given and is_list else [self.text("q")]
        for what, found, limit in (
            ("texts", len(texts), MAX_TEXTS),
            ("characters in a text", max(map(len, texts)), MAX_CHARACTERS),
        ):
            if found > limit:
                raise InputError(
                    f"Invalid request: {found:,} {what} exceed the limit of {limit:,}. Send less "
                    "at a time, or send a file."
                )
        return texts, is_list

    def alternatives(self) -> int:
        given = str(self._values.get("alternatives") or 0)
        if not (given.isascii() and given.isdecimal()) or len(given) > 9:
            raise InputError("Invalid request: alternatives must be a whole number, 0 or more")
        return min(int(given), MAX_ALTERNATIVES)

    def file(self) -> tuple[str, bytes]:
        if not isinstance(found := self._values.get("file"), tuple):
            raise InputError("Invalid request: missing file parameter")
        if len(found[1]) > MAX_UPLOAD:
            raise _too_large(MAX_UPLOAD)
        return found


class Arriving:
    """The bytes of all the bodies that are being read, which no key has vouched for yet."""

    def __init__(self) -> None:
        self.size = 0


async def read_fields(request: Request, most: int, arriving: Arriving) -> Fields:
    """Refuse a body past `most` bytes by its stated length, or as soon as it gets there."""
    too_large = _too_large(most)
    if (stated := int(request.headers.get("content-length", 0))) > most:
        # Closing on unread data resets the connection, and the client would never see the reason.
        if request.headers.get("connection", "").lower() == "close" and stated <= 10 * most:
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(_discard_body(request), BODY_SECONDS)
        raise too_large
    size, deadline = 0, time.monotonic() + BODY_SECONDS

    async def receive() -> Message:
        nonlocal size
        try:
            patience = min(PAUSE_SECONDS, deadline - time.monotonic())
            message = await asyncio.wait_for(request.receive(), patience)
        except asyncio.TimeoutError:
            raise HTTPException(408, "The request did not arrive in time.", _CLOSE) from None
        size += len(message.get("body", b""))
        arriving.size += len(message.get("body", b""))
        if size > most:
            raise too_large
        if arriving.size > MAX_ARRIVING:
            raise HTTPException(429, "Too many uploads are arriving. Try again in a moment.")
        return message

    try:
        return await _parsed(Request(request.scope, receive))
    finally:
        arriving.size -= size


async def _discard_body(request: Request) -> None:
    async for _ in request.stream():
        pass


def _too_large(limit: int) -> InputError:
    return InputError(f"Invalid request: it exceeds the limit of {limit // 2**20} MiB.")


async def _parsed(request: Request) -> Fields:
    values = _decoded(request.scope["query_string"])
    kind = request.headers.get("content-type", "").lower()
    if "urlencoded" in kind:
        return Fields(values | _decoded(await request.body()))
    if "json" in kind:
        body = await request.body()
        try:
            return Fields({**values, **json.loads(body)})
        except (ValueError, TypeError, RecursionError):
            raise InputError("Invalid request: the body is not a JSON object") from None
    try:
        async with request.form(max_files=1, max_fields=20) as form:
            for name, value in form.items():
                is_text = isinstance(value, str)
                values[name] = value if is_text else (value.filename or "", await value.read())  # type: ignore[union-attr]
    except InputError:
        raise
    except (HTTPException, ValueError, LookupError) as error:
        if isinstance(error, HTTPException) and error.status_code != 400:
            raise
        raise InputError("Invalid request: the form cannot be read") from None
    return Fields(values)


def _decoded(form: bytes) -> dict[str, Any]:
    """Decode a query string or a form as UTF-8.

    Starlette would read what is not escaped as Latin-1, and `curl -d` escapes nothing.
    """
    try:
        text = form.decode(errors="replace")
        return dict(parse_qsl(text, keep_blank_values=True, max_num_fields=MAX_FIELDS))
    except ValueError:
        raise InputError(f"Invalid request: the form has over {MAX_FIELDS:,} fields") from None


def _whole(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"Invalid request: {name} must be text")
    return value.encode(errors="replace").decode()  # JSON can hold half a character
