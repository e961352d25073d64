"""Fitting a few weights, and showing whether the probabilities that they give come true."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch

_BANDS = (0, 0.5, 0.7, 0.9, 1.01)


def minimise(loss: Callable[[torch.Tensor], torch.Tensor], start: np.ndarray) -> np.ndarray:
    weights = torch.tensor(start, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def step() -> torch.Tensor:
        optimiser.zero_grad()
        (value := loss(weights)).backward()
        return value

    optimiser.step(step)
    return weights.detach().numpy()


def logistic_regression(inputs: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The last column is the intercept's. The other weights are held back a little, as the cases are few."""
    x, y = torch.tensor(inputs, dtype=torch.float64), torch.tensor(right, dtype=torch.float64)
    cross_entropy = torch.nn.functional.binary_cross_entropy_with_logits
    return minimise(
        lambda w: cross_entropy(x @ w, y, reduction="sum") + w[:-1].square().sum() / 2, np.zeros(x.shape[1])
    )


def reliability(confidences: np.ndarray, right: np.ndarray) -> str:
    bands = ((confidences >= low) & (confidences < high) for low, high in pairwise(_BANDS))
    told = (f"{right[at].mean():.0%} of {at.sum()} right at {confidences[at].mean():.0%}" for at in bands if at.any())
    return "; ".join(told)
