"""A request's fields, from JSON, a form or the query string, within the stated limits."""

import json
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
MAX_ALTERNATIVES = 7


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
        """Those to translate, and whether they came as a list."""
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
        return found


async def read_fields(request: Request, most: int) -> Fields:
    """A body past `most` bytes is refused by its stated length, or as soon as it gets there."""
    too_large = InputError(f"Invalid request: it exceeds the limit of {most // 2**20} MiB.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await request.receive()
        if (size := size + len(message.get("body", b""))) > most:
            raise too_large
        return message

    limited, values = Request(request.scope, counted), _decoded(request.scope["query_string"])
    kind = request.headers.get("content-type", "").lower()
    if "urlencoded" in kind:
        return Fields(values | _decoded(await limited.body()))
    if "json" in kind:
        body = await limited.body()
        try:
            return Fields({**values, **json.loads(body)})
        except (ValueError, TypeError, RecursionError):
            raise InputError("Invalid request: the body is not a JSON object") from None
    try:
        async with limited.form(max_files=1, max_fields=20) as form:
            for name, value in form.items():
                is_text = isinstance(value, str)
                values[name] = value if is_text else (value.filename or "", await value.read())  # type: ignore[union-attr]
    except InputError:
        raise
    except (HTTPException, ValueError, LookupError):
        raise InputError("Invalid request: the form cannot be read") from None
    return Fields(values)


def _decoded(form: bytes) -> dict[str, Any]:
    """Starlette would read what is not escaped as Latin-1, and `curl -d` escapes nothing."""
    return dict(parse_qsl(form.decode(errors="replace"), keep_blank_values=True))


def _whole(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"Invalid request: {name} must be text")
    return value.encode(errors="replace").decode()  # JSON can hold half a character
