"""Loading a model's weights onto its backbone, and picking out the ones to save."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file, load_model, save_file, save_model
from torch import Tensor

from vlmt_common.errors import VlmtError
from vlmt_common.files import file_digest
from vlmt_common.messages import ModelRef
from vlmt_translator.backbones import load_backbone
from vlmt_translator.modeling.transformer import Transformer
from vlmt_translator.modeling.vltransformer import VLTransformer
from vlmt_translator.models.folder import ADAPTER, BACKBONE, DESCRIPTION, VISUAL, checked_weights, read_description
from vlmt_translator.training.recipe import Lora


def load_weights(ref: ModelRef, merge: bool = True) -> VLTransformer:
    """A bare backbone or a trained model, in float32 on the CPU. Without ``merge``, an adapter is left out."""
    if ref.folder is None:
        return VLTransformer(load_backbone(ref))
    folder = Path(ref.folder)
    if not (folder / DESCRIPTION).is_file() or file_digest(folder / DESCRIPTION) != ref.digest:
        raise VlmtError(f"Model '{ref.name}' was replaced or removed after this work began: run the command again.")
    description = read_description(folder)
    recipe = description.recipe
    model = VLTransformer(
        load_backbone(ref), description.features, recipe.visual, recipe.lowercase, bool(recipe.hints), recipe.own_hints
    )
    try:
        if path := checked_weights(folder, description, BACKBONE):
            load_model(model.network, path)
        if recipe.lora and (path := checked_weights(folder, description, ADAPTER)) and merge:
            merge_adapter(model.network, load_file(path), recipe.lora)
        if model.visual and (path := checked_weights(folder, description, VISUAL)):
            model.visual.load_state_dict(load_file(path))
    except (RuntimeError, AttributeError) as error:
        raise VlmtError(
            f"Model '{ref.name}' does not fit {ref.backbone}: restore the backbone it was trained on."
        ) from error
    return model


@torch.no_grad()
def merge_adapter(network: Transformer, adapter: Mapping[str, Tensor], lora: Lora) -> None:
    """W + (alpha / rank) B A, so that an adapter costs nothing at inference."""
    for name, down in adapter.items():
        if name.endswith(".lora_A.weight"):
            layer = name.removesuffix(".lora_A.weight")
            weight = network.get_parameter(f"{layer}.weight")
            weight.data = weight.addmm(
                adapter[f"{layer}.lora_B.weight"].float(), down.float(), alpha=lora.alpha / lora.rank
            )


def save_weights(folder: Path, model: VLTransformer, adapter: Mapping[str, Tensor] | None) -> dict[str, str]:
    """Write the adapter, or else the whole network, and the visual part. Returns each file's digest.

    Beside an adapter the matrices are kept in float16, which halves a model that is meant to be passed around.
    """

    def stored(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        narrow = adapter is not None
        return {name: (each.half() if narrow and each.ndim == 2 else each).cpu() for name, each in tensors.items()}

    if adapter is None:
        save_model(model.network, str(folder / BACKBONE))
    else:
        save_file(stored(adapter), folder / ADAPTER)
    if model.visual:
        save_file(stored(model.visual.state_dict()), folder / VISUAL)
    for path in folder.glob("*.safetensors"):
        path.chmod(folder.stat().st_mode & 0o666)  # safetensors writes through a private temporary file
    return {path.name: file_digest(path) for path in sorted(folder.glob("*.safetensors"))}
