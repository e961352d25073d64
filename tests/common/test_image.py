import contextlib
import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps, PngImagePlugin

from tests.memory_cap import run_capped
from vlmt_common.errors import VlmtError
from vlmt_common.image import read_image
from vlmt_common.store.photo_files import find_photos, read_photo

FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "JPEG2000", "PPM"]


def scene(width=96, height=64):
    """Smooth, and different under every turn and mirroring."""
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    return Image.fromarray((np.dstack([x, y, x * y]) * 255).astype(np.uint8))


def saved(image, kind, **options):
    with contextlib.suppress(VlmtError):
        read_image(b"")  # registers the HEIF plugin
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def pixels(data, resize=None):
    return np.asarray(read_image(data, resize).image).astype(int)


def difference(first, second):
    return np.abs(np.asarray(first).astype(int) - np.asarray(second)).mean()


def exif_of(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()


def black_png(width, height, rows):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + chunk(b"IDAT", zlib.compress(bytes(rows * (3 * width + 1))))
        + chunk(b"IEND", b"")
    )


@pytest.fixture
def form(shared):
    return lambda name: next((shared / "image-forms").glob(f"*/{name}")).read_bytes()


def test_every_shared_form_is_found_and_read_at_both_sizes(shared):
    folder = shared / "image-forms"
    photos = list(find_photos([folder]))
    assert len(photos) == sum(not path.name.startswith("LICENSE") for path in folder.glob("*/*")) > 40
    for photo in photos:
        data = read_photo(photo.path)[1]
        whole, small = read_image(data), read_image(data, lambda width, height: (48, 32))
        assert (whole.image.mode, small.image.mode, small.image.size) == ("RGB", "RGB", (48, 32)), photo.id
        assert whole.image.size == (whole.width, whole.height) == (small.width, small.height), photo.id
        assert difference(small.image, whole.image.resize((48, 32), Image.Resampling.BILINEAR)) < 4, photo.id


@pytest.mark.parametrize(
    ("name", "like"),
    [
        *((f"Landscape_{number}.jpg", "Landscape_1.jpg") for number in range(9)),
        *((f"hopper.{kind}", "hopper.png") for kind in ("avif", "bmp", "gif", "jpg", "tif", "webp")),
        ("hopper_orientation_6.webp", "hopper.png"),
        ("pil_sample_cmyk.jpg", "pil_sample_rgb.jpg"),
        ("pil123p.png", "pil123rgba.png"),
        ("transparent.webp", "transparent.png"),
        ("L_8__128x128.png", "L_8__128x128.heif"),
        ("RGB_10__128x128.heif", "RGB_16__128x128.png"),
    ],
)
def test_forms_of_one_picture_look_alike(form, name, like):
    first, second = (pixels(form(each), lambda width, height: (32, 32)) for each in (name, like))
    assert difference(first, second) < 5


def test_a_phones_portrait_heic_is_turned_once(form):
    picture = read_image(form("arrow.heic"), lambda width, height: (width // 8, height // 8))
    assert (picture.width, picture.height) == (3024, 4032)
    ink = np.asarray(picture.image.convert("L")) < 80
    widest = max(range(len(ink)), key=lambda row: np.ptp(np.flatnonzero(ink[row])) if ink[row].any() else 0)
    assert widest < len(ink) / 2  # the arrow's head is at the top


@pytest.mark.parametrize(
    "name", ["transparent.png", "transparent.webp", "pil123p.png", "l_trns.png", "transparency.avif", "RGBA_8_*.heif"]
)
def test_transparency_is_laid_on_white(form, name):
    found = pixels(form(name))
    stored = np.asarray(Image.open(io.BytesIO(form(name))).convert("RGBA"))
    alpha = stored[..., 3:] / 255
    assert alpha.min() < 0.05
    assert np.abs(found - (stored[..., :3] * alpha + 255 * (1 - alpha))).max() <= 1


def test_an_avifs_own_rotation_is_applied(form):
    found = pixels(form("rot1mir0.avif"))
    assert found.shape == (427, 640, 3)
    assert found[:50, :, 2].mean() > 2 * found[-50:, :, 2].mean()  # blue sky above a field


def test_a_sixteen_bit_ramp_stays_a_ramp(form):
    assert np.abs(pixels(form("L_16__128x128.png"))[:, 0, 0] - np.linspace(255, 0, 128)).max() < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright(kind, orientation):
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(scene(), "PNG", exif=exif_of(orientation)))))
    picture = read_image(saved(scene(), kind, exif=exif_of(orientation)))
    assert (picture.width, picture.height) == upright.size
    assert difference(picture.image, upright) < 4


def test_an_ordinary_jpeg_keeps_pillows_own_pixels():
    data = saved(scene(640, 480), "JPEG")
    assert difference(pixels(data), Image.open(io.BytesIO(data))) == 0
    reduced = Image.open(io.BytesIO(data))
    reduced.draft(None, (128, 96))
    assert difference(pixels(data, lambda *size: (128, 96)), reduced.resize((128, 96), Image.Resampling.BILINEAR)) == 0


def test_an_odd_exif_tag_does_not_stop_the_turn():
    tags = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")  # a resolution as text
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    assert read_image(saved(scene(), "JPEG", exif=exif, dpi=(72, 72))).image.size == (64, 96)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0", b"Exif\0\0II*\0\xff\xff\0\0"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_damaged_exif_leaves_the_photo_as_stored(kind, exif):
    assert difference(pixels(saved(scene(), kind, exif=exif)), scene()) < 4


def test_a_png_with_megabytes_of_metadata_is_read():
    notes = PngImagePlugin.PngInfo()
    notes.add_text("history", "edit " * 1_000_000, zip=True)
    assert difference(pixels(saved(scene(), "PNG", pnginfo=notes)), scene()) == 0


@pytest.mark.parametrize(
    ("kind", "dtype", "white"),
    [
        *((kind, "<u2", 65535) for kind in ("PNG", "TIFF", "PPM", "JPEG2000")),
        ("TIFF", ">u2", 65535),
        *(("TIFF", "i4", white) for white in (255, 65535, 10**9)),
        *(("TIFF", "f4", white) for white in (1, 255, 65535)),
    ],
)
def test_deep_grey_is_scaled_not_clipped(kind, dtype, white):
    values = (np.array([[0, 0.2, 0.6, 1]]) * white).astype(dtype)
    assert pixels(saved(Image.fromarray(values), kind))[0, :, 0].tolist() == [0, 51, 153, 255]


def test_a_missing_value_does_not_darken_a_float_image():
    values = np.array([[np.nan, 0.2, 1]], np.float32)
    assert pixels(saved(Image.fromarray(values), "TIFF"))[0, :, 0].tolist() == [0, 51, 255]


@pytest.mark.parametrize(
    ("mode", "colour", "key"),
    [("L", 9, 9), ("I;16", 900, 900), ("RGB", (1, 2, 3), (1, 2, 3)), ("P", 0, 0), ("LA", (9, 0), None)],
)
def test_each_kind_of_transparency_is_white(mode, colour, key):
    data = saved(Image.new(mode, (8, 8), colour), "PNG", **({} if key is None else {"transparency": key}))
    assert pixels(data).min() == pixels(data, lambda *size: (4, 4)).min() == 255


def test_an_animation_gives_its_first_frame():
    data = saved(Image.new("RGB", (8, 8), "red"), "GIF", save_all=True, append_images=[Image.new("RGB", (8, 8))])
    assert pixels(data)[0, 0].tolist() == [255, 0, 0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html><title>404</title>", "web page"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "another format"),  # Pillow would run Ghostscript
    ],
)
def test_what_is_no_image_is_named(data, cause):
    with pytest.raises(VlmtError, match=cause):
        read_image(data)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_truncated_file_fails(kind):
    data = saved(scene(320, 240), kind)
    assert difference(pixels(data), scene(320, 240)) < 8
    with pytest.raises(VlmtError, match="damaged"):
        read_image(data[: len(data) * 2 // 3])


@given(st.sampled_from(FORMATS), st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_a_damaged_file_gives_a_picture_or_a_message(kind, place, noise):
    data = bytearray(saved(scene(32, 32), kind))
    start = int(place * (len(data) - 1))
    data[start : start + len(noise)] = noise
    with contextlib.suppress(VlmtError):
        assert pixels(bytes(data), lambda *size: (8, 8)).shape == (8, 8, 3)


def read_capped(folder, data, megabytes):
    (folder / "photo").write_bytes(data)
    code = """
        picture = read_image(open(sys.argv[1], "rb").read(), lambda *size: (320, 320))
        print(picture.width, picture.height)
    """
    return run_capped("from vlmt_common.image import read_image", code, folder / "photo", megabytes=megabytes)


@pytest.mark.parametrize("size", [(15_000, 14_001), (60_000, 60_000), (1, 100_000_000)])
def test_too_many_pixels_are_refused_before_decoding(tmp_path, size):
    assert "over the limit of 210,000,000 pixels" in read_capped(tmp_path, black_png(*size, rows=10), megabytes=150)


def test_too_little_memory_is_a_message(tmp_path):
    assert "not enough memory" in read_capped(tmp_path, black_png(14_000, 14_000, rows=10), megabytes=150)


@pytest.mark.slow
def test_a_200_megapixel_jpeg_is_read_quietly_in_little_memory(tmp_path):
    data = saved(Image.new("RGB", (16_320, 12_240), "teal"), "JPEG", exif=exif_of(6))
    assert read_capped(tmp_path, data, megabytes=150) == "12240 16320"


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_lacks_only_its_end_marker_is_read_and_one_cut_earlier_is_not(progressive):
    pixels, file = np.random.default_rng(0).integers(0, 256, (64, 80, 3), np.uint8), io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", progressive=progressive)
    assert read_image(file.getvalue()[:-2]) == read_image(file.getvalue())
    for lost in (20, 200, 2000):
        with pytest.raises(VlmtError, match="cut short"):
            read_image(file.getvalue()[:-lost])
