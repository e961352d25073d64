"""The senses of Multi30k's captions, as its German and French references bear them out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vlmt.evaluation import multi30k
from vlmt.executors.inline import InlineExecutor
from vlmt_common import owl
from vlmt_common.lexicon.entries import load_lexicon
from vlmt_common.lexicon.matches import Match
from vlmt_common.messages import PhotoRef, Row
from vlmt_common.settings import Settings
from vlmt_common.store.record import Record
from vlmt_translator.lexicon import hints
from vlmt_translator.lexicon.scene import Scene
from vlmt_translator.lexicon.senses import Chooser, Decision

LANGUAGES = ("de", "fr")


@dataclass(frozen=True)
class Caption:
    source: str
    references: dict[str, str]
    photo: str

    def borne_out(self, match: Match, language: str) -> list[bool] | None:
        """Which senses the reference has the translation of. None unless that is some of them, and not all."""
        if len(match.senses) < 2 or all(sense.is_person for sense, _ in match.senses):
            return None
        forms = (hints.form(sense.nouns[language], is_plural) for sense, is_plural in match.senses)
        taken = [hints.uses(self.references[language], each) for each in forms]
        return taken if any(taken) and not all(taken) else None


def captions(folder: Path, split: str) -> list[Caption]:
    """Those that have a photo."""
    paths = multi30k.photo_paths(folder, [])
    de, fr = (next(each for each in multi30k.read_splits(folder, "en", to) if each.name == split) for to in LANGUAGES)
    rows = zip(de.sources, de.targets, fr.targets, de.images, strict=True)
    return [Caption(en, {"de": de, "fr": fr}, paths[image]) for en, de, fr, image in rows if image in paths]


def scenes(settings: Settings, photos: Sequence[str]) -> list[Scene]:
    rows = [Row(source="", photo=PhotoRef(name=Path(path).name, path=path)) for path in photos]
    records = InlineExecutor(settings).records(owl.SPACE, rows)
    if failure := next((each for each in records if not isinstance(each, Record)), None):
        raise RuntimeError(failure)
    return [Scene(record) for record in records]


def unrelated(found: Sequence[Caption]) -> list[int]:
    """For each caption, another that shares no longer word with it."""
    words = [{word.strip(".,s") for word in each.source.lower().split() if len(word) > 3} for each in found]
    order = np.random.default_rng(0).permutation(len(found))
    return [next(int(other) for other in np.roll(order, -n) if not words[other] & words[n]) for n in range(len(found))]


def decisions(caption: Caption, scene: Scene | None, language: str) -> Iterator[Decision]:
    """For the words whose senses differ in this language."""
    chooser = Chooser(load_lexicon(), language, caption.source, scene, {}, False)
    return (each for each in chooser.decisions(caption.source) if each.odds)


def rows(settings: Settings, folder: Path) -> Iterator[tuple[str, str]]:
    found = captions(folder, "val")
    return measured(found, scenes(settings, [each.photo for each in found]))


def measured(found: Sequence[Caption], seen: Sequence[Scene]) -> Iterator[tuple[str, str]]:
    hinted, by_photo, flagged = [], [], []
    for language in LANGUAGES:
        for caption, scene, other in zip(found, seen, unrelated(found), strict=True):
            own = list(decisions(caption, scene, language))
            flagged.append(any(each.is_open for each in own))
            for each in own:
                if taken := caption.borne_out(each.mention, language):
                    pairs = zip(each.mention.senses, taken, strict=True)
                    hinted.append(each.sense and any(sense is each.sense and right for (sense, _), right in pairs))
            by_photo += [each.by == "photo" for each in decisions(caption, seen[other], language)]
    given = [each for each in hinted if each is not None]
    yield "Ambiguous nouns of Multi30k's captions that get a hint", share(len(given), len(hinted))
    yield "Hints that force a sense which the reference lacks", share(given.count(False), len(given))
    yield "Captions that are flagged `open_sense`", share(sum(flagged), len(flagged))
    yield "Senses that an unrelated photo decides", share(sum(by_photo), len(by_photo))


def share(count: int, total: int) -> str:
    return f"{count / total:.0%} ({count} of {total})"
