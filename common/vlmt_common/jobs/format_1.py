"""A ledger of format 1, as today's values. It is converted as it is read, and goes on being written in today's form."""

from typing import Any


def upgraded_work(work: dict[str, Any]) -> dict[str, Any]:
    """An ingest into two stores goes on into the first. A model extracts what it lacks from the ids' files.

    A localize job goes on with whole texts, under the keys that it has.
    """
    for each in (work, *(target["work"] for target in work.get("targets", ()))):
        each.get("options", {}).pop("html", None)
    targets = {"targets": [each | {"by_sentence": False} for each in work["targets"]]} if "targets" in work else {}
    return {key: value for key, value in work.items() if key != "second_features"} | targets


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
