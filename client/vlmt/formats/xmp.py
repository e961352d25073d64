"""A photo's own captions, from the photo or from its XMP sidecar. What is written is always a sidecar.

A text that XMP has in language alternatives gains one. The headline and the keywords have none, and are replaced.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO

from vlmt.formats.photo_metadata import read_metadata, read_sidecar
from vlmt.formats.segment import ReadOptions, Segment, Slot, trimmed
from vlmt.formats.sidecars import is_photo, photo_of
from vlmt.formats.text import InputFile
from vlmt.formats.xmp_packet import DEFAULT, Element, Packet, language_of, set_text, text_of
from vlmt_common.languages import language_code, language_tag, memory_language
from vlmt_common.messages import Kind
from vlmt_common.value import fingerprint

_ALTERNATIVES: dict[str, tuple[str, Kind]] = {
    "dc:description": ("description", "prose"),
    "dc:title": ("title", "title"),
    "Iptc4xmpCore:AltTextAccessibility": ("alt text", "prose"),
    "Iptc4xmpCore:ExtDescrAccessibility": ("extended description", "prose"),
}
_REPLACED: dict[str, tuple[str, Kind]] = {
    "photoshop:Headline": ("headline", "prose"),
    "dc:subject": ("keyword", "label"),
}
# A keyword that one of these has too is a name.
_NAMES = (
    *("dc:creator", "photoshop:Credit", "photoshop:Source", "Iptc4xmpCore:Location"),
    *("Iptc4xmpExt:PersonInImage", "Iptc4xmpExt:PersonInImageWDetails", "Iptc4xmpExt:OrganisationInImageName"),
)
_SET_ON_SAVING = ("xmp:MetadataDate", "xmp:ModifyDate")

Change = Callable[[Packet], None]


def slots(file: InputFile, options: ReadOptions) -> Iterator[Slot]:
    packet = _read(file)
    photo = found.name if (found := photo_of(file.path)) else None
    for name, (place, kind) in _ALTERNATIVES.items():
        if (source := _source(packet, name, options.source_language)) is None:
            continue
        text, written = trimmed(text_of(source)), trimmed(" ".join(map(text_of, _targets(packet, name, options)[:1])))
        text, written = (written, "") if options.is_output else (text, written)
        segment = Segment(text, place, place, photo=photo, translation=written or None, kind=kind, has_id=True)
        yield Slot([segment], partial(_changes, _add_alternative, name, options), is_beside=True)
    for name, (place, kind) in _REPLACED.items():
        for index in _replaced(packet, name):
            own = f"{place} {index + 1}" if kind == "label" else place
            text = trimmed(text_of(packet.items(name)[index]))
            segment = Segment(text, own, place, photo=photo, kind=kind, has_id=kind != "label")
            yield Slot([segment], partial(_changes, _replace, name, index))


def write_edited(file: InputFile, edits: Iterable[Change], output: IO[bytes]) -> None:
    changes, packet = list(edits), _read(file)
    for change in changes:
        change(packet)
    output.write(packet.serialised() if changes or is_photo(file.path) else file.path.read_bytes())


def skeleton(file: InputFile, options: ReadOptions) -> str:
    """Of its values, since a program that edits a sidecar writes all of it anew."""
    packet = _read(file)
    translated = [item for name in _ALTERNATIVES for item in _targets(packet, name, options)]
    replaced = [packet.items(name)[index] for name in _REPLACED for index in _replaced(packet, name)]
    for item in translated:
        set_text(item, "")
    for item in replaced:
        set_text(item, "?")
    for name in _SET_ON_SAVING:
        packet.remove(name)
    return fingerprint(packet.values())


def _read(file: InputFile) -> Packet:
    return read_metadata(file) if is_photo(file.path) else read_sidecar(file.path, file.name)


def _source(packet: Packet, name: str, language: str) -> Element | None:
    """The default, which is all that most programs keep up to date, unless it is another language's text."""
    items = [each for each in packet.items(name) if text_of(each).strip()]
    default = next((each for each in items if language_of(each) == DEFAULT), None)
    own = [each for each in items if language_code(language_of(each)) == language]
    others = {text_of(each) for each in items if each is not default and each not in own}
    is_foreign = default is None or text_of(default) in others
    return next(iter(own * is_foreign or [default] * (default is not None) or items), None)


def _targets(packet: Packet, name: str, options: ReadOptions) -> list[Element]:
    """``de-DE`` is one for ``de``, and ``de-CH`` is not."""
    wanted = options.language and memory_language(options.language)
    found = (each for each in packet.items(name) if memory_language(language_of(each)) == wanted)
    return [each for each in found if text_of(each).strip()]


def _replaced(packet: Packet, name: str) -> list[int]:
    names = {text.casefold() for each in _NAMES for text in packet.texts(each)}
    texts = (" ".join(text_of(each).split()) for each in packet.items(name))
    return [index for index, text in enumerate(texts) if text and text.casefold() not in names]


def _changes(change: Callable[..., None], *arguments: object) -> list[Change]:
    return [lambda packet: change(packet, *arguments)]


def _add_alternative(packet: Packet, name: str, options: ReadOptions, translation: str) -> None:
    if all(language_of(each) == DEFAULT for each in packet.items(name)):  # so that it outlasts a change of the default
        packet.set_alternative(name, options.source_language, text_of(_source(packet, name, options.source_language)))
    packet.set_alternative(name, language_tag(options.language or DEFAULT), translation)


def _replace(packet: Packet, name: str, index: int, translation: str) -> None:
    set_text(packet.items(name)[index], translation)
