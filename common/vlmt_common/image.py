"""The one image reader: bytes in, upright RGB out."""

import io
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile
from pillow_avif import AvifImagePlugin

from vlmt_common.errors import VlmtError

MAX_PIXELS = 210_000_000  # a 200-megapixel phone photo fits
MAX_SIDE = 65_535  # JPEG's own limit; a long thin image costs far more memory than its pixels suggest
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "JPEG2000", "PPM")
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_UPRIGHT = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Size = tuple[int, int]


@dataclass(frozen=True)
class Picture:
    image: Image.Image  # RGB, upright, perhaps resized
    width: int  # of the upright original
    height: int


def read_image(data: bytes, resize: Callable[[int, int], Size] | None = None, margin: int = 1) -> Picture:
    """Decode a file's first frame. ``resize`` maps the upright size to the wanted one, so JPEGs decode smaller.

    They still decode at ``margin`` times that size at least.
    """
    with _reading(data[:1024]):
        return _decode_whole(data, resize, margin)


@contextmanager
def opened_image(path: Path) -> Iterator[Image.Image]:
    """For its metadata. Its pixels are decoded only if they are asked for."""
    with path.open("rb") as file, _reading(file.peek()), Image.open(file, formats=_FORMATS) as image:
        yield image


def check_image(path: Path) -> None:
    """By its header alone, which is quick."""
    with opened_image(path):
        pass


@contextmanager
def _reading(head: bytes) -> Iterator[None]:
    _prepare_pillow()
    if not head:
        raise VlmtError("The file is empty.")
    try:
        yield
    except UnidentifiedImageError as error:
        kind = "a web page" if head.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"<" else "damaged, or in another format"
        raise VlmtError(f"The file is not a readable image (it may be {kind}): save it as JPEG or PNG.") from error
    except Image.DecompressionBombError as error:
        limit = f"{MAX_PIXELS:,} pixels, or {MAX_SIDE:,} a side"
        raise VlmtError(f"The image is over the limit of {limit}: scale it down.") from error
    except MemoryError as error:
        raise VlmtError("There is not enough memory to decode the image: scale it down.") from error
    except Exception as error:  # Pillow's decoders raise nearly any type on a damaged file
        raise VlmtError(f"The image is damaged or cut short ({str(error).strip()}): copy it again.") from error


@cache
def _prepare_pillow() -> None:
    Image.init()  # first, or Pillow's own AVIF plugin, which may lack its decoder, would displace the one below
    Image.register_open("AVIF", AvifImagePlugin.AvifImageFile, AvifImagePlugin._accept)
    pillow_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow refuses at twice its setting
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # editors leave megabytes of history in a PNG
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")  # about damaged EXIF


def _decode_whole(data: bytes, resize: Callable[[int, int], Size] | None, margin: int) -> Picture:
    """A JPEG that lacks only its end marker is whole. One cut short takes its last pixels from a filler."""
    try:
        return _decode(data, resize, margin)
    except OSError:
        if not data.startswith(_JPEG_START) or data.endswith(_JPEG_END):
            raise
        one, other = (_decode(data + filler * 64 + _JPEG_END, resize, margin) for filler in (b"\x55", b"\xa3"))
        if one != other:
            raise
        return one


def _decode(data: bytes, resize: Callable[[int, int], Size] | None, margin: int) -> Picture:
    image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
        raise Image.DecompressionBombError
    is_jpeg = image.format in ("JPEG", "MPO")
    if not is_jpeg:
        image.load()  # some turn themselves upright as they load, so only the result tells what is left to do
    orientation = _orientation(image)
    sideways = orientation >= 5
    width, height = image.size[::-1] if sideways else image.size
    wanted = resize(width, height) if resize else None
    if is_jpeg and wanted:
        across, down = (margin * side for side in wanted)
        image.draft(None, (down, across) if sideways else (across, down))
    image = _eight_bit(image)
    if orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
    if wanted:
        image = image.resize(wanted, Image.Resampling.BILINEAR)
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return Picture(image.convert("RGB"), width, height)


def _orientation(image: Image.Image) -> int:
    """``ImageOps.exif_transpose`` also rewrites the EXIF, and so fails on good photos with one odd tag."""
    try:
        found = image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, struct.error):  # viewers show such a photo as it is stored
        return 1
    return found if found in _UPRIGHT else 1


def _eight_bit(image: Image.Image) -> Image.Image:
    """L, RGB or RGBA. Pillow's own conversion would clip deep grey values at 255."""
    if image.mode.startswith("I") or image.mode == "F":
        values = np.nan_to_num(np.array(image, dtype=np.float32), copy=False, posinf=0, neginf=0)
        clear = values == image.info["transparency"] if "transparency" in image.info else None
        values *= np.float32(255 / _white(image, float(values.max())))
        grey = values.round(out=values).clip(0, 255, out=values).astype(np.uint8)
        if clear is not None:
            grey[clear] = 255
        return Image.fromarray(grey)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _white(image: Image.Image, brightest: float) -> float:
    if image.mode.startswith("I;16"):
        bits = image.tag_v2.get(ExifTags.Base.BitsPerSample) if isinstance(image, TiffImageFile) else None
        return 4095 if bits == (12,) else 65535
    if image.format == "PPM" and image.mode == "I":
        return 65535
    # 32-bit values have no agreed range, so take the smallest usual one that holds them.
    return next((white for white in (1, 255, 65535) if brightest <= white * 1.1), brightest)


def read_preview(data: bytes, longest_side: int) -> Image.Image:
    """Upright RGB, scaled so that its longer side has this many pixels."""

    def fitted(width: int, height: int) -> tuple[int, int]:
        scale = longest_side / max(width, height)
        return max(round(width * scale), 1), max(round(height * scale), 1)

    return read_image(data, fitted).image
