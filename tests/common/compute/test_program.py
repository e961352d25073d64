from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.nn import functional

from vlmt_common.compute import simd
from vlmt_common.compute.compiled import Floats, Integers, kernel
from vlmt_common.compute.elementwise import add_activation, add_norm
from vlmt_common.compute.program import Program, Variable

MUCH = 10**12
STATES, OTHER, SHARES = Variable("states", 1), Variable("other", 1), Variable("shares", 2, "int64")


@kernel
def rotate(rows: int, part: int, parts: int, given: Floats, out: Floats) -> None:
    """Each row needs one that another thread wrote in the step before."""
    for row in simd.share(rows, part, parts):
        out[row] = given[(row + rows // 2 + 1) % rows] + 1


@kernel
def record(rows: int, part: int, parts: int, shares: Integers) -> None:
    for row in simd.share(rows, part, parts):
        shares[2 * row], shares[2 * row + 1] = shares[2 * row] + 1, part


@kernel
def exponential(rows: int, _part: int, _parts: int, values: Floats) -> None:
    for row in range(rows):
        simd.store(values, row * simd.LANES, simd.exp(simd.load(values, row * simd.LANES)))


@pytest.fixture(autouse=True)
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(("cost", "parts"), [(MUCH, [0] * 3 + [1] * 3 + [2] * 4), (1, [0] * 10)])
def test_every_row_is_done_once_and_little_work_is_not_split(cost, parts):
    (program := Program(torch)).add(record, SHARES, cost=cost)
    program(10, shares=(shares := torch.zeros(10, 2, dtype=torch.long)))
    assert shares.tolist() == [[1, part] for part in parts]


def test_a_step_waits_for_the_one_before_even_with_several_callers_and_too_few_cores():
    program = Program(torch)
    for _ in range(50):
        program.add(rotate, STATES, OTHER, cost=MUCH)
        program.add(rotate, OTHER, STATES, cost=MUCH)

    def is_right(rows):
        program(rows, states=(states := torch.arange(rows).float()[:, None]))
        return states[:, 0].equal(torch.arange(rows).float().roll(-100 * (rows // 2 + 1)) + 100)

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(is_right, [1, 2, 7, 3001, 40_001] * 4))


def test_a_step_in_torch_runs_between_its_neighbours_on_the_same_rows():
    program = Program(torch)
    program.add(rotate, STATES, OTHER)
    program.call(lambda other: other.mul_(len(other)), OTHER)
    program.add(rotate, OTHER, STATES)
    program(4, states=(states := torch.ones(4, 1)))
    assert states.tolist() == [[9]] * 4


@pytest.mark.parametrize("states", [torch.ones(4, 1).double(), torch.ones(4, 2)[:, :1], torch.ones(3, 1)])
def test_a_tensor_that_a_kernel_would_misread_is_refused(states):
    (program := Program(torch)).add(rotate, STATES, OTHER)
    with pytest.raises((TypeError, RuntimeError), match="'states'"):
        program(4, states=states)


def test_an_argument_of_another_type_is_refused():
    for wrong in (SHARES, np.ones(4)):
        with pytest.raises(TypeError, match="'rotate' takes contiguous float32"):
            Program(torch).add(rotate, wrong, OTHER)


def test_more_arguments_than_a_step_has_room_for_are_refused():
    with pytest.raises(TypeError, match="room for 15"):
        Program(torch).add(rotate, *range(16))


def test_the_exponential_is_near_the_exact_one_and_keeps_what_is_no_number():
    values = -torch.cat([torch.linspace(0, 79, 16 * 99 + 13), torch.tensor([1e9, torch.inf, torch.nan])]).view(100, 16)
    (program := Program(torch)).add(exponential, Variable("values", 16))
    program(100, values=(found := values.clone()))
    torch.testing.assert_close(found, values.exp(), rtol=2e-5, atol=1e-34, equal_nan=True)


@pytest.mark.parametrize("kind", [torch.nn.LayerNorm, torch.nn.RMSNorm])
@pytest.mark.parametrize("width", [5, 64, 75])
@torch.no_grad()
def test_a_norm_in_place_is_torchs(kind, width):
    torch.manual_seed(0)
    layer, states, variable = kind(width, eps=0.1), torch.randn(9, width) + 3, Variable("states", width)
    for each in layer.parameters():
        each.normal_()
    add_norm(program := Program(torch), layer, variable, variable)
    program(9, states=(found := states.clone()))
    torch.testing.assert_close(found, layer(states))


@pytest.mark.parametrize("is_gated", [False, True])
@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("relu", torch.relu),
        ("gelu", functional.gelu),
        ("silu", functional.silu),
        ("quick_gelu", lambda values: values * torch.sigmoid(1.702 * values)),
    ],
)
def test_an_activation_is_near_torchs(name, exact, is_gated):
    values, factors = torch.linspace(-12, 12, 7 * 37).view(7, 37), torch.linspace(-1, 1, 7 * 37).view(7, 37)
    values[0, 0], values[-1, -1] = -2000, 2000
    states = torch.cat([factors, values], 1) if is_gated else values
    add_activation(program := Program(torch), name, Variable("states", states.shape[1]), Variable("out", 37))
    program(7, states=states, out=(found := torch.empty(7, 37)))
    torch.testing.assert_close(found, exact(values) * (factors if is_gated else 1), atol=1e-3, rtol=1e-4)
