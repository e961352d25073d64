"""Cross-entropy over the vocabulary, whose logits are by far the largest tensor of a training step."""

from __future__ import annotations

import torch
from torch import Tensor

from vlmt_translator.network import Network

_ROWS = 128


def token_losses(network: Network, states: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """The loss [N] of each decoder state [N, D]."""
    if states.is_cuda or (torch.is_grad_enabled() and any(each.requires_grad for each in network.output.parameters())):
        return _losses(network.logits(states), labels, smoothing)
    # A few rows at a time stay in the CPU's cache. A loss depends on its own state alone, so its gradient can be
    # taken at once and the logits dropped.
    losses, slopes = [], []
    for part, wanted in zip(states.detach().split(_ROWS), labels.split(_ROWS), strict=True):
        loss = _losses(network.logits(part.requires_grad_(states.requires_grad)), wanted, smoothing)
        losses.append(loss.detach())
        slopes += torch.autograd.grad(loss.sum(), part) if states.requires_grad else ()
    if not slopes:
        return torch.cat(losses)
    return torch.cat(losses) + ((states - states.detach()) * torch.cat(slopes)).sum(1)


def _losses(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    return torch.nn.functional.cross_entropy(logits.float(), labels, reduction="none", label_smoothing=smoothing)
