"""Every setting of a training run. docs/reference/training.md says what each is for."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from vlmt_common.errors import VlmtError, summarise
from vlmt_common.value import Value

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Visual(Value):
    """Which regions a model sees and how they are embedded. Fixed for the model's life."""

    min_confidence: Share = 0.5
    max_regions: Count = 4  # the largest of the confident ones
    # With the default detector: one region a class, with its colour, and scenery last. Unset, it is in no JSON.
    salient: Annotated[bool, Field(exclude_if=lambda salient: not salient)] = False
    scene: bool = True  # one more region, which sums up the others by their size
    label_maps: bool = False  # a linear layer after each label embedding, as in the paper; it adds no power
    warm_start: bool = True  # start from the words that go with each label and feature, not at random


class Masking(Value):
    """Cross-modal masking (section 3.3 of the paper), and the hiding of words that a photo can tell."""

    text_probability: Share = 0.5  # that a sample's masked modality is the text; otherwise it is the regions
    token_share: Share = 0.0
    region_share: Share = 0.0
    hide_sentences: Share = 0.9  # of those that have a photo
    hide_visible: Share = 0.5  # of their words that photos predict, or that name a class or an attribute
    hide_other: Share = 0.03


class Lora(Value):
    rank: Count = 24
    alpha: Positive = 48
    up_rate: Positive = 4.0  # how much faster the zero-started factor learns (LoRA+)


class Recipe(Value):
    name: str = "default"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 1
    epochs: Count = 2
    max_steps: Count | None = None
    batch_tokens: Count = 1024
    learning_rate: Positive = 1e-3
    warmup_steps: Annotated[int, Field(ge=0)] = 30
    schedule: Literal["linear", "inverse_sqrt"] = "linear"
    adam_beta2: Annotated[float, Field(ge=0, lt=1)] = 0.98
    clip_norm: Positive | None = 1.0
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.0
    lowercase: bool = False
    lora: Lora | None = Lora()  # None fine-tunes every weight
    visual: Visual = Visual()
    masking: Masking = Masking()
    photo_repeats: Count = 3  # times an epoch that a row with a photo is used, masked afresh
    photo_dropout: Share = 0.05
    stand_ins: Annotated[int, Field(ge=0)] = 3000  # sentences whose embedding stands in for a photo, with siglip
    hints: bool | None = None  # train to take the lexicon's hints; None does if the rows can teach it
    # Rows bring hints of their own, for terms of any class and the form of address. Unset, it is in no fingerprint.
    own_hints: Annotated[bool, Field(exclude_if=lambda own: not own)] = False
    validations: Count = 4  # evenly spaced over the run
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 60


PAPER = Recipe(
    name="paper",
    epochs=10,
    batch_tokens=4096,
    learning_rate=1e-4,
    warmup_steps=4000,
    schedule="inverse_sqrt",
    clip_norm=None,
    dropout=0.3,
    label_smoothing=0.1,
    lowercase=True,
    lora=None,
    visual=Visual(max_regions=100, scene=False, label_maps=True, warm_start=False),
    masking=Masking(token_share=0.15, region_share=0.15, hide_sentences=0),
    photo_repeats=1,
    photo_dropout=0,
    stand_ins=0,
    hints=False,
    validations=10,
)
RECIPES = {"default": Recipe(), "paper": PAPER}


def load_recipe(
    name: str = "default", config: Path | None = None, overrides: Mapping[str, Any] | None = None
) -> Recipe:
    """A named recipe, changed by a YAML or JSON file and then by ``overrides``."""
    if name.lower() not in RECIPES:
        raise VlmtError(f"There is no recipe '{name}': choose {' or '.join(RECIPES)}.")
    settings = _merged(RECIPES[name.lower()].model_dump(), _read(config) if config else {})
    try:
        return Recipe.model_validate(_merged(settings, overrides or {}))
    except ValidationError as error:
        raise VlmtError(
            f"The training settings are wrong ({summarise(error)}): see docs/reference/training.md."
        ) from error


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if nested else value
    return merged


def _read(config: Path) -> dict[str, Any]:
    import yaml

    try:
        with config.open("rb") as file:
            settings = yaml.safe_load(file)
    except (yaml.YAMLError, RecursionError) as error:
        raise VlmtError(f"{config} is not valid YAML or JSON: {' '.join(str(error).split())}.") from error
    if not isinstance(settings, dict | None):
        raise VlmtError(f"{config} does not hold settings: write lines such as 'epochs: 3'.")
    return settings or {}
