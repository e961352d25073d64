"""What every backbone must do, with its own library as the oracle."""

import hashlib
import shutil
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pytest
import torch

from tests.tiny import ANIMALS, TOY_SPACE, stacks_of, toy_record
from tests.translator.backbones import libraries
from vlmt_common.compute.devices import usable_precision
from vlmt_common.messages import Located, PhotoRef, Row, SearchOptions, TrainWork, TranslateWork
from vlmt_common.store.feature_store import store_for
from vlmt_translator import service
from vlmt_translator.backbones import describe_backbone, load_backbone
from vlmt_translator.inference.decoding import Decoding
from vlmt_translator.inference.search import beam_search
from vlmt_translator.inference.translator import Translator
from vlmt_translator.modeling.vltransformer import VLTransformer
from vlmt_translator.models.folder import reference
from vlmt_translator.models.weights import load_weights
from vlmt_translator.optimized.sparse_decoding import SparseDecoding
from vlmt_translator.optimized.unpadded import encode_unpadded
from vlmt_translator.training.recipe import load_recipe

BUILDERS = {
    "t5": libraries.t5,
    "t5-gated-untied": partial(libraries.t5, feed_forward_proj="gated-gelu", tie_word_embeddings=False),
    "t5-small": lambda folder: libraries.Transformers("google-t5/t5-small", "translate English to German: "),
    "fsmt": libraries.fsmt,
    "fsmt-untied": partial(libraries.fsmt, tied=False),
    "marian": libraries.marian,
    "marian-multilingual": partial(libraries.marian, target="gem", language_tokens=("deu", "nld"), separate=True),
    "fairseq": libraries.Fairseq,
    "fairseq-pre-norm": partial(
        libraries.Fairseq,
        activation_fn="gelu",
        encoder_normalize_before=True,
        decoder_normalize_before=True,
        encoder_learned_pos=True,
        decoder_learned_pos=True,
        layernorm_embedding=True,
        no_scale_embedding=True,
        share_all_embeddings=False,
    ),
}
MARKS = {"t5-small": pytest.mark.slow, "fairseq": pytest.mark.fairseq, "fairseq-pre-norm": pytest.mark.fairseq}
PAIRS = [
    ("the dog runs here", "der Hund läuft hier"),
    ("a cat", "eine Katze sitzt hier rot blau, der Mann ist ein Mann"),
    ('A man\'s T-shirt is "red", the blue horse sits here.', "Pferd"),
    ("woman", "Frau!"),
    ("the bird is blue, the bird is red", "der Vogel ist blau"),
    ("a horse sits", "ein Pferd sitzt"),
]
close = partial(torch.testing.assert_close, atol=1e-4, rtol=1e-4)


EVERY = [pytest.param(name, marks=MARKS.get(name, ())) for name in BUILDERS]
SMALL = [each for each in EVERY if each.values != ("t5-small",)]  # training that one takes minutes


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return cache(lambda name: BUILDERS[name](tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="module", params=EVERY)
def library(request, build):
    return build(request.param)


@pytest.fixture(scope="module")
def ref(library):
    return describe_backbone(str(library.folder), None, "de")


@pytest.fixture(scope="module")
def model(ref):
    """With a visual part that has never been trained."""
    torch.manual_seed(0)
    return VLTransformer(load_backbone(ref), TOY_SPACE).requires_grad_(False)


def logits(model, *examples):
    return model.logits(model.batch(examples))


def with_photos(model):
    photos = [toy_record("dog", 1, 4), None, toy_record("cat", 2, 1), toy_record("bird", 3, 3), None, None]
    return [model.example(source, photo, target) for (source, target), photo in zip(PAIRS, photos, strict=True)]


def test_a_source_has_the_librarys_tokens(library, model):
    for source, _ in PAIRS:
        assert model.example(source).source == library.source_tokens(source)


def test_a_target_comes_back_from_its_tokens(model):
    tokeniser = model.backbone.tokeniser
    for text in ("der Hund läuft hier", 'Ein T-Shirt ist "rot", der Hund läuft!'):
        tokens = tokeniser.encode_target(text)
        assert tokeniser.decode(tokens) == text
        assert len(tokeniser.target_pieces(tokens)) == len(tokens)
    assert "".join(tokeniser.target_pieces(tokeniser.encode_target("der Hund läuft"))) == " der Hund läuft"


def test_only_the_mask_is_special_in_a_source(model):
    conventions = model.backbone.conventions
    words = model.example("a </s> <pad> >>nld<< dog").source[len(conventions.prefix) : -1]
    assert conventions.source_end not in words
    encode = model.backbone.tokeniser.encode_source
    hidden = [*conventions.prefix, *encode("the"), conventions.mask, *encode("runs"), conventions.source_end]
    assert model.example("the <mask> runs").source == hidden


def test_without_regions_the_logits_are_the_librarys(library, model):
    for source, target in PAIRS:
        example = model.example(source, None, target)
        close(logits(model, example), library.logits(example.source, example.target))


@pytest.mark.parametrize("beam", [1, 4])
def test_search_finds_what_the_library_finds(library, model, beam):
    conventions, limit = model.backbone.conventions, 40
    examples = [model.example(source) for source, _ in PAIRS]
    decoder = Decoding(model.network, model.encode(model.batch(examples)), beam)
    found = beam_search(decoder, [limit] * len(examples), conventions, SearchOptions(beam=beam), torch.device("cpu"))
    ours = [[*best.tokens, *[conventions.end] * (not best.truncated)] for best, *_ in found]
    assert ours == [library.generate(each.source, beam, limit, conventions.banned) for each in examples]
    assert len({best.tokens for best, *_ in found if not best.truncated}) > 1


@pytest.mark.parametrize("kind", [Decoding, SparseDecoding])
def test_decoding_step_by_step_equals_decoding_the_whole_target(model, kind):
    batch = model.batch(with_photos(model))
    encoded = model.encode(batch)
    inputs = batch.inputs.repeat(1, 3)  # long enough for the cache to grow
    decoder = kind(model.network if kind is Decoding else stacks_of(model.network), encoded, beam=1)
    steps = torch.cat([decoder.step(tokens) for tokens in inputs.split(1, dim=1)], 1)
    tolerance = 1e-4 if kind is Decoding else 0.1  # the other keeps keys and values in bfloat16
    torch.testing.assert_close(steps, model.network.decode(encoded, inputs), atol=tolerance, rtol=0)


@pytest.mark.parametrize("precision", ["float32", usable_precision("int8", "cpu", ["int8"])])
def test_the_compiled_encoder_follows_the_plain_one(model, precision):
    slots, real, placed = model.inputs(model.batch(with_photos(model)))
    ours = encode_unpadded(stacks_of(model.network, precision), slots.detach(), real, placed).states[real]
    exact = model.network.encode(slots, real, placed).states[real]
    assert (ours - exact).norm() / exact.norm() < (0.02 if precision == "float32" else 0.15)


def test_regions_matter_and_their_order_does_not(model):
    example = with_photos(model)[0]
    close(logits(model, replace(example, regions=example.regions.take([2, 0, 3, 1]))), logits(model, example))
    assert (
        logits(model, replace(example, regions=toy_record("cat", 5, 4))) - logits(model, example)
    ).abs().max() > 0.01


def test_padding_changes_nothing(model):
    examples = with_photos(model)
    close(logits(model, *examples), torch.cat([logits(model, example) for example in examples]))


def test_a_token_does_not_see_those_after_it(model):
    example = model.example("the dog", toy_record("dog"), "der Hund läuft hier rot")
    changed = [*example.target[:2], *(token + 1 for token in example.target[2:])]
    before, after = logits(model, example), logits(model, replace(example, target=changed))
    close(before[:3], after[:3])
    assert (before[3] - after[3]).abs().max() > 0.01


SOURCE = "a <mask> sits"


@pytest.mark.parametrize("lora", [{"rank": 8, "alpha": 16}, None], ids=["adapter", "full"])
@pytest.mark.parametrize("kind", SMALL)
def test_it_learns_what_only_the_regions_tell_and_keeps_it_when_moved(
    build, kind, lora, settings, tmp_path, monkeypatch
):
    monkeypatch.chdir(build(kind).folder.parent)
    ref = describe_backbone(build(kind).folder.name, None, "de")
    records = {f"{animal}-{seed}": toy_record(animal, seed) for animal in ANIMALS for seed in range(8)}
    digests = {name: hashlib.sha256(name.encode()).hexdigest() for name in records}
    store_for(settings, TOY_SPACE).write({digests[name]: record for name, record in records.items()})
    rows = [
        (Row(source=SOURCE, photo=PhotoRef(name=name), target=ANIMALS[name.split("-")[0]]), Located(digest=digest))
        for name, digest in digests.items()
    ]
    changes = {"lora": lora, "epochs": 120, "photo_repeats": 1, "learning_rate": 5e-3, "photo_dropout": 0}
    recipe = load_recipe(overrides=changes | {"masking": {"hide_sentences": 0}}).model_dump(mode="json")
    work = TrainWork(name="toy", base=ref, recipe=recipe, features=TOY_SPACE, precision="float32")
    report = service.train(settings, work, rows, rows, lambda progress: None)

    monkeypatch.chdir(tmp_path)
    trained = reference(Path(shutil.move(report.folder, tmp_path / "moved")))
    assert (trained.runtime, trained.backbone) == (ref.runtime, ref.backbone)
    assert (tmp_path / "moved" / ("adapter.safetensors" if lora else "backbone.safetensors")).is_file()

    def translations(animals):
        photos = [toy_record(animal, seed=100 + index) for index, animal in enumerate(animals)]
        translate = TranslateWork(model=trained, precision="float32")
        return [each.text for each in service.translate(settings, translate, [Row(source=SOURCE)] * 4, photos)]

    animals, answers = list(ANIMALS), list(ANIMALS.values())
    assert translations(animals) == answers
    assert all(text != answer for text, answer in zip(translations(animals[::-1]), answers, strict=True))

    loaded = load_weights(trained)
    examples = [loaded.example(SOURCE, loaded.regions(records[row.photo.name]), row.target) for row, _ in rows]
    assert loaded(loaded.batch(examples)).mean().item() == pytest.approx(report.valid_loss, abs=2e-3)


def test_attention_is_a_share_for_every_piece_and_region(ref):
    translator = Translator(VLTransformer(load_backbone(ref), TOY_SPACE))
    attention = translator.attention("the dog runs", toy_record("dog"), "der Hund läuft")
    assert attention.weights.shape == (len(attention.target), len(attention.source) + len(attention.regions))
    assert attention.weights.sum(1) == pytest.approx(1, abs=1e-4)
