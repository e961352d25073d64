"""Each short cut gives what the plain way gives."""

import threading

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft.tuners.lora import LoraLayer
from torch.nn import functional

from vlmt_common import hardware
from vlmt_common.hardware import choose_precision
from vlmt_common.lanes import side_by_side
from vlmt_common.work import SearchOptions
from vlmt_translator.backbones import describe_backbone
from vlmt_translator.backbones.backbone import Conventions
from vlmt_translator.batch import by_tokens, even_batches
from vlmt_translator.decoding import Decoding
from vlmt_translator.frozen import Int8Frozen, pulled_back
from vlmt_translator.int8 import Int8Linear
from vlmt_translator.layers import linear
from vlmt_translator.likeliest import likeliest
from vlmt_translator.loss import token_losses
from vlmt_translator.packing import Vocabulary
from vlmt_translator.recipe import Lora
from vlmt_translator.search import beam_search
from vlmt_translator.training.adapter import add_adapter, narrow_frozen
from vlmt_translator.training.trainer import training_precision
from vlmt_translator.translator import Translator
from vlmt_translator.weights import load_weights

needs_int8 = pytest.mark.skipif(
    choose_precision("int8", "cpu", ["int8"]) != "int8", reason="this processor has no AVX2 instructions"
)


@pytest.fixture
def model(backbone):
    torch.manual_seed(0)
    return load_weights(describe_backbone(backbone, "en", "de"))


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_loss_and_its_gradient_are_torchs_cross_entropy(model, smoothing):
    network = model.network.requires_grad_(False)
    states, labels, weights = torch.randn(600, 32, requires_grad=True), torch.randint(100, (600,)), torch.rand(600)
    ours = token_losses(network, states, labels, smoothing)
    plain = functional.cross_entropy(network.logits(states), labels, reduction="none", label_smoothing=smoothing)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(each @ weights, states) for each in (ours, plain)))


def test_an_adapter_has_the_output_and_gradients_of_pefts_own_forward_pass(model):
    model.network.encoder.layers[0].feed.down.bias = torch.nn.Parameter(torch.randn(32))
    add_adapter(model.network, Lora(rank=3, alpha=5))
    layer, states = model.network.encoder.layers[0].feed.down, torch.randn(2, 5, 64, requires_grad=True)
    assert isinstance(layer, LoraLayer)
    torch.nn.init.normal_(layer.lora_B["default"].weight)
    ours, theirs = layer(states).relu_(), type(layer).forward(layer, states).relu()
    torch.testing.assert_close(ours, theirs)
    inputs = [states, *(each for each in layer.parameters() if each.requires_grad)]
    gradients = (torch.autograd.grad(each.square().mean(), inputs) for each in (ours, theirs))
    torch.testing.assert_close(*gradients)


@needs_int8
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_frozen_maps_in_int8_give_nearly_the_exact_losses_and_gradients(model, smoothing):
    add_adapter(model.network, Lora(rank=3, alpha=5))
    trained = [each for each in model.parameters() if each.requires_grad]
    for each in trained:
        torch.nn.init.normal_(each, std=0.05)
    pairs = (("the dog runs here", "der Hund läuft hier"), ("a cat", "eine Katze"))
    batch = model.batch([model.example(source, None, target) for source, target in pairs])

    def measured():
        losses = model(batch, smoothing)
        return losses, torch.cat([each.flatten() for each in torch.autograd.grad(losses.sum(), trained)])

    exact = measured()
    narrow_frozen(model.network)
    for ours, wanted, limit in zip(measured(), exact, (0.02, 0.2), strict=True):
        assert 0 < (ours - wanted).norm() / wanted.norm() < limit


@needs_int8
@torch.no_grad()
def test_the_way_back_through_an_int8_vocabulary_keeps_probabilities_far_below_the_labels():
    torch.manual_seed(0)
    layer, errors = linear(torch.randn(2000, 16) + 20), torch.zeros(1, 2000)
    layer.weight[1000:] += 3
    errors[0, 5], errors[0, 1000:] = -1, 1e-3
    exact = errors @ layer.weight
    torch.testing.assert_close(pulled_back(Int8Frozen.of_vocabulary(layer), errors), exact, atol=0.05, rtol=0)


@pytest.mark.parametrize(
    ("flags", "asked", "adapter", "chosen"),
    [
        ("avx2 avx512_vnni", "auto", True, "int8"),
        ("avx2 avx512_vnni", "auto", False, "float32"),
        ("avx2 avx512_vnni", "int8", False, "float32"),
        ("avx2 avx512_vnni", "float32", True, "float32"),
        ("avx2 avx512_vnni avx512_bf16", "auto", True, "bfloat16"),
        ("avx2", "auto", True, "float32"),
        ("avx2", "int8", True, "int8"),
        ("sse2", "int8", True, "float32"),
    ],
)
def test_only_an_adapter_is_trained_over_int8(monkeypatch, flags, asked, adapter, chosen):
    monkeypatch.setattr(hardware, "cpu_flags", lambda: frozenset(flags.split()))
    assert training_precision(asked, torch.device("cpu"), adapter) == chosen


@needs_int8
def test_an_int8_map_is_near_the_exact_one_even_beside_a_huge_row():
    torch.manual_seed(0)
    weight, bias, states = torch.randn(96, 128), torch.randn(96), torch.randn(2, 3, 128)
    states[0, 0] *= 1e4
    exact = functional.linear(states, weight, bias)
    assert ((Int8Linear(weight, bias)(states) - exact).norm(dim=-1) / exact.norm(dim=-1)).max() < 0.03


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
@torch.no_grad()
def test_a_narrow_vocabulary_keeps_probabilities_despite_a_large_mean_and_uneven_columns(precision):
    if choose_precision(precision, "cpu", [precision]) != precision:
        pytest.skip("this processor has no AVX2 instructions")
    torch.manual_seed(0)
    columns = torch.tensor([0.01] * 4 + [1.0] * 60)
    layer, states = linear(torch.randn(500, 64) * columns + 20, torch.randn(500)), torch.randn(6, 64) / columns / 4
    exact = layer(states).log_softmax(-1)
    assert (Vocabulary(layer, precision)(states).float().log_softmax(-1) - exact).abs().max() < 0.3


@given(st.lists(st.integers(1, 60), max_size=80), st.integers(1, 400), st.integers(1, 4))
def test_even_batches_keep_every_item_within_the_budget_and_add_at_most_a_round(sizes, budget, lanes):
    order = sorted(range(len(sizes)), key=sizes.__getitem__)
    batches = even_batches(order, sizes, budget, lanes)
    assert [index for batch in batches for index in batch] == order
    assert all(len(batch) == 1 or len(batch) * sizes[batch[-1]] <= budget for batch in batches)
    assert len(batches) < len(list(by_tokens(order, sizes, budget))) + lanes


def test_even_batches_give_every_lane_the_same_work():
    assert [len(batch) for batch in even_batches(range(12), [10] * 12, 50, 2)] == [3, 3, 3, 3]


def test_lanes_run_at_once_on_one_thread_each_and_leave_the_threads_as_they_were(two_threads):
    both = threading.Barrier(2, timeout=60)

    def work(item):
        both.wait()
        return item, torch.get_num_threads()

    assert side_by_side(work, "abcd", torch, 2) == [(item, 1) for item in "abcd"]
    later = []
    thread = threading.Thread(target=lambda: later.append(torch.get_num_threads()))
    thread.start()
    thread.join()
    assert (torch.get_num_threads(), later) == (2, [2])


def test_sentences_come_back_in_order_from_several_lanes(model, two_threads):
    translator, sentences = Translator(model), [" ".join(["the dog", "runs", "here"][: n % 4] * n) for n in range(9)]
    together = translator.translate(sentences, [None] * 9, SearchOptions(beam=2))
    for sentence, (found,) in zip(sentences, together, strict=True):
        ((alone,),) = translator.translate([sentence], [None], SearchOptions(beam=2))
        assert (found.text, found.score) == (alone.text, pytest.approx(alone.score, abs=1e-4))


@pytest.mark.parametrize("size", [3, 700, 6400, 6431])
@pytest.mark.parametrize(("rough", "tolerance"), [(False, 1e-5), (True, 0.1)])
def test_the_likeliest_tokens_are_those_of_a_whole_softmax(size, rough, tolerance):
    logits = torch.randn(5, 2, size, generator=torch.Generator().manual_seed(size)) * 5
    logits[0, 0, -1], logits[..., 1] = 30, -30
    banned = torch.tensor([1])
    expected = logits.log_softmax(-1).index_fill(-1, banned, -torch.inf).topk(min(5, size))
    values, tokens = likeliest(logits, banned, 5, rough)
    assert tokens.equal(expected.indices)
    torch.testing.assert_close(values, expected.values, atol=tolerance, rtol=0)


@torch.no_grad()
def test_live_beams_get_the_logits_that_they_would_beside_dropped_ones(model):
    encoded = model.encode(model.batch([model.example("the dog runs here"), model.example("a cat")]))
    everyone, some = Decoding(model.network, encoded, 3), Decoding(model.network, encoded, 3)
    for each in (everyone, some):
        each.reorder(torch.zeros(2, 3, dtype=torch.long))
    for live in ([0, 1, 2, 3, 4, 5], [0, 2, 3, 4], [2, 3]):
        tokens = torch.randint(3, 50, (2, 3))
        torch.testing.assert_close(some.step(tokens, torch.tensor(live)), everyone.step(tokens).flatten(0, 1)[live])


class Chain:
    """Token 2 is the likeliest start, and is followed by the end. Token 3 leads on to 4, 5, 6 and then the end."""

    def __init__(self, lead=3):
        self.steps, self.table = 0, torch.full((7, 7), -20.0)
        for before, after, logit in ((0, 2, lead), (0, 3, 0), (2, 1, 0), (3, 4, 0), (4, 5, 0), (5, 6, 0), (6, 1, 0)):
            self.table[before, after] = logit

    def step(self, tokens, live):
        self.steps += 1
        return self.table[tokens if live is None else tokens.flatten()[live]]

    def reorder(self, parents):
        pass

    keep = reorder


@pytest.mark.parametrize(
    ("eager", "lead", "alternatives", "steps", "found"),
    [
        (False, 3, 0, 5, [(2,)]),
        (True, 3, 0, 2, [(2,)]),
        (True, 3, 1, 5, [(2,), (3, 4, 5, 6)]),
        (False, 0.4, 0, 5, [(3, 4, 5, 6)]),
        (True, 0.4, 0, 5, [(3, 4, 5, 6)]),
    ],
)
def test_an_eager_search_waits_only_for_beams_that_were_asked_for_or_may_yet_win(
    eager, lead, alternatives, steps, found
):
    conventions = Conventions(prefix=(), source_end=1, unknown=0, mask=0, start=0, end=1, banned=(0,))
    chain, options = Chain(lead), SearchOptions(beam=2, alternatives=alternatives)
    (hypotheses,) = beam_search(chain, [20], conventions, options, torch.device("cpu"), eager)
    assert ([each.tokens for each in hypotheses], chain.steps) == (found, steps)


@pytest.mark.cuda
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("bfloat16", 0.2)])
def test_a_gpu_translates_as_a_cpu_does(backbone, precision, tolerance):
    ref, sentences = describe_backbone(backbone, "en", "de"), ["the dog sits", "a red bird runs here"]
    cpu, gpu = (
        Translator.load(ref, *each).translate(sentences, [None, None], SearchOptions())
        for each in (("cpu", "float32"), ("cuda", precision))
    )
    assert [each[0].score for each in gpu] == pytest.approx([each[0].score for each in cpu], abs=tolerance)
