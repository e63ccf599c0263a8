"""The application: which address leads where, who may ask, and what an error looks like."""

import itertools
import re
import traceback
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from transformer.console import say
from transformer.errors import InputError
from transformer.serving import openapi
from transformer.serving.api import Api
from transformer.serving.models import Models

PAGE = Path(__file__).with_name("page")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_FLAG = re.compile(r"(?<!\S)--[a-z]")
Handler = Callable[[Request], Awaitable[Any]]


def make_app(
    models: Models, keys: Sequence[str], origins: Sequence[str], check_host: bool
) -> Starlette:
    """Build the application.

    `check_host` keeps out a site that points its own name at this machine.
    """
    api, origins = Api(models, keys), [origin.rstrip("/") for origin in origins]
    hosts = {"localhost", "::1", *(urlsplit(origin).hostname for origin in origins)}

    def route(path: str, handler: Handler, method: str = "GET") -> Route:
        async def answer(request: Request) -> Response:
            host = (
                re.sub(r":\d*$", "", request.headers.get("host", "localhost")).strip("[]").lower()
            )
            is_ours = host in hosts or re.fullmatch(r"127[\d.]+", host) or "*" in origins
            if not re.fullmatch(r"[\w.:%-]+", host) or (check_host and not is_ours):
                raise HTTPException(400, "This server goes by another name.")
            try:
                reply = await handler(request)
            except (InputError, ClientDisconnect) as error:
                raise HTTPException(400, _for_clients(str(error))) from None
            except HTTPException:
                raise
            except Exception as error:  # its own words could hold a user's text
                where = "".join(traceback.format_tb(error.__traceback__))
                say(f"{type(error).__name__} at:\n{where}")
                raise HTTPException(500, "The server failed. Its log tells where.") from None
            return reply if isinstance(reply, Response) else JSONResponse(reply)

        return Route(path, answer, methods=[method], name=handler.__name__)

    routes = [
        route("/translate", api.translate, "POST"),
        route("/detect", api.detect, "POST"),
        route("/translate_file", api.translate_file, "POST"),
        route("/download_file/{token}", api.download),
        route("/languages", api.languages),
        route("/frontend/settings", api.settings),
        route("/health", _fixed(lambda: {"status": "ok"})),
        route("/openapi.json", _fixed(openapi.description)),
        route("/spec", _fixed(lambda: openapi.description("LibreTranslate"))),  # for GNOME Dialect
        route("/", _file("index.html")),
        *(route(f"/{name}", _file(name)) for name in ("page.css", "page.js")),
    ]
    sharing = Middleware(CORSMiddleware, origins, allow_methods=["GET", "POST"])
    return Starlette(
        routes=routes,
        middleware=[sharing] if origins else [],
        exception_handlers={HTTPException: _error},
        lifespan=api.running,
    )


def _for_clients(message: str) -> str:
    """Return a message without its advice on flags, which only the server's operator could give."""
    kept = []
    for sentence in re.split(r"(?<=\.) (?=[A-Z-])", re.sub(r" \(--[a-z-]+\)", "", message)):
        clauses = re.split(r"(?=, or |; )", sentence)
        usable = "".join(itertools.takewhile(lambda clause: not _FLAG.search(clause), clauses))
        kept.append(usable if usable in ("", sentence) else f"{usable}.")
    return " ".join(filter(None, kept)) or "The request cannot be answered as it is."


def _fixed(make: Callable[[], Any]) -> Handler:
    async def handler(_: Request) -> Any:
        return make()

    return handler


def _file(name: str) -> Handler:
    return _fixed(lambda: FileResponse(PAGE / name, headers=_HEADERS))


async def _error(_: Request, error: Any) -> Response:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)
