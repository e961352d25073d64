"""What a photo says of itself in XMP, IPTC and EXIF, as one XMP packet. The Metadata Working Group maps the three."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from vlmt.formats.limits import MAX_XMP_BYTES
from vlmt.formats.sidecars import sidecar_of
from vlmt.formats.text import InputFile
from vlmt.formats.xmp_packet import Form, Packet
from vlmt_common.errors import FieldError, VlmtError
from vlmt_common.store.photo_files import stat_photo

if TYPE_CHECKING:
    from PIL.Image import Image


class _Field(NamedTuple):
    form: Form
    iptc: int  # its dataset in the application record of IPTC IIM
    exif: int = 0  # its tag
    windows: int = 0  # the EXIF tag that Windows' Explorer writes
    png: str = ""  # the keyword of a text chunk


_FIELDS = {
    "dc:description": _Field("Alt", 120, 0x010E, png="Description"),
    "photoshop:Headline": _Field("Text", 105),
    "dc:title": _Field("Alt", 5, windows=0x9C9B, png="Title"),
    "dc:subject": _Field("Bag", 25, windows=0x9C9E),
    # A program that finds a sidecar may read nothing else, so that needs the credits too.
    "dc:creator": _Field("Seq", 80, 0x013B, 0x9C9D, "Author"),
    "dc:rights": _Field("Alt", 116, 0x8298, png="Copyright"),
    "photoshop:AuthorsPosition": _Field("Text", 85),
    "photoshop:Credit": _Field("Text", 110),
    "photoshop:Source": _Field("Text", 115),
    "photoshop:Instructions": _Field("Text", 40),
    "photoshop:TransmissionReference": _Field("Text", 103),
    "photoshop:CaptionWriter": _Field("Text", 122),
    "Iptc4xmpCore:Location": _Field("Text", 92),
    "photoshop:City": _Field("Text", 90),
    "photoshop:State": _Field("Text", 95),
    "photoshop:Country": _Field("Text", 101),
    "Iptc4xmpCore:CountryCode": _Field("Text", 100),
}
_ACCESSIBILITY = ("Iptc4xmpCore:AltTextAccessibility", "Iptc4xmpCore:ExtDescrAccessibility")
_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"  # then a hash of 32 characters, the size and the offset
_IPTC_RESOURCE = 0x0404  # among Photoshop's


def read_metadata(photo: InputFile) -> Packet:
    """Each property from the first that has it: the sidecar, the photo's XMP, IPTC, EXIF."""
    from vlmt_common.image import opened_image

    stat_photo(str(photo.path))
    name, sidecar = photo.path.name, sidecar_of(photo.path)
    try:
        with opened_image(photo.path) as image:
            texts = getattr(image, "text", {})  # which reads a PNG to its end, where the metadata may lie
            xmp, extended = _xmp(image, texts), _extended_xmp(image)
            iptc = _unless_damaged(photo, "IPTC", lambda: _iptc(image, texts))
            exif = _unless_damaged(photo, "EXIF", lambda: dict(image.getexif()))
    except (VlmtError, OSError) as error:
        raise VlmtError(f"{name}: {getattr(error, 'strerror', error)}") from error
    packet = Packet(xmp, name) if xmp.strip(b"\0 \r\n") else Packet()
    if extended:  # mostly depth maps and editing history
        packet.fill_from(Packet(extended, name), [*_FIELDS, *_ACCESSIBILITY])
    packet.remove("xmpNote:HasExtendedXMP")
    in_xmp = packet.texts("dc:description")
    for property, field in _FIELDS.items():
        for values in () if packet.texts(property) else _older_values(photo, field, iptc, exif, texts):
            packet.setdefault(property, field.form, [each.strip() for each in values if each.strip()])
    if sidecar:
        own, packet = packet, read_sidecar(sidecar, sidecar.name)
        packet.fill_from(own)
    elif in_xmp and _disagree(in_xmp, _listed(iptc.get((2, _FIELDS["dc:description"].iptc)))):
        photo.warn(f"{name} has one description in XMP and another in IPTC. That in XMP is translated.")
    return packet


def read_sidecar(path: Path, name: str) -> Packet:
    try:
        with path.open("rb") as file:
            return Packet(file.read(MAX_XMP_BYTES + 1), name)
    except OSError as error:
        raise VlmtError(f"{name} cannot be read: {error.strerror}.") from error


def _unless_damaged(photo: InputFile, kind: str, read: Callable[[], dict[Any, Any]]) -> dict[Any, Any]:
    try:
        return read()
    except (SyntaxError, OSError, ValueError, struct.error):
        photo.warn(f"The {kind} of {photo.path.name} is damaged, so no caption or credit is taken from it.")
        return {}


def _older_values(
    photo: InputFile, field: _Field, iptc: dict[Any, Any], exif: dict[int, Any], texts: dict[str, str]
) -> Iterator[list[str]]:
    yield [_decoded(photo, each) for each in _listed(iptc.get((2, field.iptc)))]
    if isinstance(written := exif.get(field.exif), str | bytes):
        text = _decoded(photo, written if isinstance(written, bytes) else written.encode("latin-1"))
        if field is not _FIELDS["dc:description"] or not _is_the_cameras(text, exif):
            yield text.split(";") if field.form == "Seq" else [text]
    if isinstance(written := exif.get(field.windows), bytes | tuple):
        text = bytes(written).decode("utf-16-le", "replace").rstrip("\0")
        yield text.split(";") if field.form in ("Bag", "Seq") else [text]
    yield [str(texts.get(field.png, ""))]


def _is_the_cameras(description: str, exif: dict[int, Any]) -> bool:
    """Cameras fill it with such as "OLYMPUS DIGITAL CAMERA", "default" or the path on their card."""
    make = str(exif.get(0x010F, "")).split()[:1]
    is_named = description.isupper() and any(each.upper() in description for each in (*make, "DIGITAL CAMERA"))
    return is_named or bool(make and re.fullmatch(r"default|.*DCIM.*|\S*[_\d]\S*", description.strip()))


def _decoded(photo: InputFile, written: bytes) -> str:
    """IPTC and EXIF seldom say their encoding, and text in another is hardly ever valid UTF-8."""
    for codec in ("utf-8", photo.encoding or "cp1252"):
        try:
            return re.sub("\r\n?", "\n", written.decode(codec)).replace("\0", " ")
        except (UnicodeError, LookupError):
            continue
    cause = f"The IPTC or EXIF text of {photo.path.name} is neither UTF-8 nor {codec}: name its encoding, such as"
    raise FieldError(cause, "encoding", "mac-roman")


def _disagree(in_xmp: list[str], in_iptc: list[bytes]) -> bool:
    """IPTC cuts a long text, and may lack its accents."""

    def letters(text: str) -> str:
        return "".join(re.findall("[A-Za-z0-9]", text))

    return any(not any(letters(own).startswith(letters(each.decode("latin-1"))) for own in in_xmp) for each in in_iptc)


def _listed(found: bytes | list[bytes] | None) -> list[bytes]:
    return list(filter(None, found if isinstance(found, list) else [found]))


def _xmp(image: Image, texts: dict[str, str]) -> bytes:
    found = image.info.get("xmp") or texts.get("XML:com.adobe.xmp") or _raw_profile(texts, "xmp")
    return found.encode() if isinstance(found, str) else bytes(found)


def _extended_xmp(image: Image) -> bytes:
    """What did not fit into one segment of a JPEG."""
    parts = (
        data[len(_EXTENDED_XMP) + 36 :] for _, data in getattr(image, "applist", ()) if data.startswith(_EXTENDED_XMP)
    )
    return b"".join(each[4:] for each in sorted(parts))


def _iptc(image: Image, texts: dict[str, str]) -> dict[Any, Any]:
    from PIL import IptcImagePlugin, JpegImagePlugin

    profile = _raw_profile(texts, "iptc") or _raw_profile(texts, "8bim")
    if resource := re.search(rb"8BIM\x04\x04\0\0(.{4})", profile, re.DOTALL):
        profile = profile[resource.end() :][: int.from_bytes(resource[1], "big")]
    if profile.startswith(b"\x1c"):  # Pillow reads IPTC only out of a JPEG or a TIFF, so a PNG's is given as a JPEG's
        image = JpegImagePlugin.JpegImageFile.__new__(JpegImagePlugin.JpegImageFile)
        image.info = {"photoshop": {_IPTC_RESOURCE: profile}}
    return IptcImagePlugin.getiptcinfo(image) or {}  # type: ignore[arg-type]


def _raw_profile(texts: dict[str, str], kind: str) -> bytes:
    """As ImageMagick and ExifTool put it into a PNG: a line with its name, one with its size, and hexadecimal."""
    return bytes.fromhex(texts.get(f"Raw profile type {kind}", "").lstrip("\n").split("\n", 2)[-1])
