"""The memory as TMX 1.4, which translators' tools exchange."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import IO
from xml.sax.saxutils import escape, quoteattr

from vlmt.formats import MAX_ROW_CHARACTERS
from vlmt.formats.segment import trimmed
from vlmt.formats.text import InputFile
from vlmt.formats.xliff import declared_encoding
from vlmt.formats.xml_tokens import NOT_IN_XML, xml_tokens
from vlmt.memory.corrections import Correction, all_corrections, memory_language, store_corrections, text_checksum
from vlmt.memory.scratch import Scratch
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_code, language_tag
from vlmt_common.memory import Memory, MemoryEntry, entry_of
from vlmt_common.messages import FLAG_REASONS, chunked
from vlmt_common.value import Value, fingerprint

_PREFIX = "x-vlmt-"
_UNITS_AT_ONCE = 1000


class ImportReport(Value):
    corrections: int = 0
    translations: int = 0  # a model's, from an export of vlmt's own
    skipped: int = 0  # units without a source and a translation, or over the limit


@dataclass
class _Unit:
    source_language: str
    properties: dict[str, str] = field(default_factory=dict)
    variants: list[tuple[str, str]] = field(default_factory=list)  # language and text


def export_tmx(memory: Memory, file: IO[bytes], language: str | None = None, corrections_only: bool = False) -> int:
    """Returns how many units. A model's are marked "MT!", by which other tools rank them below a person's."""
    file.write(
        f'<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n<header creationtool="vlmt" '
        f'creationtoolversion="{version("vlmt")}" segtype="block" o-tmf="vlmt" adminlang="en" '
        f'srclang={quoteattr(_only_source_language(memory))} datatype="plaintext"/>\n<body>\n'.encode()
    )
    count = 0
    for entry in map(entry_of, () if corrections_only else memory.rows("SELECT * FROM translations")):
        if not entry.error and (not language or memory_language(entry.target_language) == memory_language(language)):
            made = {"key": entry.key, "model": entry.model, "score": repr(entry.score), "flags": " ".join(entry.flags)}
            file.write(_unit(entry, made | {"checksum": text_checksum(NOT_IN_XML.sub("", entry.text))}, "MT!"))
            count += 1
    for correction in all_corrections(memory, language):
        pair = _pair_checksum(correction.target_language, correction.source)
        own = {"id": correction.id, "pair": pair, "photo-path": correction.photo_path}
        file.write(_unit(correction, own, "person"))
        count += 1
    file.write(b"</body>\n</tmx>\n")
    return count


def import_tmx(memory: Memory, path: Path, source_language: str | None = None) -> ImportReport:
    """Each unit becomes a correction, but for a model's own that nobody has edited. A faulty file adds nothing."""
    counts = dict.fromkeys(ImportReport.model_fields, 0)
    with Scratch() as corrections, Scratch() as entries:
        for unit in _units(path, source_language):
            found = list(_pairs(unit))
            counts["skipped"] += not found
            for each in found:
                counts["corrections" if isinstance(each, Correction) else "translations"] += 1
                (corrections if isinstance(each, Correction) else entries).append(each)
        if counts["skipped"] and not counts["corrections"] + counts["translations"]:
            raise VlmtError(f"No unit of {path} has both a source and a translation: name the source with --from.")
        for some in chunked(entries, _UNITS_AT_ONCE):
            memory.remember(map(MemoryEntry._make, some))
        for some in chunked(corrections, _UNITS_AT_ONCE):
            with memory.transaction():
                store_corrections(memory, map(Correction._make, some))
    return ImportReport(**counts)


def _only_source_language(memory: Memory) -> str:
    found = list(memory.rows("SELECT source_language FROM translations UNION SELECT source_language FROM corrections"))
    return found[0][0] if len(found) == 1 else "*all*"


def _unit(pair: MemoryEntry | Correction, properties: dict[str, str] | dict[str, str | None], creator: str) -> bytes:
    def text(content: str) -> str:
        return escape(NOT_IN_XML.sub("", content), {"\r": "&#13;"})

    lines = [f'<tu srclang={quoteattr(pair.source_language)} creationid="{creator}">']
    named = {**properties, "photo": pair.photo}
    lines += (f'  <prop type="{_PREFIX}{name}">{text(value)}</prop>' for name, value in named.items() if value)
    for language, content in ((pair.source_language, pair.source), (pair.target_language, pair.text)):
        lines.append(f"  <tuv xml:lang={quoteattr(language)}><seg>{text(content)}</seg></tuv>")
    return "\n".join([*lines, "</tu>\n"]).encode()


def _units(path: Path, source_language: str | None) -> Iterator[_Unit]:
    """The text of a segment includes that of its inline elements, which hold the original's markup."""
    file = InputFile(path, str(path), declared_encoding=declared_encoding)
    declared, language, name, unit, parts = "", "", "", _Unit(""), list[str]()
    for token in xml_tokens((block.encode() for block in file.blocks()), file.name):
        match token.kind, token.value:
            case "start", root if token.depth == 1 and root != "tmx":
                raise VlmtError(f"{path} is not TMX, for its root is <{root}>: export the memory as TMX.")
            case "start", "header":
                declared = token.attributes.get("srclang", "")
            case "start", "tu":
                given = source_language or token.attributes.get("srclang") or declared
                unit = _Unit("en" if given in ("", "*all*") else language_code(given))
            case "start", "tuv":
                language = token.attributes.get("xml:lang") or token.attributes.get("lang", "")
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
                own["key"], *languages, own.get("model", ""), source or "", photo, text, score, flags, None
            )
        else:
            # Tools keep a unit's properties when its source is edited, or another language takes the place of ours.
            pair = _pair_checksum(language, source or "")
            kept = own.get("id") if own.get("pair", pair) == pair else None
            id = kept or f"i{fingerprint([*languages, source, photo])[:24]}"
            yield Correction(id, *languages, source or "", photo, own.get("photo-path"), text)


def _pair_checksum(language: str, source: str) -> str:
    return text_checksum(f"{memory_language(language)} {NOT_IN_XML.sub('', source)}")


def _score(written: str) -> float:
    with suppress(ValueError):
        return score if math.isfinite(score := float(written)) else 0.0
    return 0.0
