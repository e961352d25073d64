"""Where a model looked while it translated one sentence: the numbers behind the paper's Figure 4."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from pydantic import Field

from vlmt import services
from vlmt.executors.inline import InlineExecutor
from vlmt.regions import Region, describe_regions, stored_photo
from vlmt_common.errors import VlmtError
from vlmt_common.messages import Flag, ModelRef, PhotoRef, Row, TranslateWork
from vlmt_common.owl.labels import GROUPS
from vlmt_common.senses import Choice
from vlmt_common.settings import Settings
from vlmt_common.store.photo_files import read_photo
from vlmt_common.store.record import Record
from vlmt_common.store.stores import Stores
from vlmt_common.text.marks import MASK
from vlmt_common.value import Value

MAX_CHARACTERS = 500  # a picture of more pieces cannot be read
_HUMAN = ("person", "people", "body")
SCENE = "scene"
_SPECIAL = re.compile("</?s>|<pad>")


class Explanation(Value):
    """A piece that starts a word starts with a space. The source includes the lexicon's hints and special tokens."""

    text: str
    translation: str
    flags: tuple[Flag, ...]
    source: list[str]
    target: list[str]
    regions: list[Region]  # those that the model saw; the one labelled ``SCENE`` sums up the others
    weights: list[list[float]]  # [target, source + regions], the mean of all layers and heads; a row sums to 1
    region_share: float  # of all the attention, from 0 to 1
    choices: tuple[Choice, ...] = ()
    instruction: int = Field(default=0, exclude=True)  # how many of the source's pieces are the backbone's own


class AlignedWord(Value):
    text: str
    pieces: list[int]  # the places of those that stand for it


def aligned_words(text: str, pieces: Sequence[str], first: int = 0) -> list[AlignedWord]:
    """The words of ``text``, which the pieces from ``first`` on spell but for unknown letters and added hints."""
    words = [AlignedWord(text=word, pieces=[]) for word in text.split()]
    written = [(letter, word) for word in words for letter in word.text.lower()]
    spelled = [
        (letter, place)
        for place, piece in enumerate(pieces[first:], first)
        for letter in "".join(_SPECIAL.sub("", piece).replace("<unk>", "\0").lower().split())
    ]
    matcher = SequenceMatcher(None, [each[0] for each in spelled], [each[0] for each in written], autojunk=False)
    for _, start, end, low, high in matcher.get_opcodes() if words else ():
        for at in range(start, end):
            # What was added goes to the word before it, as a hint follows its word.
            _, word = written[low + (at - start) * (high - low) // (end - start) if high > low else max(low - 1, 0)]
            if (place := spelled[at][1]) not in word.pieces:
                word.pieces.append(place)
    return words


def explain(settings: Settings, work: TranslateWork, text: str, record: Record | None) -> Explanation:
    """``record`` is the photo's features in the model's space, as an executor's ``records`` gives them."""
    if not any(map(str.isalpha, text)):
        raise VlmtError("The text has no words to translate: give a sentence.")
    if len(text) > MAX_CHARACTERS:
        raise VlmtError(f"The text is over the limit of {MAX_CHARACTERS} characters to explain: give one sentence.")
    explaining = work.model_copy(update={"options": work.options.model_copy(update={"explain": True})})
    [made] = services.translate(settings, explaining, [Row(source=text)], [record])
    if made.score is None:
        raise VlmtError(f"The text could not be translated: {made.error}")
    found = attend(settings, work, text, record, made.text)
    return found.model_copy(update={"flags": made.flags, "choices": made.choices or ()})


def can_attend(text: str) -> bool:
    return len(text) <= MAX_CHARACTERS and any(map(str.isalpha, text))


def attend(settings: Settings, work: TranslateWork, text: str, record: Record | None, translation: str) -> Explanation:
    """Where the model looks when it reads ``text`` with its hints and regions, and has to write ``translation``."""
    translator = services.translator(settings, work.model)
    [rewriter] = services.rewriters_for(translator, work.options, [Row(source=text)], [record])
    attention = translator.attention(rewriter(text) if rewriter else text, record, translation)
    space = translator.model.space
    regions = describe_regions(attention.regions, space) if attention.regions and space else []
    if translator.model.config.salient:  # the colour of a person's clothes would be read as that of their skin
        regions = [
            replace(each, attribute=None) if GROUPS.get(each.label or "") in _HUMAN else each for each in regions
        ]
    if regions and translator.model.config.scene:
        regions[0] = replace(regions[0], label=SCENE, confidence=None)
    [hidden] = translator.tokeniser.source_pieces([translator.model.backbone.conventions.mask])
    return Explanation(
        text=text,
        translation=translation,
        flags=(),
        source=[f" {MASK}" if piece == hidden and MASK in text.lower() else piece for piece in attention.source],
        target=attention.target,
        regions=regions,
        weights=attention.weights.astype(float).round(5).tolist(),
        region_share=float(attention.weights[:, len(attention.source) :].sum(1).mean()),
        instruction=len(translator.model.backbone.conventions.prefix),
    )


def photo_record(settings: Settings, model: ModelRef, row: Row) -> Record | None:
    """A photo that cannot be used is refused, for the attention without it would mislead."""
    if row.photo and model.features is None:
        raise VlmtError(f"Model '{model.name}' ignores photos: choose one that was trained with them, or give none.")
    [record] = InlineExecutor(settings).records(model.features, [row])
    if isinstance(record, str):
        raise VlmtError(record)
    return record


def photo_bytes(settings: Settings, model: ModelRef, photo: PhotoRef) -> bytes | None:
    """The photo's file. Imported features have none, and an ingested file may have gone."""
    if photo.path:
        return read_photo(photo.path)[1]
    if model.features is None:
        return None
    alias = Stores(settings, model.features).find_anywhere(photo.name)
    return stored_photo(alias) if alias and alias.path and os.path.exists(alias.path) else None
