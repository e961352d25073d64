"""Counting the memory's entries, forgetting them, and giving its corrections to training."""

import os
from collections.abc import Iterator
from pathlib import Path

from vlmt.formats.segment import trimmed
from vlmt.memory.corrections import current_corrections
from vlmt_common.languages import memory_language
from vlmt_common.memory import Memory
from vlmt_common.value import Value


class EntryCount(Value):
    source_language: str
    target_language: str
    model: str | None  # None for people's corrections
    texts: int


def count_entries(memory: Memory) -> list[EntryCount]:
    rows = memory.rows(
        "SELECT source_language, target_language, model, count(*) FROM translations WHERE error IS NULL"
        " GROUP BY 1, 2, 3 UNION ALL SELECT source_language, target_language, NULL, count(DISTINCT source)"
        " FROM corrections WHERE state = 'active' GROUP BY 1, 2 ORDER BY 1, 2, 3"
    )
    return [EntryCount(**dict(zip(EntryCount.model_fields, row, strict=True))) for row in rows]


def forget_entries(
    memory: Memory, corrections: bool, language: str | None = None, model: str | None = None, text: str | None = None
) -> int:
    """Corrections, or else models' translations, that meet every filter. ``text`` is a part of either side."""
    table = "corrections" if corrections else "translations"
    chosen = "(?2 IS NULL OR instr(source, ?2) OR instr(text, ?2))" + " AND model = ?3" * bool(model)
    values = [text and trimmed(text), *[model] * bool(model)]
    with memory.transaction():
        memory.revise()
        tags = [tag for (tag,) in memory.rows(f"SELECT DISTINCT target_language FROM {table}")]
        tags = [tag for tag in tags if not language or memory_language(tag) == memory_language(language)]
        sql = f"DELETE FROM {table} WHERE target_language = ?1 AND {chosen}"
        return sum(memory.execute(sql, tag, *values) for tag in tags)


def forget_upload(memory: Memory, folder: Path) -> None:
    """The models' translations that no other file has had. People's corrections stay."""
    others = "SELECT 1 FROM claims WHERE key = translations.key AND folder != ?1"
    own = "SELECT key FROM claims WHERE folder = ?1"
    with memory.transaction():
        memory.execute(
            f"DELETE FROM translations WHERE uploaded AND key IN ({own}) AND NOT EXISTS ({others})", str(folder)
        )
        for table in ("claims", "reviews"):
            memory.execute(f"DELETE FROM {table} WHERE folder = ?", str(folder))
        memory.execute("DELETE FROM digests WHERE instr(path, ?) = 1", f"{folder.parent}{os.sep}")


def correction_captions(memory: Memory, source_language: str, language: str) -> Iterator[dict[str, str]]:
    """A photo whose file has gone is given by its name, which may be a stored id."""
    for each in current_corrections(memory, language):
        if each.source_language == source_language:
            image = each.photo_path if each.photo_path and os.path.isfile(each.photo_path) else each.photo
            yield {"source": each.source, "target": each.text} | ({"image": image} if image else {})
