"""The one image reader: bytes in, upright RGB out."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from vlmt_common.errors import VlmtError

MAX_PIXELS = 210_000_000  # a 200-megapixel phone photo fits
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "JPEG2000", "PPM")

Size = tuple[int, int]


@dataclass(frozen=True)
class Picture:
    image: Image.Image  # RGB, upright, perhaps resized
    width: int  # of the upright original
    height: int


def read_image(data: bytes, resize: Callable[[int, int], Size] | None = None) -> Picture:
    """Decode a file's first frame. ``resize`` maps the upright size to the wanted one, so JPEGs decode smaller."""
    _prepare_pillow()
    if not data:
        raise VlmtError("The file is empty.")
    try:
        return _decode(data, resize)
    except UnidentifiedImageError as error:
        kind = "a web page" if data.lstrip()[:1] == b"<" else "damaged, or in another format"
        raise VlmtError(f"The file is not a readable image (it may be {kind}): save it as JPEG or PNG.") from error
    except Image.DecompressionBombError as error:
        raise VlmtError(f"The image has over {MAX_PIXELS:,} pixels, which is the limit: scale it down.") from error
    except MemoryError as error:
        raise VlmtError("There is not enough memory to decode the image: scale it down.") from error
    except Exception as error:  # Pillow's decoders raise nearly any type on a damaged file
        raise VlmtError(f"The image is damaged or cut short ({str(error).strip()}): copy it again.") from error


@cache
def _prepare_pillow() -> None:
    pillow_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow refuses at twice its setting


def _decode(data: bytes, resize: Callable[[int, int], Size] | None) -> Picture:
    image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
    if image.format in ("JPEG", "MPO"):
        sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        width, height = image.size[::-1] if sideways else image.size
        if resize:
            wanted = resize(width, height)
            image.draft(None, (wanted[1], wanted[0]) if sideways else wanted)
        ImageOps.exif_transpose(image, in_place=True)
    else:  # some of these turn themselves upright as they load, so only the result tells the size
        ImageOps.exif_transpose(image, in_place=True)
        width, height = image.size
    image = _eight_bit(image)
    if resize:
        image = image.resize(resize(width, height), Image.Resampling.BILINEAR)
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return Picture(image.convert("RGB"), width, height)


def _eight_bit(image: Image.Image) -> Image.Image:
    """L, RGB or RGBA. Pillow's own conversion would clip deep grey values at 255."""
    if image.mode.startswith("I") or image.mode == "F":
        values = np.asarray(image)
        white = 1 if image.mode == "F" and values.max() <= 1 else 255 if image.mode == "F" else 65535
        grey = np.nan_to_num(values * np.float32(255 / white), copy=False).round().clip(0, 255).astype(np.uint8)
        if "transparency" in image.info:
            grey[values == image.info["transparency"]] = 255
        return Image.fromarray(grey)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)
