"""A ledger of format 1, as today's values. It is converted as it is read, and goes on being written in today's form."""

from typing import Any


def upgraded_work(work: dict[str, Any]) -> dict[str, Any]:
    """An ingest into two stores goes on into the first. A model extracts what it lacks from the ids' files."""
    return {key: value for key, value in work.items() if key != "second_features"}


def upgraded(stored: Any) -> Any:
    """The job's progress, or a chunk's plan or result."""
    if isinstance(stored, list):
        return list(map(upgraded, stored))
    if not isinstance(stored, dict):
        return stored
    if stored.pop("fallback", None):
        return {"error": "The photo's file has gone, and it is stored only for another detector: ingest it again."}
    stored.pop("backfilled", None)
    stored.pop("warnings", None)
    if "backfill" in stored:
        stored["unchanged"] += len(stored.pop("backfill"))
        stored["wanted"] = {digest: path for digest, path in stored["wanted"].items() if not digest.endswith("+")}
    return {**stored, "photos": upgraded(stored["photos"])} if "photos" in stored else stored
