import pytest
import torch
from torch.nn import functional

from vlmt_common.compute.program import Program, Variable
from vlmt_extractor.detectors.vit_attention import add_attention


@pytest.mark.parametrize(("patches", "heads", "width"), [(1, 1, 1), (5, 3, 7), (16, 2, 6), (325, 12, 64)])
def test_attention_among_patches_is_torchs(patches, heads, width):
    torch.manual_seed(0)
    projected, size = torch.randn(patches, 3 * heads * width) * 2, heads * width
    add_attention(program := Program(torch), heads, Variable("projected", 3 * size), Variable("out", size))
    program(patches, projected=projected, out=(out := torch.empty(patches, size)))
    exact = functional.scaled_dot_product_attention(*projected.view(patches, 3, heads, width).permute(1, 2, 0, 3))
    torch.testing.assert_close(out, exact.transpose(0, 1).flatten(1), atol=1e-4, rtol=0)
