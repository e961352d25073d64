"""The memory as TMX 1.4, which translators' tools exchange."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path
from typing import IO
from xml.sax.saxutils import escape, quoteattr

from pydantic import TypeAdapter, ValidationError

from vlmt.formats import MAX_ROW_CHARACTERS
from vlmt.formats.segment import trimmed
from vlmt.formats.text import InputFile
from vlmt.formats.xliff import declared_encoding
from vlmt.formats.xml_tokens import NOT_IN_XML, xml_tokens
from vlmt.memory.corrections import Correction, current_corrections, store_edit, text_checksum
from vlmt.memory.cutting import by_position
from vlmt.memory.scratch import Scratch
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_code, language_tag, memory_language
from vlmt_common.memory import Memory, MemoryEntry, entry_of
from vlmt_common.messages import FLAG_REASONS, chunked
from vlmt_common.text.markup import SLOT, SLOT_END, SlotKind
from vlmt_common.value import Value

_PREFIX = "x-vlmt-"
_UNITS_AT_ONCE = 1000
_OF_A_CORRECTION = ("segment", "file", "key", "context", "senses", "escaped", "whole", "digest", "photo_path")
_SENSES = TypeAdapter(dict[str, str])
_DATE = "%Y%m%dT%H%M%SZ"
_CODES = ("ph", "bpt", "ept", "it")


class ImportReport(Value):
    corrections: int = 0
    translations: int = 0  # a model's, from an export of vlmt's own
    skipped: int = 0  # units without a source and a translation, over the limit, or by another tool's machine


@dataclass
class _Unit:
    source_language: str
    author: str = ""
    date: str = ""
    properties: dict[str, str] = field(default_factory=dict)
    variants: list[tuple[str, str]] = field(default_factory=list)  # language and text


def export_tmx(memory: Memory, file: IO[bytes], language: str | None = None, corrections_only: bool = False) -> int:
    """Returns how many units. A model's are marked "MT!", by which other tools rank them below a person's."""
    file.write(
        f'<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n<header creationtool="vlmt" '
        f'creationtoolversion="{version("vlmt")}" segtype="sentence" o-tmf="vlmt" adminlang="en" '
        f'srclang={quoteattr(_only_source_language(memory))} datatype="plaintext"/>\n<body>\n'.encode()
    )
    count = 0
    for entry in map(entry_of, () if corrections_only else memory.rows("SELECT * FROM translations")):
        if not entry.is_provisional and (
            not language or memory_language(entry.target_language) == memory_language(language)
        ):
            made = {"key": entry.key, "model": entry.model, "score": repr(entry.score), "flags": " ".join(entry.flags)}
            made |= {"sentence": entry.sentence, "senses": entry.senses}
            file.write(_unit(entry, made | {"checksum": text_checksum(NOT_IN_XML.sub("", entry.text))}, "MT!"))
            count += 1
    for correction in current_corrections(memory, language):
        own = {name.replace("_", "-"): str(getattr(correction, name) or "") for name in _OF_A_CORRECTION}
        pair = _pair_checksum(correction.target_language, correction.source)
        file.write(_unit(correction, own | {"pair": pair}, "person", correction.time))
        count += 1
    file.write(b"</body>\n</tmx>\n")
    return count


def import_tmx(memory: Memory, path: Path, source_language: str | None = None) -> ImportReport:
    """Each person's unit becomes a correction, the newest last. A faulty file adds nothing."""
    counts, unusable = dict.fromkeys(ImportReport.model_fields, 0), 0
    with Scratch() as corrections, Scratch() as entries:
        for unit in _units(path, source_language):
            found = list(_pairs(unit))
            is_machines = unit.author == "MT!" and "key" not in unit.properties
            found, unusable = found * (not is_machines), unusable + (not found)
            counts["skipped"] += not found
            for each in found:
                counts["corrections" if isinstance(each, Correction) else "translations"] += 1
                (corrections if isinstance(each, Correction) else entries).append(each, unit.date)
        if unusable and unusable == counts["skipped"] and not counts["corrections"] + counts["translations"]:
            raise VlmtError(f"No unit of {path} has both a source and a translation: name the source with --from.")
        for some in chunked(entries, _UNITS_AT_ONCE):
            memory.remember(map(MemoryEntry._make, some))
        for some in chunked(corrections.by_key(), _UNITS_AT_ONCE):
            with memory.transaction():
                for whole in (Correction._make(each) for _, each in some):
                    sentences = [] if whole.segment or whole.senses else by_position(whole)
                    if not _is_older(memory, whole):
                        store_edit(
                            memory,
                            sentences if len({each.source for each in sentences}) == len(sentences) > 0 else [whole],
                        )
    memory.revise()
    return ImportReport(**counts)


def _is_older(memory: Memory, unit: Correction) -> bool:
    """Than a correction of the same source that the memory has already."""
    sql = "SELECT 1 FROM corrections WHERE source = ? AND target_language = ? AND state = 'active' AND time > ? + 1"
    return bool(
        unit.time
        and not unit.segment
        and memory.one(sql, unit.source, memory_language(unit.target_language), unit.time)
    )


def _only_source_language(memory: Memory) -> str:
    found = list(memory.rows("SELECT source_language FROM translations UNION SELECT source_language FROM corrections"))
    return found[0][0] if len(found) == 1 else "*all*"


def _unit(pair: MemoryEntry | Correction, properties: dict[str, str], creator: str, time: float = 0) -> bytes:
    def text(content: str) -> str:
        return escape(NOT_IN_XML.sub("", content), {"\r": "&#13;"})

    def code(slot: re.Match[str]) -> str:
        return f'<ph type="{_PREFIX}{SlotKind(slot[0][0]).name.lower()}" x="{slot[0][1:-1]}"/>'

    date = f' creationdate="{datetime.fromtimestamp(time, timezone.utc):{_DATE}}"' * bool(time)
    lines = [f'<tu srclang={quoteattr(pair.source_language)} creationid="{creator}"{date}>']
    named = {**properties, "photo": pair.photo}
    lines += (f'  <prop type="{_PREFIX}{name}">{text(value)}</prop>' for name, value in named.items() if value)
    for language, content in ((pair.source_language, pair.source), (pair.target_language, pair.text)):
        lines.append(f"  <tuv xml:lang={quoteattr(language)}><seg>{SLOT.sub(code, text(content))}</seg></tuv>")
    return "\n".join([*lines, "</tu>\n"]).encode()


def _units(path: Path, source_language: str | None) -> Iterator[_Unit]:
    """The text of a segment includes that of its inline elements, which hold the original's markup."""
    file = InputFile(path, str(path), declared_encoding=declared_encoding)
    declared, language, name, unit, parts = "", "", "", _Unit(""), list[str]()
    empty = 0, ""  # where the last inline code began, and what stands for it if it holds nothing
    for token in xml_tokens((block.encode() for block in file.blocks()), file.name):
        match token.kind, token.value:
            case "start", root if token.depth == 1 and root != "tmx":
                raise VlmtError(f"{path} is not TMX, for its root is <{root}>: export the memory as TMX.")
            case "start", "header":
                declared = token.attributes.get("srclang", "")
            case "start", "tu":
                given = source_language or token.attributes.get("srclang") or declared
                unit = _Unit("en" if given in ("", "*all*") else language_code(given))
                _note_author(unit, token.attributes)
            case "start", "tuv":
                language = token.attributes.get("xml:lang") or token.attributes.get("lang", "")
                if language and language_code(language) != unit.source_language:
                    _note_author(unit, token.attributes)
            case "start", code if code in _CODES:
                empty = len(parts), _stand_in(code, token.attributes)
            case "end", code if code in _CODES and len(parts) == empty[0]:
                parts.append(empty[1])
            case "start", "prop" | "seg":
                name, parts = token.attributes.get("type", ""), []
            case "text", text if token.depth > 3 and len(parts) <= MAX_ROW_CHARACTERS:
                parts.append(text)
            case "end", "prop" if name.startswith(_PREFIX):
                unit.properties[name.removeprefix(_PREFIX)] = "".join(parts)
            case "end", "seg" if language:
                unit.variants.append((language, trimmed("".join(parts))))
            case "end", "tu":
                yield unit


def _note_author(unit: _Unit, attributes: Mapping[str, str]) -> None:
    """Whoever changed a machine's unit is its author."""
    unit.author = attributes.get("changeid") or attributes.get("creationid") or unit.author
    unit.date = max(unit.date, attributes.get("changedate", ""), attributes.get("creationdate", ""))


def _stand_in(code: str, attributes: Mapping[str, str]) -> str:
    """One of our slots, or else the tag that an XLIFF file's segment shows."""
    kind, number = attributes.get("type", ""), attributes.get("x") or attributes.get("i") or attributes.get("id", "")
    own = SlotKind.__members__.get(kind.removeprefix(_PREFIX).upper()) if kind.startswith(_PREFIX) else None
    return f"{own.value}{number}{SLOT_END}" if own and number.isdigit() else f"<{code} id={quoteattr(number)}/>"


def _time(date: str) -> float:
    with suppress(ValueError):
        return datetime.strptime(date, _DATE).replace(tzinfo=timezone.utc).timestamp()
    return 0.0


def _pairs(unit: _Unit) -> Iterator[Correction | MemoryEntry]:
    variants = [(language, text) for language, text in unit.variants if 0 < len(text) <= MAX_ROW_CHARACTERS]
    source = next((text for language, text in variants if language_code(language) == unit.source_language), None)
    targets = [(language_tag(tag), text) for tag, text in variants if language_code(tag) != unit.source_language]
    own = unit.properties if len(targets) == 1 else {}
    photo = unit.properties.get("photo", "")
    for language, text in targets if source else ():
        languages = unit.source_language, language
        if "key" in own and own.get("checksum") == text_checksum(text):
            flags = tuple(flag for flag in FLAG_REASONS if flag in own.get("flags", "").split())
            score = _score(own.get("score", ""))
            yield MemoryEntry(
                own["key"],
                *languages,
                own.get("model", ""),
                source or "",
                photo,
                text,
                score,
                flags,
                None,
                own.get("sentence", ""),
                _senses(own),
            )
        else:
            # Tools keep a unit's properties when its source is edited, or another language takes the place of ours.
            pair = _pair_checksum(language, source or "")
            kept = own if own.get("pair") == pair else {}
            yield Correction(
                *languages,
                source or "",
                text,
                kept.get("segment") or kept.get("id", ""),
                kept.get("file", ""),
                kept.get("key", ""),
                context=kept.get("context", ""),
                senses=_senses(kept),
                escaped=bool(kept.get("escaped")),
                whole=bool(kept.get("whole")),
                digest=kept.get("digest", ""),
                photo=photo,
                photo_path=own.get("photo-path"),
                how="imported",
                time=_time(unit.date) * ("pair" not in own),
            )


def _senses(properties: Mapping[str, str]) -> str:
    with suppress(ValidationError):
        return json.dumps(_SENSES.validate_json(properties.get("senses", "")), sort_keys=True)
    return ""


def _pair_checksum(language: str, source: str) -> str:
    return text_checksum(f"{memory_language(language)} {NOT_IN_XML.sub('', source)}")


def _score(written: str) -> float:
    with suppress(ValueError):
        return score if math.isfinite(score := float(written)) else 0.0
    return 0.0
