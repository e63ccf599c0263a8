"""A model's files, in a folder or on the hub. No code of a model is ever run."""

import contextlib
import json
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from transformer.errors import InputError

_WEIGHTS = "model.safetensors", "pytorch_model.bin"  # in the order of preference
RETRY_SECONDS = 1, 4, 10  # while the hub is busy


class NoSuchModel(InputError):
    """Neither the disk nor the hub has it."""


class HubUnreachable(InputError):
    """The hub gives no answer, or refuses the user whatever the model."""


class Folder:
    def __init__(self, path: Path) -> None:
        self._path, self.name = path, path.resolve().name
        self.commit = self.name if re.fullmatch("[0-9a-f]{40}", self.name) else None

    def find(self, file: str) -> Path | None:
        return path if (path := self._path / file).is_file() else None

    def read(self, file: str) -> bytes:
        if not (path := self.find(file)):
            raise InputError(
                f"{self.name} has no {file}. If it was tuned from another model, put that model's "
                f"{file} beside its weights."
            )
        return path.read_bytes()

    def json(self, file: str, optional: bool = False) -> dict[str, Any]:
        if optional and not self.find(file):
            return {}
        content = self.read(file)
        try:
            return dict(json.loads(content))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{self.find(file)} is damaged ({error}). Fetch it again.") from None

    def licence(self) -> str | None:
        card = self.read("README.md").decode(errors="replace") if self.find("README.md") else ""
        found = re.search(r"""(?m)^license:\s*(?:- )?["']?([\w.+-]+)""", card.partition("\n---")[0])
        return found[1] if found else None

    def weight_files(self) -> list[Path]:
        """Return the one file of weights, or its shards."""
        for name in _WEIGHTS:
            if whole := self.find(name):
                return [whole]
            index = self.json(f"{name}.index.json", optional=True)
            if shards := sorted(set(index.get("weight_map", {}).values())):
                return list(map(self._shard, shards))
        raise InputError(f"{self.name} has no weights: neither {' nor '.join(_WEIGHTS)}.")

    def _shard(self, name: str) -> Path:
        if path := self.find(Path(name).name):
            return path
        raise InputError(f"{self.name} lacks {name}, a part of its weights. Fetch it again.")


class Hub(Folder):
    """Each file is fetched when it is asked for, into huggingface_hub's cache, at one commit."""

    def __init__(self, name: str) -> None:
        import huggingface_hub
        import huggingface_hub.errors

        self._hub = huggingface_hub
        self.name, _, revision = name.partition("@")
        self._revision = revision or "main"
        with self._explained():
            self._check_reachable()
            config = self._download("config.json")
        self.commit = self._revision = config.parent.name

    def find(self, file: str) -> Path | None:
        errors = self._hub.errors
        with self._explained():
            try:
                return self._download(file)
            except errors.LocalEntryNotFoundError:
                # Offline, the cache is all there is. Else a failure must not pass for absence.
                known = self._hub.try_to_load_from_cache(self.name, file, revision=self._revision)
                if known is None and not self._hub.constants.HF_HUB_OFFLINE:
                    raise
            except errors.EntryNotFoundError:
                pass
        return None

    def _download(self, file: str) -> Path:
        for seconds in RETRY_SECONDS:
            try:
                return Path(self._hub.hf_hub_download(self.name, file, revision=self._revision))
            except Exception as error:
                if not _is_busy(error):
                    raise
            time.sleep(seconds)
        return Path(self._hub.hf_hub_download(self.name, file, revision=self._revision))

    def _check_reachable(self) -> None:
        """Ask once, because without a network a download takes half a minute to give up."""
        if self._hub.try_to_load_from_cache(self.name, "config.json", revision=self._revision):
            return
        url = self._hub.hf_hub_url(self.name, "config.json", revision=self._revision)
        try:
            self._hub.get_hf_file_metadata(url)
        except Exception as error:
            if not _is_busy(error):
                raise

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        errors, name = self._hub.errors, self.name
        try:
            yield
        except InputError:
            raise
        except errors.GatedRepoError:
            raise InputError(
                f"{name} is gated. Accept its terms at https://huggingface.co/{name}, and log in "
                "with `hf auth login` or set HF_TOKEN."
            ) from None
        except errors.RevisionNotFoundError:
            raise InputError(
                f"{name} has no revision {self._revision}. Check what follows the @."
            ) from None
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            _check_token(error)
            raise NoSuchModel(
                f"There is no folder {name}, and the hub has no model of that name. Check its "
                "spelling; for a private one, log in with `hf auth login` or set HF_TOKEN."
            ) from None
        except Exception as error:  # each release of the library has its own HTTP client's errors
            _check_token(error)
            cause = " ".join(str(error.__cause__ or error).split())[:300].rstrip(".")
            local = isinstance(error, errors.LocalEntryNotFoundError)
            if isinstance(error, errors.EntryNotFoundError) and not local:
                raise InputError(f"{name} has no config.json, so it cannot be imported.") from None
            raise HubUnreachable(
                f"There is no folder {name}, and fetching it from the hub failed ({cause}). Check "
                "the network, the disk and HF_HUB_OFFLINE, and run the same again. Or download it "
                "elsewhere, and name its folder."
            ) from None


def _response(error: BaseException | None) -> Any:
    """Return the hub's answer that led to an error, which the library may have wrapped."""
    while error is not None and getattr(error, "response", None) is None:
        error = error.__cause__
    return getattr(error, "response", None)


def _is_busy(error: Exception) -> bool:
    response = _response(error)
    return response is not None and (response.status_code == 429 or response.status_code >= 500)


def _check_token(error: Exception) -> None:
    """Pass the hub's own reason on, if it has refused the user's token."""
    response = _response(error)
    if response is None or response.status_code not in (401, 403):
        return
    reason = response.headers.get("X-Error-Message", "")
    was_sent = "authorization" in map(str.lower, response.request.headers)
    if was_sent and response.headers.get("X-Error-Code") != "RepoNotFound":
        raise HubUnreachable(
            f"The hub refused your token ({reason[:200] or response.status_code}). Log in again "
            "with `hf auth login`, or correct or unset HF_TOKEN: a public model needs none."
        ) from None
