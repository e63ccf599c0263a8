"""A model's files, in a folder or on the hub. None of them is ever run or unpickled."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from transformer.errors import InputError

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_CONVERTER = "SFconvertbot"  # the hub's own; anyone else's pull request could hold any weights
_CONVERSION = "Adding `safetensors` variant of this model"


class NoSuchModel(InputError):
    """Neither the disk nor the hub has it."""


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
        if found := self._safetensors():
            return found
        raise InputError(
            f"{self.name} has no {_WEIGHTS}, and other formats are not read, because a pickle can "
            "run code. If you trust it, convert it once with transformers: "
            f"AutoModelForSeq2SeqLM.from_pretrained({self.name!r}).save_pretrained('FOLDER'). Copy "
            "its tokenizer's files into that folder, and name the folder."
        )

    def _safetensors(self) -> list[Path]:
        if whole := self.find(_WEIGHTS):
            return [whole]
        shards = []
        for name in sorted(set(self.json(_INDEX, optional=True).get("weight_map", {}).values())):
            if not (shard := self.find(Path(name).name)):
                raise InputError(
                    f"{self.name} lacks {name}, a part of its weights. Fetch it again."
                )
            shards.append(shard)
        return shards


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
            config = self._hub.hf_hub_download(self.name, "config.json", revision=self._revision)
        self.commit = self._revision = Path(config).parent.name

    def find(self, file: str) -> Path | None:
        errors = self._hub.errors
        with self._explained():
            try:
                return Path(self._hub.hf_hub_download(self.name, file, revision=self._revision))
            except errors.LocalEntryNotFoundError:
                # Offline, the cache is all there is. Else a failure must not pass for absence.
                known = self._hub.try_to_load_from_cache(self.name, file, revision=self._revision)
                if known is None and not self._hub.constants.HF_HUB_OFFLINE:
                    raise
            except errors.EntryNotFoundError:
                pass
        return None

    def _safetensors(self) -> list[Path]:
        if found := super()._safetensors():
            return found
        with self._explained():
            conversion = self._conversion()
        own, self._revision = self._revision, conversion
        try:
            return super()._safetensors() if conversion else []
        finally:
            self._revision = own

    def _conversion(self) -> str:
        """The commit in which the hub's bot offers just these weights as safetensors, if any."""
        asked: dict[str, Any] = {"discussion_type": "pull_request", "discussion_status": "open"}
        for request in self._hub.get_repo_discussions(self.name, author=_CONVERTER, **asked):
            facts = request.author, request.title, request.status, request.is_pull_request
            if facts == (_CONVERTER, _CONVERSION, "open", True):
                commits = self._hub.list_repo_commits(self.name, revision=request.git_reference)
                if [commit.commit_id for commit in commits[1:2]] == [self.commit]:
                    return commits[0].commit_id
        return ""

    def _check_reachable(self) -> None:
        """One request that is not retried, for a download takes half a minute to give up."""
        if not self._hub.try_to_load_from_cache(self.name, "config.json", revision=self._revision):
            url = self._hub.hf_hub_url(self.name, "config.json", revision=self._revision)
            self._hub.get_hf_file_metadata(url)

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
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            raise NoSuchModel(
                f"There is no folder {name}, and the hub has no model of that name. Check its "
                "spelling; for a private one, log in with `hf auth login` or set HF_TOKEN."
            ) from None
        except Exception as error:  # each release of the library has its own HTTP client's errors
            cause = " ".join(str(error.__cause__ or error).split())[:300].rstrip(".")
            local = isinstance(error, errors.LocalEntryNotFoundError)
            if isinstance(error, errors.EntryNotFoundError) and not local:
                raise InputError(f"{name} has no config.json, so it cannot be imported.") from None
            raise InputError(
                f"There is no folder {name}, and fetching it from the hub failed ({cause}). Check "
                "the network, the disk and HF_HUB_OFFLINE, and run the same again. Or download it "
                "elsewhere, and name its folder."
            ) from None
