"""The server's own models, and the thread that runs them."""

from __future__ import annotations

import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from vlmt import services
from vlmt.executors.batched import BATCH_COST, BatchedExecutor
from vlmt.executors.batcher import Batcher, BatchRequest
from vlmt.lexicon_options import check_formality, with_lexicon, with_phrasebook
from vlmt.server import limits
from vlmt.server.metrics import Metrics
from vlmt.server.registry import ModelRegistry
from vlmt_common.jobs.client import Jobs
from vlmt_common.messages import ModelRef, SearchOptions, TranslateWork
from vlmt_common.settings import Settings


class Engine:
    def __init__(self, settings: Settings, registry: ModelRegistry) -> None:
        self.settings, self.registry, self.metrics = settings, registry, Metrics()
        self.batcher = Batcher(BATCH_COST, limits.MAX_WAITING_COST, self.metrics.batch_items.observe)
        self.jobs = Jobs(settings)
        # A thread for every open request, so that the batcher sees them all, and can refuse what is too much.
        self.request_threads = ThreadPoolExecutor(limits.MAX_OPEN_REQUESTS, "request")
        self.metrics.waiting.set_function(lambda: self.batcher.waiting_cost)
        # Held here, since the translator's own cache keeps only the last few that were asked for.
        self._held: list[object] = []
        self.loading = self.batcher.submit(BatchRequest(self._load, registry.loaded, [0] * len(registry.loaded)))

    @property
    def ready(self) -> bool:
        return self.loading.done() and not self.loading.exception()

    def work(self, model: ModelRef, options: SearchOptions) -> TranslateWork:
        if services.uses_lexicon(model):
            options = with_lexicon(self.settings, model, options)
        options = with_phrasebook(self.settings, model, options)
        check_formality(model, options, self.registry.llm)
        given = {"model": model, "options": options, "precision": self.settings.precision, "llm": self.registry.llm}
        return TranslateWork.model_validate(given)

    def executor(self, refusable: bool = True, step: int | None = None) -> BatchedExecutor:
        return BatchedExecutor(self.jobs, self.batcher, refusable, step)

    def _load(self, models: Sequence[ModelRef]) -> list[None]:
        from PIL import Image

        blank = io.BytesIO()
        Image.new("RGB", (64, 64)).save(blank, "PNG")
        for model in models:
            if not self.registry.llm or self.registry.llm.scope == "flagged":
                self._held += [services.translator(self.settings, leg) for leg in model.legs]
            if model.features and model.features.detector:
                services.extract(self.settings, model.features, [blank.getvalue()])
        return [None] * len(models)
