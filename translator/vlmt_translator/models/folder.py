"""A trained model's folder and its description (see docs/reference/storage.md). Needs no torch."""

from __future__ import annotations

from pathlib import Path

from vlmt_common.errors import VlmtError
from vlmt_common.files import file_digest
from vlmt_common.messages import ModelRef, Runtime, TrainReport
from vlmt_common.store.space import Digest, FeatureSpace
from vlmt_common.store.stores import same_space
from vlmt_common.value import Value, read_versioned
from vlmt_translator.training.recipe import Recipe

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
VISUAL, ADAPTER, BACKBONE = "visual.safetensors", "adapter.safetensors", "backbone.safetensors"
LOG = "log.jsonl"


class Description(Value):
    format_version: int = FORMAT_VERSION
    backbone: str
    revision: str | None
    runtime: Runtime
    source_language: str
    target_language: str
    features: FeatureSpace | None
    signature: str | None  # of the features, for whoever reads the file
    recipe: Recipe  # with the seed
    data_fingerprint: Digest
    run_fingerprint: Digest  # of everything that decides the weights
    licence: str | None
    weights: dict[str, Digest]  # SHA-256 by file name
    report: TrainReport


def read_description(folder: Path) -> Description:
    return read_versioned(Description, (folder / DESCRIPTION).read_bytes(), FORMAT_VERSION, f"The model in {folder}")


def reference(folder: Path) -> ModelRef:
    description = read_description(folder)
    # A backbone that is named by a relative path lies beside the model, and moves with it.
    beside = folder / description.backbone
    return ModelRef(
        name=folder.name,
        backbone=str(beside.resolve()) if description.backbone.startswith(".") else description.backbone,
        revision=description.revision,
        runtime=description.runtime,
        source_language=description.source_language,
        target_language=description.target_language,
        folder=str(folder),
        digest=file_digest(folder / DESCRIPTION),
        features=description.features and same_space(description.features)[0],
        notice=description.licence,
    )


def checked_weights(folder: Path, description: Description, name: str) -> Path | None:
    """The weights file of this name, if the model has one."""
    if name not in description.weights:
        return None
    if not (folder / name).is_file() or file_digest(folder / name) != description.weights[name]:
        raise VlmtError(f"{folder / name} is missing or damaged: copy the model again.")
    return folder / name
