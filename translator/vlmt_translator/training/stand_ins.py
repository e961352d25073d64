"""A sentence's SigLIP embedding in place of its photo, so that text alone trains a model that sees.

Sentences and photos lie in two clouds of the same shape, so a sentence is moved from the centre of its own to that of
the photos. A photo holds much that its caption leaves out, for which noise stands.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from vlmt_common import owl, siglip
from vlmt_common.messages import chunked
from vlmt_common.owl.labels import COLOURS as OWL_COLOURS
from vlmt_common.owl.labels import FITS, GROUPS
from vlmt_common.owl.records import WHOLE_PHOTO, class_table, colour_directions, whole_photo
from vlmt_common.siglip.labels import CLASSES, COLOURS
from vlmt_common.siglip.records import PHOTO_CENTRE, label_vectors, labelled
from vlmt_common.siglip.vectors import Vectors, normalised
from vlmt_common.store.feature_store import FeatureStore
from vlmt_common.store.record import Record
from vlmt_common.store.space import MAX_REGIONS, FeatureSpace
from vlmt_translator.lexicon.text_tower import embed_texts
from vlmt_translator.training.masking import WORD

_RADIUS = 0.65  # of the cloud of photos
_LIKENESS = 0.45  # the cosine of a photo and its caption, once each kind is centred
_FEWEST = 50  # photos or sentences that give a centre of their own
_OTHER_THINGS = 3  # unrelated regions, since a photo shows more than its caption names
# A real region's label is seldom the caption's colour, which its feature holds twice as often.
_CLASS_RIGHT, _ATTRIBUTE_RIGHT, _COLOUR_SHARE = 0.8, 0.35, 0.8
_PHRASE = re.compile(r"[a-z]+(?:-[a-z]+)*")


def stand_ins(
    sources: Sequence[str], most: int, photos: Sequence[Vectors], space: FeatureSpace, cache: Path
) -> dict[str, Record]:
    """Records for up to ``most`` of the sentences. ``photos`` are the embeddings of the real ones in the same run."""
    chosen = sorted(set(sources), key=_priority)[:most]
    if not chosen:
        return {}
    vectors = _embedded(chosen, cache)
    labels = np.stack([label_vectors()[label] for label in CLASSES])
    own_centre = (vectors if len(vectors) >= _FEWEST else labels).mean(0)
    centre = np.mean(photos, 0) if len(photos) >= _FEWEST else label_vectors()[PHOTO_CENTRE]
    records = {}
    for source, direction in zip(chosen, normalised(vectors - own_centre), strict=True):
        likeliest = normalised(centre + _RADIUS * direction)
        if space == siglip.SPACE:
            record = labelled(likeliest, named=_words(source))
            directions = np.tile(direction, (len(record), 1))
        else:
            record, others = _with_regions(whole_photo(likeliest), source, own_centre)
            # A whole photo's colour is seldom that of the thing which its caption names.
            background = colour_directions()[OWL_COLOURS[int(_digest(source)[-4:], 16) % len(OWL_COLOURS)]]
            directions = np.vstack([normalised(direction + _COLOUR_SHARE / 2 * background), others])
        records[source] = replace(record, features=(centre + _RADIUS * _LIKENESS * directions).astype(np.float16))
    return records


def noisy(record: Record, random: Generator) -> Record:
    """The regions of one photo share its background, and so their noise."""
    noise = normalised(random.standard_normal(siglip.WIDTH)) * _RADIUS * (1 - _LIKENESS**2) ** 0.5
    return replace(record, features=(record.features + noise).astype(np.float16))


def _with_regions(whole: Record, source: str, centre: Vectors) -> tuple[Record, Vectors]:
    """A region for each class that the sentence names, and smaller unrelated ones, with their features' directions."""
    random, named = np.random.default_rng(int(_digest(source)[:8], 16)), _named(source)
    things = [*named, *random.choice(owl.CLASSES, _OTHER_THINGS)][: MAX_REGIONS - 1]
    worn = next((look for thing, look in named.items() if GROUPS[thing] == "clothing" and look in OWL_COLOURS), None)
    classes, attributes, directions = [], [], []
    for thing in things:
        group = GROUPS[thing]
        look = worn if group == "person" and thing in named else named.get(thing)
        kin = [each for each in owl.CLASSES if GROUPS[each] == group]
        fitting = [each for each in owl.ATTRIBUTES if (group, each) in FITS]
        classes.append(_ids(owl.CLASSES)[thing if random.random() < _CLASS_RIGHT else random.choice(kin)])
        is_told = look in fitting and random.random() < _ATTRIBUTE_RIGHT
        attributes.append(_ids(owl.ATTRIBUTES)[look if look and is_told else random.choice(fitting)])
        colour = colour_directions()[look if look in OWL_COLOURS else random.choice(OWL_COLOURS)]
        own = normalised(class_table()[0][_ids(owl.CLASSES)[thing]] - centre)
        directions.append(own + colour * (_COLOUR_SHARE if look in OWL_COLOURS else _COLOUR_SHARE / 2))
    sides = random.uniform(0.1, 0.6, (len(things), 2)) + 0.3 * (np.arange(len(things)) < len(named))[:, None]
    corners, sure = random.uniform(0, 1 - sides), np.ones(1 + len(things), np.float32)
    record = Record(
        *(0, 0, np.zeros((len(sure), siglip.WIDTH), np.float16)),
        *(np.append(np.asarray(whole.classes), classes).astype(np.int32), sure),
        *(np.append(np.asarray(whole.attributes), attributes).astype(np.int32), sure),
        np.vstack([WHOLE_PHOTO, np.hstack([corners, corners + sides])]).astype(np.float32),
    )
    return record, normalised(np.stack(directions))


def _named(source: str) -> dict[str, str | None]:
    """The classes that the sentence names, each with the attribute that stands before it."""
    words, named = _PHRASE.findall(source.lower().replace("gray", "grey")), dict[str, str | None]()
    for end in range(1, len(words) + 1):
        for start in (max(end - 2, 0), end - 1):
            phrase = " ".join(words[start:end])
            if label := next((each for each in (phrase, phrase.removesuffix("s")) if each in GROUPS), None):
                before = reversed(words[max(start - 2, 0) : start])
                named.setdefault(label, next((each for each in before if each in _ids(owl.ATTRIBUTES)), None))
                break
    return named


@lru_cache
def _ids(labels: tuple[str, ...]) -> dict[str, int]:
    return {label: number for number, label in enumerate(labels)}


def _words(source: str) -> set[str]:
    words = set(WORD.findall(source))
    return words | {word.removesuffix("s") for word in words} | set(source.lower().split()[:1])


def _priority(source: str) -> tuple[int, str]:
    """Sentences about what photos show come first. The rest is by chance, but the same in every language."""
    words = _words(source)
    return -min(len(words & {*CLASSES, *COLOURS}) + bool(words & set(COLOURS)), 2), _digest(source)


def _digest(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()


def _embedded(sources: Sequence[str], cache: Path) -> Vectors:
    """Each sentence is embedded once, whichever run asks for it."""
    folder = cache / f"sentences-{siglip.SPACE.signature}"
    folder.mkdir(parents=True, exist_ok=True)
    store = FeatureStore(folder, create=siglip.SPACE)
    for chunk in chunked(sources, 64):
        missing = [source for source in chunk if not store.has(_digest(source))]
        pairs = zip(missing, embed_texts(missing) if missing else (), strict=True)
        store.write({_digest(source): Record(0, 0, vector[None].astype(np.float16)) for source, vector in pairs})
    return np.stack([store.get(_digest(source)).features[0] for source in sources]).astype(np.float32)
