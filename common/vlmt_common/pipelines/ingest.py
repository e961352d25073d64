"""Photo files into the store, each under its id."""

from collections.abc import Iterable, Iterator, Mapping

from vlmt_common.messages import PHOTOS_PER_CHUNK, Failure, IngestReport, IngestWork, PhotoFile, TrainReport
from vlmt_common.pipelines.base import Chunk, Pipeline
from vlmt_common.store.ingest import IngestPlan, commit_ingest, plan_ingest
from vlmt_common.store.record import Extracted
from vlmt_common.store.space import FeatureSpace

Files = Chunk[PhotoFile, IngestReport]


class IngestPipeline(Pipeline[IngestWork, PhotoFile, IngestReport]):
    kind, unit, chunk_size = "ingest", "photos", PHOTOS_PER_CHUNK
    work_type, item_type, result_type = IngestWork, PhotoFile, IngestReport
    plan_types = {"extract": IngestPlan}

    @property
    def features(self) -> FeatureSpace:
        return self.work.features

    def must_wait(self, chunk: Files, in_flight: Iterable[Files]) -> bool:
        """Of two files with one id, the earlier must win, as it would in one process."""
        ids = {file.id for file in chunk.items}
        return any(file.id in ids for other in in_flight for file in other.items)

    def prepare(self, chunk: Files) -> Files:
        files, earlier = chunk.items, 0
        if chunk.result:
            failed = {failure.image for failure in chunk.result.failed}
            files, earlier = [file for file in files if file.id in failed], chunk.result.stored
        # A repeat of the same attempt counts the ids that it wrote as stored; a retry of failed files does not.
        batch = f"{chunk.job}.{chunk.number}.{earlier}"
        plan = plan_ingest(self.stores.own, files, self.work.replace, batch)
        chunk = chunk.waiting_for("extract", plan)
        return chunk if plan.wanted else self.commit_records(chunk, {})

    def commit_records(self, chunk: Files, extracted: Mapping[str, Extracted]) -> Files:
        report = commit_ingest(self.stores.own, chunk.plan, extracted, self.work.replace)
        both = IngestReport.total([report, chunk.result or IngestReport()])
        skipped = len(chunk.items) - both.stored - len(report.failed)
        return chunk.completed(both.model_copy(update={"skipped": skipped, "failed": report.failed}))

    def failures(self, chunk: Files, start: int) -> Iterator[Failure]:
        return iter(chunk.result.failed if chunk.result else ())

    def result(self, chunks: Iterable[Files], report: TrainReport | None, state: str) -> IngestReport:
        return IngestReport.total(chunk.result for chunk in chunks if chunk.result)
