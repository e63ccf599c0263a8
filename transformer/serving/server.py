"""Starting the server: its socket, its keys, and who may talk to it."""

import ipaddress
import logging
import signal
import socket
from pathlib import Path

import uvicorn

from transformer.config.translation_options import ServeOptions
from transformer.console import say
from transformer.errors import InputError
from transformer.serving.app import make_app
from transformer.serving.models import Models

SHUTDOWN_SECONDS = 20  # for what was accepted; Docker and Kubernetes kill a process soon after


def serve(options: ServeOptions) -> None:
    """Serve until SIGTERM or Ctrl-C, and then finish the requests that were accepted."""
    keys = _keys(options.api_key_file) if options.api_key_file else []
    host = _address_of(options.host)
    local = ipaddress.ip_address(host).is_loopback
    if not (local or keys or options.allow_anonymous):
        raise InputError(
            f"Anyone who can reach {options.host or host} could use this server, and read what its "
            "memory holds. Give --api-key-file, or --allow-anonymous if you mean that."
        )
    with _listening(host, options.port) as listener:
        address, port = listener.getsockname()[:2]
        models = Models(options)
        app = make_app(models, keys, options.allow_origin or [], check_host=local and not keys)
        say(f"Serving {models} at http://{f'[{address}]' if ':' in address else address}:{port}/")
        # Neither may quote a request: its address can hold a text and a key.
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
        config = uvicorn.Config(
            app,
            access_log=False,
            log_level="error",
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        signal.signal(signal.SIGTERM, lambda *_: None)  # uvicorn raises it again once it is done
        uvicorn.Server(config).run([listener])


def _address_of(host: str) -> str:
    """Return the address that a name stands for, so that the one checked is the one used."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return str(socket.getaddrinfo(host or None, 0, family, flags=socket.AI_PASSIVE)[0][4][0])
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot listen on {host}: {error}. Choose another --host.") from None


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms
    return listener


def _keys(name: str) -> list[str]:
    try:
        lines = Path(name).expanduser().read_text("utf-8-sig").splitlines()
    except UnicodeError:
        raise InputError(f"--api-key-file {name} is not UTF-8 text.") from None
    if keys := [key for line in lines if (key := line.strip()) and not key.startswith("#")]:
        return keys
    raise InputError(f"--api-key-file {name} holds no key. Write one to a line.")
