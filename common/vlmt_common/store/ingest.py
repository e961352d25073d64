"""Giving photo files their ids: what has to be extracted, and committing what was."""

from collections.abc import Mapping, Sequence

from vlmt_common.errors import VlmtError
from vlmt_common.messages import Failure, IngestReport, PhotoFile
from vlmt_common.store.feature_store import Alias, FeatureStore
from vlmt_common.store.photo_files import read_photo, stat_photo
from vlmt_common.store.record import Extracted, only_records
from vlmt_common.store.space import Digest
from vlmt_common.value import Value


class IngestPlan(Value):
    """What a chunk of files needs."""

    unchanged: int
    failed: list[Failure]
    new: list[Alias]  # count as stored once committed
    moved: list[Alias]  # known bytes under a known id, with another location or time
    wanted: dict[Digest, str]  # the files to extract


def plan_ingest(store: FeatureStore, files: Sequence[PhotoFile], replace: bool, batch: str) -> IngestPlan:
    """Compare files with the store, reading only those that changed. ``batch`` is unique to this chunk of this run."""
    unchanged, failed, moved = 0, [], []
    new: dict[str, Alias] = {}
    wanted: dict[str, str] = {}
    for file in files:
        known = new.get(file.id) or store.alias(file.id)
        try:
            found = stat_photo(file.path)
            untouched = known is not None and known.describes(file.path, found)
            digest = known.digest if known and untouched else read_photo(file.path)[0]
        except VlmtError as error:
            failed.append(Failure(image=file.id, error=str(error)))
            continue
        alias = Alias(id=file.id, digest=digest, batch=batch)
        if not file.uploaded:
            alias = alias.model_copy(update={"path": file.path, "size": found.st_size, "mtime_ns": found.st_mtime_ns})
        if known and alias.conflicts_with(known, replace and file.id not in new):
            failed.append(_conflict(alias, known))
        elif file.id in new:
            unchanged += 1
        elif not (stored := store.has(digest)) or not known or known.digest != digest or known.batch == batch:
            new[file.id] = alias
            if not stored:
                wanted.setdefault(digest, file.path)
        else:
            unchanged += 1
            if not (untouched or file.uploaded):
                moved.append(alias.model_copy(update={"batch": known.batch}))
    return IngestPlan(unchanged=unchanged, failed=failed, new=list(new.values()), moved=moved, wanted=wanted)


def commit_ingest(
    store: FeatureStore, plan: IngestPlan, extracted: Mapping[str, Extracted], replace: bool
) -> IngestReport:
    failed, ready = list(plan.failed), []
    for alias in plan.new:
        if isinstance(outcome := extracted.get(alias.digest), str):
            failed.append(Failure(image=alias.id, error=outcome))
        else:
            ready.append(alias)
    refused = store.write(only_records(extracted), [*ready, *plan.moved], replace)  # another chunk took these ids
    conflicts = [_conflict(alias, store.alias(alias.id) or alias) for alias in ready if alias in refused]
    return IngestReport(stored=len(ready) - len(conflicts), skipped=plan.unchanged, failed=failed + conflicts)


def _conflict(alias: Alias, known: Alias) -> Failure:
    if alias.path is None:  # an upload, whose sender is not to learn this host's paths
        return Failure(
            image=alias.id, error="This id already names another photo: rename the file, or send replace=true."
        )
    other = "an earlier version of this file" if known.path == alias.path else known.path or "another photo"
    return Failure(image=alias.id, error=f"This id already names {other}: rename {alias.path}, or pass --replace.")
