"""Boxes as x0, y0, x1, y1 in [0, 1], over a grid of cells."""

import torch
from torch import Tensor


def cell_weights(boxes: Tensor, rows: int, columns: int) -> Tensor:
    """The share [B, R, rows * columns] of each box [B, R, 4] that lies in each cell."""

    def cover(start: Tensor, end: Tensor, count: int) -> Tensor:
        edges = torch.arange(count + 1, device=boxes.device) / count
        start = start.clamp(max=1 - 1e-3)
        end = end.maximum(start + 1e-3)  # an empty box takes the cell that it lies in
        overlap = (end.minimum(edges[1:]) - start.maximum(edges[:-1])).clamp(min=0)
        return overlap / overlap.sum(-1, keepdim=True)

    x0, y0, x1, y1 = boxes[..., None].unbind(2)
    return (cover(y0, y1, rows)[..., :, None] * cover(x0, x1, columns)[..., None, :]).flatten(2)
