"""The corrections of a memory of format 1, which are of whole texts, as corrections of sentences.

Sentences that the person changed serve everywhere, and the others stay with their own text.
"""

from __future__ import annotations

from vlmt.memory.corrections import OWN_SEGMENT, Correction
from vlmt.memory.cutting import by_position
from vlmt_common.memory import Memory
from vlmt_common.text.cut import Cut


def cut_old_corrections(memory: Memory) -> None:
    """A sentence that the person left as the model wrote it stays too, but only in its own text."""
    if not memory.one("SELECT 1 FROM corrections WHERE state = 'uncut'"):
        return
    with memory.transaction():
        made: dict[tuple[str, str], set[str]] = {}
        sql = "SELECT source, text, target_language FROM translations WHERE source IN (SELECT source FROM corrections)"
        for source, text, language in memory.rows(sql):
            made.setdefault((source, language[:2]), set()).update(Cut(text).as_written())
        old = list(
            map(Correction._make, memory.rows("SELECT * FROM corrections WHERE state = 'uncut' ORDER BY number"))
        )
        memory.execute("DELETE FROM corrections WHERE state = 'uncut'")
        for whole in (each._replace(state="active", number=None) for each in old):
            sentences, models = by_position(whole), made.get((whole.source, whole.target_language[:2]), set())
            if not {each.text for each in sentences} <= models:  # or else it was approved as it stood
                sentences = [each._replace(context=OWN_SEGMENT) if each.text in models else each for each in sentences]
            is_exact = sentences and len({each.source for each in sentences}) == len(sentences)
            memory.insert("corrections", sentences if is_exact else [whole])
