"""Each short cut gives what the plain way gives."""

import threading
from unittest.mock import Mock

import peft
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft.tuners.lora import LoraLayer
from torch.nn import functional

from tests.tiny import stacks_of
from tests.toy_world import TOY_SPACE, toy_record
from vlmt_common.compute import devices
from vlmt_common.compute.compiled import compiled
from vlmt_common.compute.devices import choose_precision
from vlmt_common.compute.int8 import dense_kernel
from vlmt_common.compute.threads import parallel_map
from vlmt_common.errors import VlmtError
from vlmt_common.messages import SearchOptions
from vlmt_translator.backbones import describe_backbone
from vlmt_translator.backbones.backbone import Conventions
from vlmt_translator.inference.decoding import Decoding
from vlmt_translator.inference.search import beam_search
from vlmt_translator.inference.translator import Translator
from vlmt_translator.modeling.batch import by_tokens, dealt_batches, even_batches
from vlmt_translator.modeling.layers import Architecture, linear
from vlmt_translator.modeling.loss import token_losses
from vlmt_translator.modeling.transformer import Transformer
from vlmt_translator.modeling.vltransformer import VLTransformer
from vlmt_translator.models.weights import load_weights
from vlmt_translator.optimized.frozen import Int8Frozen, input_gradient
from vlmt_translator.optimized.int8 import Int8Linear
from vlmt_translator.optimized.packing import OutputProjection, quantised_output
from vlmt_translator.optimized.rms_norm import RmsNorm
from vlmt_translator.optimized.sparse_decoding import SparseDecoding
from vlmt_translator.optimized.topk import top_k
from vlmt_translator.optimized.unpadded import encode_unpadded
from vlmt_translator.training.adapter import add_adapter, quantise_frozen
from vlmt_translator.training.recipe import Lora
from vlmt_translator.training.trainer import training_precision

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
    torch.nn.init.normal_(layer.lora_B.weight)
    config = peft.LoraConfig(r=3, lora_alpha=5, target_modules=["0"])
    reference = peft.inject_adapter_in_model(config, torch.nn.Sequential(layer.base_layer))[0]
    assert isinstance(reference, LoraLayer)
    reference.lora_A["default"], reference.lora_B["default"] = layer.lora_A, layer.lora_B
    ours, theirs = layer(states).relu_(), reference(states).relu()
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
    quantise_frozen(model.network)
    for ours, wanted, limit in zip(measured(), exact, (0.02, 0.2), strict=True):
        assert 0 < (ours - wanted).norm() / wanted.norm() < limit


@needs_int8
@torch.no_grad()
def test_the_way_back_through_an_int8_vocabulary_keeps_probabilities_far_below_the_labels():
    torch.manual_seed(0)
    layer, errors = linear(torch.randn(2000, 16) + 20), torch.zeros(256, 2000)
    layer.weight[1000:] += 3
    errors[:, 5], errors[:, 1000:] = -1, 1e-3
    exact = errors @ layer.weight
    ours = input_gradient(Int8Frozen.of_output(layer), errors)
    torch.testing.assert_close(ours.mean(0), exact[0], atol=0.1, rtol=0)  # the tail's share is 3
    assert (ours - exact).norm() / exact.norm() < 0.06


@needs_int8
@torch.no_grad()
def test_the_way_back_through_an_int8_vocabulary_keeps_a_long_tail_beside_a_likely_rival():
    torch.manual_seed(0)
    layer, errors = linear(torch.randn(2000, 16)), torch.zeros(256, 2000)
    layer.weight[1000:] += 3
    errors[:, 5], errors[:, 6], errors[:, 1000:] = -1, 0.7, 3e-4  # a tenth of a level each
    exact = errors @ layer.weight
    ours = input_gradient(Int8Frozen.of_output(layer), errors)
    torch.testing.assert_close(ours.mean(0), exact[0], atol=0.15, rtol=0)  # the tail's share is 0.9


@pytest.mark.parametrize(
    ("flags", "asked", "adapter", "chosen"),
    [
        ("avx2 avx512_vnni", "auto", True, "int8"),
        ("avx2 avx512_vnni", "auto", False, "float32"),
        ("avx2 avx512_vnni", "int8", False, "float32"),
        ("avx2 avx512_vnni", "float32", True, "float32"),
        ("avx2 avx512_vnni avx512_bf16", "auto", True, "int8"),
        ("avx2 avx512_vnni avx512_bf16", "bfloat16", True, "bfloat16"),
        ("avx2 avx512_vnni avx512_bf16", "auto", False, "bfloat16"),
        ("avx2 avx512_vnni avx512_bf16 amx_bf16", "auto", True, "bfloat16"),
        ("avx2", "auto", True, "int8"),
        ("avx2", "int8", True, "int8"),
        ("sse2", "int8", True, "float32"),
    ],
)
def test_only_an_adapter_is_trained_over_int8(monkeypatch, flags, asked, adapter, chosen):
    monkeypatch.setattr(devices, "cpu_flags", lambda: frozenset(flags.split()))
    assert training_precision(asked, torch.device("cpu"), adapter) == chosen


def test_the_compiled_norm_and_its_gradient_are_torchs():
    torch.manual_seed(0)
    layer, states = torch.nn.RMSNorm(37, eps=0.1), torch.randn(3, 4, 37, requires_grad=True).transpose(0, 1)
    torch.nn.init.normal_(layer.weight)
    both, slopes = (RmsNorm(layer)(states), layer(states)), torch.randn(4, 3, 37)
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad(each, states, slopes) for each in both))


def test_a_loop_is_compiled_even_with_nowhere_to_keep_it(monkeypatch):
    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", Mock(side_effect=PermissionError))

    @compiled
    def double(values):
        for index in range(len(values)):
            values[index] *= 2

    double(values := torch.arange(3))
    assert values.tolist() == [0, 2, 4]


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
@torch.no_grad()
def test_a_narrow_vocabulary_keeps_probabilities_despite_a_large_mean_and_uneven_columns(precision):
    if choose_precision(precision, "cpu", [precision]) != precision:
        pytest.skip("this processor has no AVX2 instructions")
    torch.manual_seed(0)
    columns = torch.tensor([0.01] * 4 + [1.0] * 60)
    layer, states = linear(torch.randn(500, 64) * columns + 20, torch.randn(500)), torch.randn(6, 64) / columns / 4
    exact = layer(states).log_softmax(-1)
    is_int8 = precision == "int8"
    narrow = Int8Linear(dense_kernel(), quantised_output(layer)) if is_int8 else OutputProjection(layer, torch.bfloat16)
    assert (narrow(states).float().log_softmax(-1) - exact).abs().max() < 0.3


@given(st.lists(st.integers(1, 60), max_size=80), st.integers(1, 400), st.integers(1, 4))
def test_even_batches_keep_every_item_within_the_budget_and_add_at_most_a_round(sizes, budget, lanes):
    order = sorted(range(len(sizes)), key=sizes.__getitem__)
    batches = even_batches(order, sizes, budget, lanes)
    assert [index for batch in batches for index in batch] == order
    assert all(len(batch) == 1 or len(batch) * sizes[batch[-1]] <= budget for batch in batches)
    assert len(batches) < len(list(by_tokens(order, sizes, budget))) + lanes


@given(st.lists(st.integers(1, 60), max_size=80), st.integers(1, 400), st.integers(1, 4))
def test_dealt_batches_hold_every_item_once_and_stay_near_the_budget(sizes, budget, threads):
    batches = dealt_batches(sorted(range(len(sizes)), key=sizes.__getitem__), sizes, budget, threads)
    assert sorted(index for batch in batches for index in batch) == list(range(len(sizes)))
    assert all(0 < sum(sizes[index] for index in batch) <= budget + 2 * max(sizes) for batch in batches)


def test_a_repeated_sentence_is_searched_once_for_each_photo(model, monkeypatch):
    translator, searched = Translator(VLTransformer(model.backbone, TOY_SPACE)), []
    search = translator._search
    monkeypatch.setattr(translator, "_search", lambda some, **more: searched.extend(some) or search(some, **more))
    sentences = ["the dog", "a cat", "the dog", "the dog", "the dog", "the dog"]
    photos = [None, None, None, toy_record("cat"), toy_record("dog"), toy_record("cat")]
    photos[2] = toy_record("cat").take(slice(0))  # nothing was found in it
    found = translator.translate(sentences, photos, SearchOptions())
    assert len(searched) == 4
    assert found[0] == found[2] != found[3] == found[5] != found[4]


@needs_int8
def test_scores_that_are_not_numbers_give_a_clear_error_in_int8_too(model):
    model.network.decoder.final_norm.weight.data.fill_(torch.nan)
    with pytest.raises(VlmtError, match="not numbers"):
        Translator(model, "cpu", "int8", approximate=True)._search([model.example("the dog")], SearchOptions(), ())


def test_even_batches_give_every_lane_the_same_work():
    assert [len(batch) for batch in even_batches(range(12), [10] * 12, 50, 2)] == [3, 3, 3, 3]


def test_lanes_run_at_once_on_one_thread_each_and_leave_the_threads_as_they_were(two_threads):
    both = threading.Barrier(2, timeout=60)

    def work(item):
        both.wait()
        return item, torch.get_num_threads()

    assert parallel_map(work, "abcd", torch, 2) == [(item, 1) for item in "abcd"]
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
@pytest.mark.parametrize("approximate", [False, True])
def test_the_likeliest_tokens_are_those_of_a_whole_softmax(size, approximate):
    logits = torch.randn(10, size, generator=torch.Generator().manual_seed(size)) * 5
    logits[0, -1], logits[1], logits[2, 1] = 30, logits[1].sort().values, 25
    banned = torch.tensor([1])
    shared = logits.index_fill(-1, banned, -torch.inf) if approximate else logits
    expected = shared.log_softmax(-1).index_fill(-1, banned, -torch.inf).topk(min(5, size))
    values, tokens = top_k(logits, banned, 5, approximate)
    assert tokens[values.isfinite()].equal(expected.indices[values.isfinite()])
    torch.testing.assert_close(values, expected.values, atol=1e-5, rtol=0)


@pytest.mark.parametrize("heads", [1, 4])  # one as wide as 64 takes the unrolled loop
@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_sparse_decoding_follows_the_reference_as_beams_move_and_end(heads, seed):
    torch.manual_seed(seed)
    network, sentences = random_network(heads), 4
    real = torch.arange(7) < torch.tensor([[7], [1], [4], [2]])
    encoded = network.encode(torch.randn(4, 7, 64), real, real)
    steppers = [SparseDecoding(stacks_of(network), encoded, 3), Decoding(network, encoded, 3)]
    tokens, live = torch.zeros(4, 1, dtype=torch.long), torch.arange(4)
    for step in range(80):  # long enough for the pools to grow
        assert_near(*(each.step(tokens, live) for each in steppers))
        alive = torch.zeros(tokens.numel()).index_fill_(0, live, 1).view_as(tokens)
        parents = torch.multinomial(alive, 3, replacement=True)
        for each in steppers:
            each.reorder(parents)
        if step in (5, 60):
            sentences -= 1
            for each in steppers:
                each.keep(torch.tensor([sentences, *range(1, sentences)]))
        tokens = torch.randint(50, (sentences, 3))
        live = (torch.rand(sentences, 3) < torch.tensor([1, 0.7, 0.5])).flatten().nonzero()[:, 0]


def assert_near(ours, exact):
    """Now and then, the two round a key or a value to neighbouring bfloat16s."""
    errors = (ours - exact).norm(dim=-1) / exact.norm(dim=-1)
    assert ours.shape == exact.shape and errors.max() < 0.03 and errors.median() < 2e-3


@pytest.mark.parametrize("heads", [1, 4])
@torch.no_grad()
def test_the_unpadded_encoder_follows_the_reference_with_regions_after_the_text(heads):
    torch.manual_seed(0)
    network, texts = random_network(heads), torch.randint(1, 30, (60, 1))
    placed, real = torch.arange(33) < texts, torch.arange(33) < texts + torch.randint(4, (60, 1))
    slots = torch.randn(60, 33, 64)
    ours, exact = encode_unpadded(stacks_of(network), slots, real, placed), network.encode(slots, real, placed)
    assert_near(ours.states[real], exact.states[real])
    assert ours.bias.equal(exact.bias)


def random_network(heads):
    shapes = {"encoder.embedding": (50, 64), "decoder.embedding": (50, 64), "output": (50, 64)}
    for stack, blocks in (("encoder", ["attention"]), ("decoder", ["attention", "cross"])):
        maps = [f"{block}.{name}" for block in blocks for name in ("query", "key", "value", "out")]
        shapes |= {f"{stack}.layers.0.{name}": (64, 64) for name in (*maps, "feed.up", "feed.down")}
        shapes |= {f"{stack}.layers.0.{block}_norm": (64,) for block in (*blocks, "feed")}
        shapes[f"{stack}.distances"] = (32, heads)
    weights = {f"{name}.weight": torch.randn(shape) / (4 if len(shape) == 2 else 1) for name, shape in shapes.items()}
    network = Transformer(Architecture(heads, heads, 512, norm="rms", norm_first=True), weights)
    for name, layer in network.named_modules():
        if name.endswith((".key", ".value")):  # as a pool keeps them
            layer.register_forward_hook(lambda _layer, _inputs, output: output.bfloat16().float())
    return network


class Chain:
    """Token 2 is the most probable start, and is followed by the end. Token 3 leads on to 4, 5, 6 and then the end."""

    def __init__(self, lead=3):
        self.steps, self.table = 0, torch.full((7, 7), -20.0)
        for before, after, logit in ((0, 2, lead), (0, 3, 0), (2, 1, 0), (3, 4, 0), (4, 5, 0), (5, 6, 0), (6, 1, 0)):
            self.table[before, after] = logit

    def step(self, tokens, live):
        self.steps += 1
        return self.table[tokens if live is None else tokens.flatten()[live]]

    def logits(self, states):
        return states

    def reorder(self, parents):
        pass

    keep = reorder


@pytest.mark.parametrize(
    ("approximate", "lead", "alternatives", "steps", "found"),
    [
        (False, 3, 0, 5, [(2,)]),
        (True, 3, 0, 2, [(2,)]),
        (True, 3, 1, 5, [(2,), (3, 4, 5, 6)]),
        (False, 0.4, 0, 5, [(3, 4, 5, 6)]),
        (True, 0.4, 0, 5, [(3, 4, 5, 6)]),
    ],
)
def test_an_eager_search_waits_only_for_beams_that_were_asked_for_or_may_yet_win(
    approximate, lead, alternatives, steps, found
):
    conventions = Conventions(prefix=(), source_end=1, unknown=0, mask=0, start=0, end=1, banned=(0,))
    chain, options = Chain(lead), SearchOptions(beam=2, alternatives=alternatives)
    (hypotheses,) = beam_search(chain, [20], conventions, options, torch.device("cpu"), approximate)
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
