"""What an installation lacks, and the pip command that adds it."""

import importlib.util
import json
from pathlib import Path

from transformer.console import command
from transformer.errors import InputError


def require(package: str, purpose: str) -> None:
    """Refuse what needs a package that the light install leaves out."""
    if importlib.util.find_spec(package) is None:
        raise InputError(
            f"{purpose} needs {package}, which the light install leaves out. "
            f"Add it with `{pip_command()}`."
        )


def pip_command(extra: str = "") -> str:
    """Return the command that installs the whole package from where this copy came."""
    import urllib.parse
    import urllib.request  # only now, for every command imports this module as it starts

    extra, origin = extra and f"[{extra}]", _origin()
    url = origin.get("url", "")
    if git := origin.get("vcs_info"):
        wanted = f"git+{url}@{git['commit_id']}"
        wanted = f"transformer-nmt{extra} @ {wanted}" if extra else wanted
    elif "dir_info" in origin:
        folder = Path(urllib.request.url2pathname(urllib.parse.urlsplit(url).path))
        is_light = not (folder / "transformer").is_dir()
        wanted = f"{folder.parent if is_light else folder}{extra}"
    else:
        wanted = f".{extra}"  # in a clone
    return command("pip", "install", wanted)


def _origin() -> dict:
    """Return pip's note of where it took the package from."""
    import importlib.metadata

    for name in "transformer-nmt", "transformer-nmt-light":
        for distribution in importlib.metadata.distributions(name=name):
            if note := distribution.read_text("direct_url.json"):
                return json.loads(note)
    return {}
