"""Which backbone and adapter to run, and the version that names them. Nothing here imports torch."""

import hashlib
import json
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from datahub_joins.errors import JoinsError, MissingExtra
from datahub_joins.store.model_shelf import ModelShelf, model_files

if TYPE_CHECKING:
    from datahub_joins.storage.access import Access

ADAPTER_FILE = "encoder.safetensors"
ADAPTER_FORMAT = 1
DEFAULT_BACKBONE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_WEIGHTS_FILE = "model.safetensors"
_BACKBONE_FILES = ("config.json", _WEIGHTS_FILE, "tokenizer.json")
_POOLING_FILE = "1_Pooling/config.json"


class AdapterCard(msgspec.Struct, frozen=True):
    """The metadata in an adapter's file."""

    format: int
    backbone: str
    revision: str | None
    """The backbone's commit on the model hub; None for a folder."""
    digest: str
    """SHA-256 of the backbone's weights, so that a copy in any folder is recognised."""


class _Header(msgspec.Struct):
    metadata: dict[str, str] = msgspec.field(name="__metadata__")


def read_card(adapter: bytes) -> AdapterCard:
    """Read from the safetensors header, since that library gives metadata only for a path."""
    try:
        size = int.from_bytes(adapter[:8], "little")
        header = msgspec.json.decode(adapter[8 : 8 + size], type=_Header)
        card = msgspec.json.decode(header.metadata["polyjoin"], type=AdapterCard)
    except (msgspec.DecodeError, KeyError) as error:
        raise JoinsError(
            f"{ADAPTER_FILE} is not an encoder adapter. Run `datahub-joins retrain encoder --rollback`."
        ) from error
    if card.format != ADAPTER_FORMAT:
        raise JoinsError(
            f"{ADAPTER_FILE} has format {card.format}, and this release reads format {ADAPTER_FORMAT}. "
            "Upgrade datahub-joins, or retrain the encoder."
        )
    return card


class Weights(msgspec.Struct, frozen=True, dict=True):
    """A backbone, by its name on the model hub or its folder, and the adapter to merge into it."""

    backbone: str
    revision: str | None = None
    adapter: bytes | None = None

    @cached_property
    def folder(self) -> Path:
        """The backbone's files, downloaded on first use."""
        folder = Path(self.backbone).expanduser()
        if not folder.is_dir():
            folder = _download(self.backbone, self.revision)
        if missing := _missing_files(folder):
            raise JoinsError(f"The backbone {self.backbone} has no {' and no '.join(missing)}.")
        return folder

    @cached_property
    def pools_first_token(self) -> bool:
        """Whether the backbone declares [CLS] pooling. Otherwise its vector is the mean over the tokens."""
        declared = self.folder / _POOLING_FILE
        return declared.is_file() and bool(json.loads(declared.read_bytes()).get("pooling_mode_cls_token"))

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(b"[CLS]" if self.pools_first_token else b"")
        with (self.folder / _WEIGHTS_FILE).open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()

    @cached_property
    def version(self) -> str:
        """An adapter's card holds its backbone's digest, so the adapter alone names both."""
        digest = hashlib.sha256(self.adapter).hexdigest() if self.adapter else self.digest
        return f"polyjoin-{digest[:16]}"

    def card(self) -> AdapterCard:
        """The card of an adapter that is trained on this backbone."""
        if Path(self.backbone).expanduser().is_dir():
            return AdapterCard(ADAPTER_FORMAT, str(self.folder.resolve()), None, self.digest)
        return AdapterCard(ADAPTER_FORMAT, self.backbone, self.folder.name, self.digest)


def require_modules(purpose: str, *others: str) -> None:
    """Check for the encoder's libraries, and these others, without the cost of importing them."""
    if not all(map(find_spec, ("torch", "tokenizers", "safetensors", "huggingface_hub", *others))):
        raise MissingExtra(purpose, "encoder")


def choose_weights(
    models: str | None = None, backbone: str | None = None, access: "Access | None" = None
) -> Weights:
    """The retrained adapter at `models`, or else the shipped one, on the backbone that it was trained on.

    A named `backbone` gets the first of the two that fits it, and runs without an adapter if neither does.
    """
    shelf = ModelShelf(models, access) if models else None
    adapters = model_files(ADAPTER_FILE, shelf, f"encoder/{ADAPTER_FILE}")
    if backbone is None:
        card = read_card(adapters[0])
        return Weights(card.backbone, card.revision, adapters[0])
    bare = Weights(backbone)
    for adapter in adapters:
        if read_card(adapter).digest == bare.digest:
            return Weights(bare.backbone, adapter=adapter)
    return bare


def _missing_files(folder: Path) -> list[str]:
    return [name for name in _BACKBONE_FILES if not (folder / name).is_file()]


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        # A complete copy in the cache is used without asking the hub, which keeps start-up short.
        cached = try_to_load_from_cache(name, _WEIGHTS_FILE, revision=revision)
        if isinstance(cached, str) and not _missing_files(Path(cached).parent):
            return Path(cached).parent
        patterns = [*_BACKBONE_FILES, _POOLING_FILE]
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
    except Exception as error:  # The hub's client raises those of its HTTP library too.
        raise JoinsError(
            f"The backbone {name} is not a folder, and the model hub did not give it "
            f"({type(error).__name__}). Without the hub, copy the model to a folder and name that folder "
            "in DATAHUB_JOINS_BACKBONE."
        ) from error
