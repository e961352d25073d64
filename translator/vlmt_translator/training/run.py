"""One training run, from rows to a model folder. Running it again resumes it, or finds it done."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import nullcontext
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from safetensors.torch import load_file

from vlmt_common.compute.gpus import usable_device
from vlmt_common.errors import VlmtError
from vlmt_common.files import atomic_folder
from vlmt_common.languages import language_code
from vlmt_common.messages import TrainProgress, TrainReport, TrainWork
from vlmt_common.settings import Settings
from vlmt_common.siglip import is_siglip
from vlmt_common.siglip.records import embedding_of
from vlmt_common.store.stores import Stores, same_space
from vlmt_common.value import fingerprint
from vlmt_translator.lexicon.hints import LANGUAGES as HINT_LANGUAGES
from vlmt_translator.lexicon.hints import has_hints
from vlmt_translator.lexicon.rewriting import HintWriter
from vlmt_translator.modeling.visual import choose_regions
from vlmt_translator.modeling.vltransformer import VLTransformer
from vlmt_translator.models import folder as folders
from vlmt_translator.models.catalog import STARTERS
from vlmt_translator.models.weights import load_weights, merge_adapter, save_weights
from vlmt_translator.training import warm_start
from vlmt_translator.training.adapter import adapter_weights, add_adapter
from vlmt_translator.training.checkpoint import Checkpoint
from vlmt_translator.training.corpus import Corpus, Item, Rows, data_fingerprint
from vlmt_translator.training.distributed import ProcessGroup, process_group
from vlmt_translator.training.hinting import Hinter
from vlmt_translator.training.recipe import Recipe
from vlmt_translator.training.stand_ins import noisy, stand_ins
from vlmt_translator.training.trainer import Trainer, training_precision

_FEWEST_HINTS = 3000
_ROWS_A_STEP = 20

log = logging.getLogger("vlmt")

OnProgress = Callable[[TrainProgress], None]


def train(settings: Settings, work: TrainWork, rows: Rows, valid: Rows, on_progress: OnProgress) -> TrainReport:
    settings.checkpoints.mkdir(parents=True, exist_ok=True)
    with (
        process_group(usable_device(settings.device, torch)) as group,
        FileLock(settings.checkpoints / f"{work.name}.lock") if group.is_main else nullcontext(),
        torch.random.fork_rng(devices=[]),
    ):
        run = _Run(settings, work, rows, valid, group)
        return group.broadcast(run.done_before() if group.is_main else None) or run.train(on_progress)


class _Run:
    def __init__(self, settings: Settings, work: TrainWork, rows: Rows, valid: Rows, group: ProcessGroup) -> None:
        self.settings, self.work, self.rows, self.valid, self.group = settings, work, rows, valid, group
        self.folder = settings.models / work.name
        self.recipe = Recipe.model_validate(work.recipe)
        self.base = folders.read_description(Path(work.base.folder)) if work.base.folder else None
        self.space = work.features  # the model's own, where the stores may be others of that space
        if self.base and self.base.features:
            if work.features in same_space(self.base.features):
                self.space = self.base.features
            self.recipe = self.recipe.model_copy(update={"visual": self.base.recipe.visual})
        elif is_siglip(work.features):  # its first region is the scene already
            self.recipe = self.recipe.model_copy(
                update={"visual": self.recipe.visual.model_copy(update={"scene": False})}
            )
        # An adapter goes on being trained. Over other changes to the backbone, the whole result has to be kept.
        self.continues_adapter = bool(self.base and folders.ADAPTER in self.base.weights and self.recipe.lora)
        if self.base and self.continues_adapter:
            self.recipe = self.recipe.model_copy(update={"lora": self.base.recipe.lora})
        self.data = data_fingerprint(rows, valid)
        start = work.base.model_dump(exclude={"name", "folder", "features"})
        # A setting that has no effect is left out, so that a run begun before it existed finds its checkpoint.
        idle = set() if is_siglip(work.features) or self.recipe.hints else {"stand_ins", "hints"}
        decisive = self.recipe.model_dump(exclude={"checkpoint_seconds", *idle})
        self.fingerprint = fingerprint(
            [start, decisive, self.data, work.features and work.features.signature, work.licence]
        )
        self.checkpoint = settings.checkpoints / f"{work.name}-{self.fingerprint[:16]}.pt"

    def done_before(self) -> TrainReport | None:
        if not (self.folder / folders.DESCRIPTION).exists():
            self._check_name_is_free()
            return None
        try:
            description = folders.read_description(self.folder)
            if description.run_fingerprint == self.fingerprint:
                for name in description.weights:
                    folders.checked_weights(self.folder, description, name)
                return description.report.model_copy(update={"folder": str(self.folder)})
        except VlmtError:
            if not self.work.replace:
                raise
        if not self.work.replace:
            raise VlmtError(f"There is already a model '{self.work.name}': choose another --name, or pass --replace.")
        return None

    def _check_name_is_free(self) -> None:
        remedy = "choose another --name, or pass --replace"
        if self.work.replace:
            return
        if (STARTERS / self.work.name).is_dir():
            raise VlmtError(f"'{self.work.name}' is a model that comes with vlmt, and yours would hide it: {remedy}.")
        if self.folder.is_file() or any(self.folder.glob("*")):
            raise VlmtError(f"{self.folder} holds files that the model would delete: {remedy}.")

    def train(self, on_progress: OnProgress) -> TrainReport:
        recipe, group, began = self.recipe, self.group, time.monotonic()
        model = self._starting_model()
        stores = Stores(self.settings, self.work.features) if self.work.features else None
        corpus, valid = Corpus(model, stores, self.rows, "training"), Corpus(model, stores, self.valid, "validation")
        for part, what in ((corpus, "training"), (valid, "validation")):
            if not part.items:
                raise VlmtError(f"No {what} row has both a source and a target. {' '.join(part.warnings)}".strip())
        with_photo = sum(item.digest is not None for item in corpus.items)
        if corpus.missing and not with_photo:
            raise VlmtError(f"None of the training photos can be used. {corpus.missing[0].error}")
        if (most := max(item.regions for item in corpus.items)) > recipe.visual.max_regions + recipe.visual.scene:
            log.warning(
                "These features have no boxes to choose regions by, so visual.max_regions does not apply and the model "
                "sees up to %d a photo, which is slow and may make it loop: import fewer, with --regions.",
                most,
            )
        self._add_stand_ins(model, corpus)
        self._add_hints(model, corpus, valid)
        visible = self._learn_words(model, corpus)

        steps = self._count_steps(corpus, visible)
        asked = self.work.precision if self.work.precision != "auto" else self.settings.precision
        precision = training_precision(
            asked, group.device, recipe.lora is not None, model.network.architecture.fits_float16
        )
        trainer = Trainer(model, recipe, steps, precision, group)
        state = group.broadcast(Checkpoint.load(self.checkpoint) if group.is_main else Checkpoint())
        if state.step:
            trainer.restore(state.trainer)
        began -= state.seconds
        validations = {round(steps * part / recipe.validations) for part in range(1, recipe.validations + 1)}

        saved, valid_batches = time.monotonic(), group.shard(valid.in_order(recipe.batch_tokens))
        for items in islice(self._batches(corpus, visible), state.step, steps):
            state.step += 1
            loss, valid_loss = trainer.step(state.step, corpus.examples(items)), None
            if state.step in validations:
                valid_loss = trainer.validate(map(valid.examples, valid_batches))
                if valid_loss < state.best_loss:
                    state.best_step, state.best_loss, state.best_weights = state.step, valid_loss, trainer.weights()
            progress = TrainProgress(step=state.step, steps=steps, loss=loss, valid_loss=valid_loss)
            state.log.append(progress.model_dump_json(exclude_none=True, exclude={"steps"}))
            if group.is_main and time.monotonic() - saved >= recipe.checkpoint_seconds:
                state.trainer, state.seconds = trainer.state(), time.monotonic() - began
                state.save(self.checkpoint)
                state.trainer, saved = {}, time.monotonic()
            on_progress(progress)

        if not state.best_weights:
            raise VlmtError("The validation loss is not a number: lower learning_rate, or use --precision float32.")
        trainer.set_weights(state.best_weights)
        report = TrainReport(
            name=self.work.name,
            folder=str(self.folder),
            steps=steps,
            best_step=state.best_step,
            valid_loss=state.best_loss,
            seconds=round(time.monotonic() - began, 1),
            rows=len(corpus.items),
            rows_with_photo=with_photo,
            missing_photos=corpus.missing + valid.missing,
            warnings=corpus.warnings + valid.warnings,
        )
        if group.is_main:
            self._publish(model, report, state.log)
        return group.broadcast(report)

    def _starting_model(self) -> VLTransformer:
        start = load_weights(self.work.base, merge=not self.continues_adapter)
        torch.manual_seed(self.recipe.seed)
        model = VLTransformer(start.backbone, self.space, self.recipe.visual, self.recipe.lowercase)
        if start.space and model.space:
            if start.space.signature != model.space.signature:
                raise VlmtError(
                    f"Model '{self.work.base.name}' reads {start.space.signature} features, "
                    f"not {model.space.signature}: leave out --store and --detector, or start from the backbone."
                )
            model.visual = start.visual
        if self.recipe.lora:
            adapter = None
            if self.base and self.continues_adapter:
                path = folders.checked_weights(Path(self.work.base.folder or ""), self.base, folders.ADAPTER)
                adapter = load_file(path) if path else None
            add_adapter(model.network, self.recipe.lora, adapter)
        return model

    def _add_stand_ins(self, model: VLTransformer, corpus: Corpus) -> None:
        if not (model.space and is_siglip(model.space)):
            return
        real = (corpus.regions(item.digest) for item in corpus.items[: warm_start.MAX_PHOTOS])
        photos, records = [embedding_of(record) for record in real if record], {}
        if self.group.is_main:
            sources = [item.text for item in corpus.items if not item.digest and not has_hints(item.text)]
            made = stand_ins(sources, self.recipe.stand_ins, photos, model.space, self.settings.cache)
            records = {source: choose_regions(each, model.config, model.space) for source, each in made.items()}
        corpus.add_stand_ins(self.group.broadcast(records))

    def _add_hints(self, model: VLTransformer, corpus: Corpus, valid: Corpus) -> None:
        """A model that has met only a few hints would copy them into its translations."""
        source, target = map(language_code, (self.work.base.source_language, self.work.base.target_language))
        possible = source == "en" and target in HINT_LANGUAGES
        wanted, inherited = self.recipe.hints, bool(self.base and self.base.recipe.hints)
        if wanted and not possible:
            raise VlmtError(f"The lexicon has no hints for {source}-{target}: leave 'hints' out of the settings.")
        if possible and (wanted or (wanted is None and (inherited or is_siglip(self.work.features)))):
            hinter = Hinter(HintWriter(model.backbone.tokeniser, target))
            rows = corpus.items[: self.recipe.max_steps and self.recipe.max_steps * _ROWS_A_STEP]
            hinter.prepare([(item.text, item.target) for item in rows])
            if wanted or inherited or sum(hinter.count(item.text, item.target) for item in rows) >= _FEWEST_HINTS:
                corpus.hinter = valid.hinter = hinter
        self.recipe = self.recipe.model_copy(update={"hints": corpus.hinter is not None})
        if self.base and self.base.recipe.own_hints and corpus.hinter:
            self.recipe = self.recipe.model_copy(update={"own_hints": True})

    def _learn_words(self, model: VLTransformer, corpus: Corpus) -> Collection[str]:
        """Find the words that these photos can tell, and start a new visual embedding from them."""
        items = [item for item in corpus.items if item.regions]
        if not (items and model.space and (self.recipe.visual.warm_start or self.recipe.masking.hide_sentences)):
            return ()
        items = items[:: -(-len(items) // warm_start.MAX_PHOTOS)]
        random = np.random.default_rng(self.recipe.seed)
        photos = (noisy(item.stand_in, random) if item.stand_in else corpus.photo(item) for item in items)
        firsts = [photo.take(np.array([0])) for photo in photos if photo]
        regression = self.group.broadcast(warm_start.regress([item.text for item in items], firsts))
        if self.recipe.visual.warm_start and not (self.base and self.base.features):
            warm_start.warm_start(model, regression)
        # A sentence's own embedding tells all its words, which says nothing of what a photo could.
        predicted = () if any(item.stand_in for item in items) else regression.words
        return warm_start.visible_words(predicted, model.space)

    def _count_steps(self, corpus: Corpus, visible: Collection[str]) -> int:
        steps = 0
        for number in range(self.recipe.epochs):
            steps += len(corpus.epoch(number, self.recipe, visible))
            if self.recipe.max_steps and steps >= self.recipe.max_steps:
                return self.recipe.max_steps
        return steps

    def _batches(self, corpus: Corpus, visible: Collection[str]) -> Iterator[list[Item]]:
        for number in count():
            yield from corpus.epoch(number, self.recipe, visible)

    def _publish(self, model: VLTransformer, report: TrainReport, log: list[str]) -> None:
        base, features = self.work.base, self.space
        adapter = adapter_weights(model.network) if self.recipe.lora else None
        if adapter and self.recipe.lora and self.base and not self.continues_adapter:
            model.network = load_weights(base).network  # the frozen weights at their full precision
            merge_adapter(model.network, {name: each.cpu() for name, each in adapter.items()}, self.recipe.lora)
            adapter = None
        with atomic_folder(self.folder) as folder:
            description = folders.Description(
                **base.model_dump(include={"backbone", "revision", "runtime", "source_language", "target_language"}),
                features=features,
                signature=features.signature if features else None,
                recipe=self.recipe,
                data_fingerprint=self.data,
                run_fingerprint=self.fingerprint,
                licence=self.work.licence or base.notice,
                weights=save_weights(folder, model, adapter),
                report=report.model_copy(update={"folder": "."}),
            )
            (folder / folders.DESCRIPTION).write_text(description.model_dump_json(indent=1) + "\n", encoding="utf-8")
            (folder / folders.LOG).write_text("".join(f"{line}\n" for line in log), encoding="utf-8")
        self.checkpoint.unlink(missing_ok=True)
