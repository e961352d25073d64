"""Optimiser steps, validation, and the state that an exact resume needs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vlmt_common.compute import devices
from vlmt_common.compute.devices import choose_precision
from vlmt_common.compute.gpus import half_formats
from vlmt_common.compute.out_of_memory import is_out_of_memory
from vlmt_common.errors import VlmtError
from vlmt_translator.modeling.batch import Example
from vlmt_translator.modeling.vltransformer import VLTransformer
from vlmt_translator.training.adapter import quantise_frozen
from vlmt_translator.training.distributed import ProcessGroup
from vlmt_translator.training.recipe import Recipe


def rate_factor(recipe: Recipe, step: int, steps: int) -> float:
    """The share of the peak learning rate at a step, counted from 1."""
    warmup = recipe.warmup_steps if recipe.schedule == "inverse_sqrt" else min(recipe.warmup_steps, steps // 4)
    if step < warmup:
        return step / warmup
    if recipe.schedule == "inverse_sqrt":
        return float((max(warmup, 1) / step) ** 0.5)
    return (steps - step + 1) / (steps - warmup + 1)


def training_precision(asked: str, device: torch.device, adapter: bool = False, fits_float16: bool = False) -> str:
    """int8 is for the frozen linear layers under an adapter. It has over twice the rate of the other formats."""
    # AMX's tiles make the products so quick that the adapters, in float32 beside int8, would take the time.
    quickest = "amx_bf16" not in devices.cpu_flags()
    if adapter and device.type == "cpu" and (asked == "int8" or quickest):
        return choose_precision(asked, "cpu", ["int8", "bfloat16"])
    return choose_precision(asked, device.type, half_formats(device.type, torch, fits_float16))


class Trainer:
    def __init__(self, model: VLTransformer, recipe: Recipe, steps: int, precision: str, group: ProcessGroup) -> None:
        self._model, self._recipe, self._steps, self._group = model.to(group.device), recipe, steps, group
        dtype = torch.float32 if precision == "int8" else getattr(torch, precision)
        if precision == "int8":
            quantise_frozen(model.network)
        self._autocast = torch.autocast(group.device.type, dtype) if dtype != torch.float32 else nullcontext()
        for module in model.modules():
            if isinstance(module, nn.Dropout):
                module.p = recipe.dropout
            elif isinstance(module, nn.Linear) and not module.weight.requires_grad:
                # Cast once, not at every step. A new parameter leaves a tied embedding as it is.
                module.weight = nn.Parameter(module.weight.to(dtype), requires_grad=False)
        self._trained = {name: each for name, each in model.named_parameters() if each.requires_grad}
        groups: dict[float, list[Tensor]] = {}
        for name, each in self._trained.items():
            groups.setdefault(recipe.lora.up_rate if recipe.lora and "lora_B" in name else 1.0, []).append(each)
        self._optimiser = torch.optim.Adam(
            [{"params": params, "peak": recipe.learning_rate * rate} for rate, params in groups.items()],
            betas=(0.9, recipe.adam_beta2),
            fused=True,
        )
        self._scaler = torch.amp.GradScaler(group.device.type, enabled=precision == "float16")
        self._wrapped = group.wrap(model)
        self._parts = 1  # that a batch is cut into, after memory ran out

    def step(self, number: int, examples: Sequence[Example]) -> float:
        """Learn from one batch, of which this process takes its shard. Returns the loss of a token."""
        self._model.train()
        torch.manual_seed(np.random.SeedSequence([self._recipe.seed, number, self._group.rank]).generate_state(1)[0])
        while (loss := self._gradients(examples)) is None:
            self._parts *= 2
        if not loss.isfinite():
            raise VlmtError(
                f"The loss became {loss} at step {number}: lower learning_rate, or use --precision float32."
            )
        if self._recipe.clip_norm:
            self._scaler.unscale_(self._optimiser)
            nn.utils.clip_grad_norm_(self._trained.values(), self._recipe.clip_norm, foreach=True)
        for params in self._optimiser.param_groups:
            params["lr"] = params["peak"] * rate_factor(self._recipe, number, self._steps)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return loss.item()

    def _gradients(self, examples: Sequence[Example]) -> Tensor | None:
        """The batch's loss, or None if it has to be cut into more parts."""
        self._optimiser.zero_grad()
        mine = self._group.shard(examples)
        weight = bool(mine) / sum(len(example.target) for example in examples)
        mine = mine or examples[:1]  # every process must take part in the exchange of gradients
        total = torch.zeros((), device=self._group.device)
        try:
            for part in range(min(self._parts, len(mine))):
                with self._autocast:
                    losses = self._wrapped(self._model.batch(mine[part :: self._parts]), self._recipe.label_smoothing)
                loss = losses.sum() * weight
                self._scaler.scale(loss * self._group.size).backward()  # DDP averages where we want a sum
                total += loss.detach()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if self._parts >= len(mine) or self._group.size > 1:
                raise VlmtError("There is not enough memory to train: lower batch_tokens, or use LoRA.") from error
            return None
        return self._group.all_reduce(total)

    @torch.no_grad()
    def validate(self, batches: Iterable[Sequence[Example]]) -> float:
        """The mean loss of a token, with no masking, dropout or smoothing."""
        self._model.eval()
        sums = torch.zeros(2, dtype=torch.float64, device=self._group.device)
        for examples in batches:
            for part in range(min(self._parts, len(examples))):
                with self._autocast:
                    losses = self._model(self._model.batch(examples[part :: self._parts]))
                sums += torch.stack([losses.sum(), losses.new_tensor(len(losses))])
        loss, tokens = self._group.all_reduce(sums).tolist()
        return float(loss / tokens)

    def weights(self) -> dict[str, Tensor]:
        return {name: each.detach().to("cpu", copy=True) for name, each in self._trained.items()}

    def set_weights(self, weights: Mapping[str, Tensor]) -> None:
        # Checkpoints of format 1 may name an adapter's factors as peft does.
        for name, value in weights.items():
            self._trained[name.replace(".default.", ".")].data.copy_(value)

    def state(self) -> dict[str, Any]:
        return {
            "weights": self.weights(),
            "optimiser": self._optimiser.state_dict(),
            "scaler": self._scaler.state_dict(),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.set_weights(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])
