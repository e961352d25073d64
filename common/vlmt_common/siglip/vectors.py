"""Named unit vectors in a file, in 8 bits."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


def normalised(vectors: NDArray[np.floating]) -> Vectors:
    wide = vectors.astype(np.float32)
    return wide / np.linalg.norm(wide, axis=-1, keepdims=True).clip(min=1e-12)


def softmax(logits: Vectors) -> Vectors:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    return weights


def save_vectors(path: Path, vectors: Mapping[str, Vectors]) -> None:
    """A few columns are large in every embedding, so each has its own offset and scale."""
    table = np.stack(list(vectors.values()))
    offset = table.mean(0)
    scale = np.abs(table - offset).max(0).clip(min=1e-12) / 127
    levels = ((table - offset) / scale).round().astype(np.int8)
    np.savez_compressed(path, names=np.array(list(vectors)), levels=levels, offset=offset, scale=scale)


def load_vectors(path: Path) -> dict[str, Vectors]:
    with np.load(path, allow_pickle=False) as file:
        return dict(zip(file["names"].tolist(), file["levels"] * file["scale"] + file["offset"], strict=True))
