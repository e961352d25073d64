"""Every int8 kernel that this processor can run, whichever it would choose."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from vlmt_common.compute import int8
from vlmt_common.compute.devices import cpu_flags
from vlmt_common.compute.int8.epilogue import Epilogue
from vlmt_common.compute.program import Program, Variable

pytestmark = pytest.mark.skipif("avx2" not in cpu_flags(), reason="this processor has no AVX2 instructions")
KERNELS = [*(each for each in ("avx2", "avx_vnni", "avx512_vnni") if each in cpu_flags()), "sparse"]
each_kernel = pytest.mark.parametrize("kernel", KERNELS)


def layer(kernel, weight, bias=None):
    return int8.Linear(kernel, int8.quantise(kernel, weight, bias), torch)


@each_kernel
@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.integers(1, 40), st.integers(1, 700), st.integers(1, 150), st.sampled_from([1, 0.05]))
def test_a_product_of_any_shape_is_near_the_exact_one(kernel, rows, inputs, outputs, density):
    torch.manual_seed(rows)
    weight, bias = torch.randn(outputs, inputs), torch.randn(outputs)
    states = torch.randn(rows, inputs) * (torch.rand(rows, inputs) < density)
    errors = layer(kernel, weight, bias)(states) - (states @ weight.T + bias)
    assert (errors.abs() <= 0.03 * states.norm(dim=1, keepdim=True) * weight.norm(dim=1) + 1e-6).all()


@each_kernel
@pytest.mark.parametrize("active", [1, 2, 3, 4, 8, 16, 32, 64, 256])
def test_no_sum_overflows_where_inputs_and_weights_point_the_same_way(kernel, active):
    torch.manual_seed(active)
    signs = torch.stack([torch.ones(256), -torch.ones(256), *torch.randn(6, 256).sign()])
    patterns = (torch.arange(256) < active, torch.arange(256) % 4 < 2, torch.rand(256) < active / 256)
    vectors = torch.cat([signs * each for each in patterns])
    arrays = int8.quantise(kernel, vectors, None)
    found = int8.Linear(kernel, arrays, torch)(vectors)
    torch.testing.assert_close(found, vectors @ vectors.T, rtol=0.04, atol=1.5)


@each_kernel
def test_a_row_gets_the_same_bits_in_any_batch(kernel):
    torch.manual_seed(0)
    multiply, states = layer(kernel, torch.randn(37, 2100)), torch.randn(250, 2100)
    states[0] *= 1e4
    assert multiply(states).equal(torch.cat([multiply(part) for part in states.split(7)]))


@each_kernel
@pytest.mark.parametrize("rows", [0, 1, 5, 100, 601])
def test_threads_change_no_bit(kernel, rows):
    torch.manual_seed(0)
    multiply, states, before = layer(kernel, torch.randn(333, 1100)), torch.randn(rows, 1100), torch.get_num_threads()
    try:
        one, three = ((torch.set_num_threads(threads), multiply(states))[1] for threads in (1, 3))
    finally:
        torch.set_num_threads(before)
    assert one.equal(three)


@each_kernel
def test_a_product_can_be_added_to_what_is_there_or_end_in_a_relu(kernel):
    torch.manual_seed(0)
    multiply, states, there = (
        layer(kernel, torch.randn(83, 600), torch.randn(83)),
        torch.randn(7, 600),
        torch.randn(7, 83),
    )
    wanted = {Epilogue.ADD: there + multiply(states)} | (
        {} if kernel == "sparse" else {Epilogue.RELU: multiply(states).relu()}
    )
    for epilogue, expected in wanted.items():
        multiply.add_to(program := Program(torch), Variable("states", 600), Variable("out", 83), epilogue)
        program(7, states=states, out=(out := there.clone()))
        torch.testing.assert_close(out, expected)


@each_kernel
@pytest.mark.parametrize("width", [1, 7, 64, 301])
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_the_levels_span_a_row_of_any_sign_and_size(kernel, width, scale):
    values = torch.randn(200, width, generator=torch.Generator().manual_seed(width))
    states = torch.cat([values, values.relu(), -values.abs(), values + 9, torch.zeros(1, width)]) * scale
    errors = layer(kernel, torch.eye(width))(states) - states
    assert (errors.abs() <= states.abs().amax(1, keepdim=True) / 60).all()


@each_kernel
def test_small_inputs_survive_beside_a_huge_column_with_small_weights(kernel):
    torch.manual_seed(0)
    columns = torch.tensor([100.0] + [1.0] * 127)
    weight, states = torch.randn(96, 128) / columns, torch.randn(8, 128) * columns
    exact = states @ weight.T
    assert (layer(kernel, weight)(states) - exact).norm() / exact.norm() < 0.03


@each_kernel
@pytest.mark.parametrize("bad", [np.nan, -np.nan, np.inf, -np.inf])
def test_an_overflow_is_neither_hidden_nor_spread_to_another_row(kernel, bad):
    states = torch.ones(3, 40)
    states[1, 17] = bad
    assert layer(kernel, torch.ones(5, 40))(states).isfinite().any(1).tolist() == [True, False, True]


@each_kernel
def test_an_input_of_another_width_is_refused(kernel):
    with pytest.raises(RuntimeError, match="must be 4 by 40"):
        layer(kernel, torch.ones(5, 40))(torch.ones(4, 20))


@torch.no_grad()
def test_splitting_off_outliers_rounds_the_other_inputs_finely():
    torch.manual_seed(0)
    states, errors = torch.randn(8, 512), []
    states[:, 3] = 150
    for outliers in (False, True):
        torch.manual_seed(1)
        module = torch.nn.Linear(512, 64)
        module.weight[:, 3] *= 0.1
        exact = module(states)
        errors.append(
            (int8.Linear.of(module.weight, module.bias, torch, outliers)(states) - exact).norm() / exact.norm()
        )
    assert errors[1] < 0.02 and errors[1] < errors[0] * 0.7
