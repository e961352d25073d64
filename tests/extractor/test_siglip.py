import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image

from vlmt_common.compute.devices import cpu_flags
from vlmt_common.siglip import SIZE, SPACE
from vlmt_extractor.detectors.siglip.detector import Siglip, load
from vlmt_extractor.detectors.vit_int8 import Gelu, QuickGelu
from vlmt_extractor.service import extract_with


def test_the_compiled_gelu_is_torchs():
    values = torch.cat([torch.linspace(-12, 12, 4001), torch.tensor([-2000.0, 2000.0])])
    exact = torch.nn.functional.gelu(values, approximate="tanh")
    torch.testing.assert_close(Gelu()(values.clone()), exact, atol=5e-4, rtol=1e-4)
    torch.testing.assert_close(QuickGelu()(values.clone()), values * (1.702 * values).sigmoid(), atol=1e-3, rtol=1e-4)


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
