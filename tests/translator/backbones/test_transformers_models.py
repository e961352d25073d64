"""Choosing languages, and refusing what cannot be loaded, for T5, Marian and FSMT."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from tests.tiny import tiny_t5
from tests.translator.backbones import libraries
from vlmt_common.errors import VlmtError
from vlmt_translator.backbones import describe_backbone, load_backbone
from vlmt_translator.models.catalog import resolve


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return {
        "marian": libraries.marian(tmp_path_factory.mktemp("marian")),
        "fsmt": libraries.fsmt(tmp_path_factory.mktemp("fsmt")),
    }


@pytest.fixture(scope="module")
def originals(built, tmp_path_factory):
    return {"t5": tiny_t5(tmp_path_factory.mktemp("t5"))} | {kind: each.folder for kind, each in built.items()}


@pytest.fixture
def copy(originals, tmp_path):
    return lambda kind: shutil.copytree(originals[kind], tmp_path / kind)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def load(folder):
    return load_backbone(describe_backbone(str(folder), None, "de"))


def pair(ref):
    return f"{ref.source_language}>{ref.target_language}"


@pytest.mark.parametrize("kind", ["marian", "fsmt"])
def test_a_model_of_one_pair_needs_neither_language(originals, kind):
    assert pair(describe_backbone(str(originals[kind]), None, None)) == "en>de"


def test_t5_needs_a_target_only_when_it_has_several(copy):
    folder = copy("t5")
    with pytest.raises(VlmtError, match="choose one of de, fr with --to"):
        describe_backbone(str(folder), None, None)
    edit(folder / "config.json", task_specific_params={"translation_fr_to_de": {"prefix": "French to German: "}})
    assert pair(describe_backbone(str(folder), None, None)) == "fr>de"


@pytest.mark.parametrize("kind", ["t5", "marian", "fsmt"])
def test_languages_may_be_spelled_in_any_usual_way(originals, settings, kind):
    for source, target in (("English", "German"), ("EN-us", "de_AT"), ("eng", "deu"), (" en", "DE ")):
        assert pair(resolve(settings, str(originals[kind]), source, target)) == "en>de"


@pytest.mark.parametrize("kind", ["t5", "marian", "fsmt"])
def test_another_pair_is_refused_by_name(originals, kind):
    with pytest.raises(VlmtError, match=rf"{kind}\d+ does not translate into 'cs', only into de"):
        describe_backbone(str(originals[kind]), "en", "cs")
    with pytest.raises(VlmtError, match="does not translate from 'de', only from en"):
        describe_backbone(str(originals[kind]), "de", "en")


def multilingual(folder, source, target, tokens):
    """The last ordinary pieces become language tokens."""
    ids = json.loads((folder / "vocab.json").read_bytes())
    names = dict(zip(list(ids)[-2::-1], (f">>{code}<<" for code in tokens), strict=False))
    (folder / "vocab.json").write_text(json.dumps({names.get(piece, piece): index for piece, index in ids.items()}))
    edit(folder / "tokenizer_config.json", source_lang=source, target_lang=target)
    return str(folder)


@pytest.mark.parametrize(
    ("asked", "called", "token"),
    [
        ("de", "de", "deu"),
        ("pt", "pt", "pt"),
        ("pt-br", "pt-BR", "pt_BR"),
        ("zh-Hant", "zh-Hant", "cmn_Hant"),
        ("cmn_Hans", "zh-Hans", "cmn_Hans"),
        ("zh", "zh-Hans", "cmn_Hans"),
        ("arb", "arb", "arb"),
    ],
)
def test_a_marian_of_many_targets_is_told_which(copy, settings, asked, called, token):
    name = multilingual(copy("marian"), "eng", "mul", ["deu", "pt", "pt_BR", "cmn_Hans", "cmn_Hant", "ara", "arb"])
    ref = resolve(settings, name, None, asked)
    backbone = load_backbone(ref)
    assert pair(ref) == f"en>{called}"
    assert backbone.tokeniser.source_pieces(backbone.source_tokens("the"))[0] == f" >>{token}<<"
    assert set(backbone.conventions.prefix) < set(backbone.conventions.banned)


@pytest.mark.parametrize(
    ("asked", "complaint"),
    [(None, "one of cmn_Hans, cmn_Hant, deu with"), ("fr", "not translate")],
)
def test_a_marian_of_many_targets_does_not_guess(copy, asked, complaint):
    with pytest.raises(VlmtError, match=complaint):
        describe_backbone(multilingual(copy("marian"), "en", "ROMANCE", ["deu", "cmn_Hans", "cmn_Hant"]), None, asked)


@pytest.mark.parametrize("sources", ["ROMANCE", "roa", "mul", "fr+es", "fra", "cat_fra_spa", "es_fr", "fr+pt_br"])
def test_a_marian_of_many_sources_takes_any_of_them(copy, sources):
    assert pair(describe_backbone(multilingual(copy("marian"), sources, "eng", []), "fr", None)) == "fr>en"


def test_a_list_of_sources_joined_by_underscores_is_checked(copy):
    with pytest.raises(VlmtError, match="only from cat, oci, spa"):
        describe_backbone(multilingual(copy("marian"), "cat_oci_spa", "en", []), "de", None)


def test_a_tied_marian_ignores_the_stale_output_layer_of_an_older_conversion(copy, backbones):
    path = copy("marian") / "model.safetensors"
    weights = {name: each.clone() for name, each in load_file(path).items()}
    save_file(weights | {"lm_head.weight": torch.randn_like(weights["model.shared.weight"])}, path)
    torch.testing.assert_close(load(path.parent).network.state_dict(), backbones["marian"].network.state_dict())


def test_a_t5_laid_out_as_madlad_400_loads_and_gets_its_language_token(copy):
    import transformers

    folder = copy("t5")
    before, weights = load(folder).network, load_file(folder / "model.safetensors")
    weights["decoder.embed_tokens.weight"] = weights.pop("shared.weight")
    weights["lm_head.weight"] = torch.randn_like(weights["decoder.embed_tokens.weight"])
    shards = {name: f"pytorch_model-{place % 2}.bin" for place, name in enumerate(weights)}
    for shard in set(shards.values()):
        torch.save({name: weights[name].clone() for name in weights if shards[name] == shard}, folder / shard)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": shards}))
    (folder / "model.safetensors").unlink()
    edit(folder / "config.json", task_specific_params=None)
    pieces = (folder / "tokenizer.json").read_text(encoding="utf-8")
    (folder / "tokenizer.json").write_text(pieces.replace("▁German", "<2de>").replace("▁French", "<2ko>"), "utf-8")

    backbone = load(folder)
    assert (
        backbone.source_tokens("the dog")
        == transformers.AutoTokenizer.from_pretrained(folder)("<2de> the dog").input_ids
    )
    assert "<2de>" in backbone.tokeniser.source_pieces(backbone.conventions.prefix)
    assert backbone.network.encoder.embedding.equal(before.encoder.embedding)
    assert backbone.network.output.weight.equal(weights["lm_head.weight"])
    with pytest.raises(VlmtError, match="only into de, ko"):
        describe_backbone(str(folder), None, "fr")


@pytest.mark.parametrize("kind", ["marian", "fsmt"])
@given(text=st.text("ab Tß-'\"&.,„“’…（1\u00a0%", max_size=30))
def test_any_text_has_the_librarys_tokens(built, backbones, kind, text):
    assert backbones[kind].source_tokens(text) == built[kind].source_tokens(" ".join(text.split()))


@pytest.fixture(scope="module")
def backbones(built):
    return {kind: load(each.folder) for kind, each in built.items()}


@pytest.mark.parametrize("kind", ["marian", "fsmt"])
def test_the_half_precision_pickles_of_older_releases_load_with_their_tables_tied(copy, built, backbones, kind):
    folder = copy(kind)
    torch.save(
        {name: each.half() for name, each in built[kind].model.state_dict().items()}, folder / "pytorch_model.bin"
    )
    (folder / "model.safetensors").unlink()
    network = load(folder).network
    assert network.output.weight is network.encoder.embedding is network.decoder.embedding
    torch.testing.assert_close(network.state_dict(), backbones[kind].network.state_dict(), atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    ("kind", "changes", "complaint"),
    [
        ("t5", {"model_type": "m2m_100"}, "is a 'm2m_100' model: choose a T5, Marian, FSMT or fairseq"),
        ("t5", {"feed_forward_proj": "gated-mish"}, "activation 'mish'"),
        ("t5", {"num_heads": None}, "num_heads"),
        ("t5", {"num_layers": 3}, "lacks .* weights"),
        ("marian", {"activation_function": "mish"}, "activation 'mish'"),
        ("marian", {"encoder_layers": 3}, r"lacks 16 weights, such as encoder\.layers\.2"),
        ("fsmt", {"decoder_layers": 1}, r"plain Transformer lacks, such as decoder\.layers\.1"),
        ("fsmt", {"langs": "en"}, "langs"),
    ],
)
def test_a_configuration_that_does_not_fit_is_refused(copy, kind, changes, complaint):
    folder = copy(kind)
    edit(folder / "config.json", **changes)
    with pytest.raises(VlmtError, match=complaint):
        load(folder)


@pytest.mark.parametrize(("kind", "file"), [("marian", "vocab.json"), ("fsmt", "vocab-tgt.json")])
def test_another_models_vocabulary_is_refused(copy, kind, file):
    folder = copy(kind)
    edit(folder / file, another=len(json.loads((folder / file).read_bytes())))
    with pytest.raises(VlmtError, match="its vocabulary lists"):
        load(folder)


@pytest.mark.parametrize("kind", ["t5", "marian", "fsmt"])
def test_a_missing_weight_is_refused(copy, kind):
    path = copy(kind) / "model.safetensors"
    weights = load_file(path)
    save_file(
        {name: weights[name].clone() for name in sorted(weights) if "decoder" not in name or ".1." not in name}, path
    )
    with pytest.raises(VlmtError, match=r"lacks \d+ weights"):
        load(path.parent)


NEEDED = {
    "t5": ["tokenizer.json"],
    "marian": ["source.spm", "target.spm", "vocab.json", "tokenizer_config.json"],
    "fsmt": ["merges.txt", "vocab-src.json", "vocab-tgt.json"],
}


@pytest.mark.parametrize("content", [None, b"", b"<html>Not found</html>\xff"], ids=["missing", "empty", "a web page"])
@pytest.mark.parametrize(
    ("kind", "file"), [(kind, file) for kind in NEEDED for file in ("config.json", "model.safetensors", *NEEDED[kind])]
)
def test_a_missing_or_damaged_file_is_named(copy, kind, file, content):
    path = copy(kind) / file
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(VlmtError, match=file):
        load(path.parent)


def test_describing_imports_neither_torch_nor_transformers(originals):
    program = """import sys; from vlmt_translator.backbones import describe_backbone
for name in sys.argv[1:]: describe_backbone(name, None, "de")
print({"torch", "transformers", "sacremoses"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", program, *originals.values()], text=True) == "set()\n"
