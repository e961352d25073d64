"""Training, translating and scoring every row. Run again, it redoes only what is missing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from vlmt import services
from vlmt.evaluation.model_under_test import ModelUnderTest, OnProgress, locate, wrong_rows
from vlmt.evaluation.multi30k import Split, photo_paths, read_splits
from vlmt.evaluation.quality import Scorer
from vlmt.evaluation.reproduction import cache
from vlmt.evaluation.reproduction.results import Coverage, Results, Run
from vlmt.evaluation.reproduction.systems import CONTRASTS, SYSTEMS, TESTS, VLT, Recipe, System, recipe_for
from vlmt_common.errors import VlmtError
from vlmt_common.messages import (
    Located,
    ModelRef,
    PhotoRef,
    Row,
    SearchOptions,
    TrainProgress,
    TrainReport,
    TrainWork,
    TranslateWork,
)
from vlmt_common.settings import Settings
from vlmt_common.store.space import FeatureSpace
from vlmt_common.store.stores import Stores
from vlmt_common.value import fingerprint

_LICENCE = "Trained on Multi30k, which is for non-commercial research and education only."


@dataclass(frozen=True)
class Lines:
    """A split, with its photos in the store."""

    rows: list[Row]
    photos: list[Located | None]

    @property
    def digests(self) -> list[str | None]:
        return [photo.digest if photo else None for photo in self.photos]

    @property
    def references(self) -> list[str]:
        return [row.target or "" for row in self.rows]


def read_data(
    settings: Settings,
    folder: Path,
    images: Sequence[Path],
    base: ModelRef,
    space: FeatureSpace,
    on_progress: OnProgress,
) -> dict[str, Lines]:
    """A line's photo is a file of its name, else a stored id, else absent."""
    splits = {split.name: split for split in read_splits(folder, base.source_language, base.target_language)}
    if not {"train", "val"} <= splits.keys() or not TESTS.keys() & splits.keys():
        raise VlmtError(f"{folder} needs the splits train, val and {' or '.join(TESTS)}: download it again.")
    stores, paths = Stores(settings, space), photo_paths(folder, images) if space.detector else {}

    def lines(split: Split) -> Lines:
        refs = [
            PhotoRef(name=name, path=paths.get(name)) if name and (name in paths or stores.find(name)) else None
            for name in split.images or [""] * len(split.sources)
        ]
        triples = zip(split.sources, split.targets, refs, strict=True)
        rows = [Row(source=source, target=target, photo=photo) for source, target, photo in triples]
        return Lines(rows, locate(settings, space, rows, on_progress))

    data = {name: lines(splits[name]) for name in ("train", "val", *TESTS) if name in splits}
    if not any(data["train"].digests):
        raise VlmtError(f"No training line has a photo in {space.signature}: add --images, or choose another --store.")
    return data


@dataclass(frozen=True)
class Experiment:
    settings: Settings
    base: ModelRef
    space: FeatureSpace
    data: dict[str, Lines]
    shared: Recipe
    search: SearchOptions
    scorer: Scorer
    output: Path
    on_progress: OnProgress = lambda *_: None

    def run(self, seeds: int = 1) -> Results:
        for folder in ("cache", "translations"):
            (self.output / folder).mkdir(parents=True, exist_ok=True)
        # Regions fill batches, so a pass over the data takes each row another number of steps. One row sets it for all.
        first = int(str(self.shared["seed"]))
        pacer = self._train(VLT, first, None)
        runs: dict[str, list[Run]] = {system.key: [] for system in SYSTEMS}
        outputs: dict[System, dict[str, list[str]]] = {}
        for seed in range(first, first + seeds):
            for system in (each for each in SYSTEMS if each.method or seed == first):
                trained = None
                if system.method:
                    trained = pacer if (system, seed) == (VLT, first) else self._train(system, seed, pacer.steps)
                run, lines = self._test(system, seed, trained)
                runs[system.key].append(run)
                outputs.setdefault(system, lines)
        contrasts = {
            title: {
                name: self.scorer.compare(lines, outputs[other][name], self.data[name].references)["bleu_multi30k"]
                for name, lines in outputs[one].items()
            }
            for title, (one, other) in CONTRASTS.items()
        }
        return Results(
            backbone=self.base.name,
            pair=f"{self.base.source_language}-{self.base.target_language}",
            features=self.space.signature,
            recipe=self.shared,
            steps=pacer.steps,
            search=self.search,
            splits={
                name: Coverage(lines=len(split.rows), with_photo=sum(map(bool, split.digests)))
                for name, split in self.data.items()
            },
            runs=runs,
            contrasts=contrasts,
            notes=self.scorer.notes + pacer.warnings,
            errors=[photo.error for split in self.data.values() for photo in split.photos if photo and photo.error],
        )

    def _train(self, system: System, seed: int, steps: int | None) -> TrainReport:
        recipe, space = recipe_for(system, self.shared, seed, steps), self.space if system.photos else None
        parts = [self.data["train"], self.data["val"]]
        train, valid = (
            [(row, photo if space else None) for row, photo in zip(part.rows, part.photos, strict=True)]
            for part in parts
        )
        # Runs that differ get different names, so that one table never replaces another's models.
        data = [(row.source, row.target, photo and photo.digest) for row, photo in (*train, *valid)]
        mark = fingerprint([self.base.model_dump(mode="json"), recipe, space and space.signature, data])[:8]
        work = TrainWork(
            name=f"table1-{self.base.target_language}-{system.key}-seed{seed}-{mark}",
            base=self.base,
            recipe=recipe,
            features=space,
            replace=True,
            licence=_LICENCE,
        )

        def show(progress: TrainProgress) -> None:
            self.on_progress(f"Training {work.name}, loss {progress.loss:.2f}", progress.step, progress.steps)

        return services.train(self.settings, work, train, valid, show)

    def _test(self, system: System, seed: int, trained: TrainReport | None) -> tuple[Run, dict[str, list[str]]]:
        model = services.resolve_model(self.settings, trained.folder, None, None) if trained else self.base
        work = TranslateWork(model=model, options=self.search, precision=self.settings.precision)  # type: ignore[arg-type]
        file = cache.cache_file(self.output / "cache", work)
        known = cache.read_cache(file)
        stem = f"{system.key}-seed{seed}" if trained else system.key
        outputs, scores, wrong_scores = {}, {}, {}
        for name, split in self.data.items():
            if name not in TESTS:
                continue
            save = partial(cache.write_cache, file, known)
            tested = ModelUnderTest(self.settings, work, split.photos, self.on_progress, known, save)
            outputs[name] = self._translate(tested, split, range(len(split.rows)), f"{stem}.{name}")
            scores[name] = self.scorer.score(outputs[name], split.references)
            if system.photos and (wrong := wrong_rows(split.digests, seed)):
                lines = self._translate(tested, split, wrong, f"{stem}.{name}.wrong-photo")
                wrong_scores[name] = self.scorer.score(lines, split.references)
        steps, used = (trained.steps, seed) if trained else (0, None)
        return Run(model=model.name, seed=used, steps=steps, scores=scores, wrong_photo=wrong_scores), outputs

    def _translate(
        self, tested: ModelUnderTest, split: Lines, photo_rows: Sequence[int | None], name: str
    ) -> list[str]:
        lines = tested.translate([row.source for row in split.rows], photo_rows)
        path = self.output / "translations" / f"{name}.{self.base.target_language}"
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return lines
