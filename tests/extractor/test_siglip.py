import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

from vlmt_common.compute.devices import cpu_flags
from vlmt_common.siglip import SIZE, SPACE
from vlmt_extractor.detectors.siglip.detector import Siglip, load
from vlmt_extractor.service import extract_with


@pytest.mark.slow
@pytest.mark.skipif("avx2" not in cpu_flags(), reason="this processor has no AVX2 instructions")
def test_int8_gives_nearly_the_embedding_of_float32(settings):
    photos = [Path(skimage.data.data_dir, name).read_bytes() for name in ("chelsea.png", "coffee.png", "astronaut.png")]
    narrow, exact = (
        extract_with(load(replace(settings, device="cpu", precision=precision), SPACE), photos)
        for precision in ("int8", "float32")
    )
    assert narrow != exact
    for one, other in zip(narrow, exact, strict=True):
        assert np.float32(one.features[0]) @ np.float32(other.features[0]) > 0.99


@pytest.mark.parametrize("side", [460, 500, 930])
def test_a_jpeg_is_resized_as_if_it_had_been_decoded_whole(side):
    Image.fromarray(skimage.data.astronaut()).resize((side, side)).save(file := io.BytesIO(), "JPEG")
    whole = Image.open(file).resize((SIZE, SIZE), Image.Resampling.BILINEAR)
    read = Siglip.read(None, file.getvalue()).image
    assert np.abs(np.float32(read) - np.float32(whole)).mean() < 1
