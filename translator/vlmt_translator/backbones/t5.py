"""T5 as a backbone. Its files are read directly, which spares the seconds that importing transformers takes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING

from pydantic import PositiveInt

from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_code
from vlmt_translator.backbones import languages
from vlmt_translator.backbones.backbone import Backbone, Conventions
from vlmt_translator.backbones.hub import HubModel, JsonFile
from vlmt_translator.backbones.t5_tokeniser import T5Tokeniser

if TYPE_CHECKING:
    from tokenizers import Tokenizer

    from vlmt_translator.modeling.transformer import Transformer

_LANGUAGE_TOKEN = re.compile(r"<2([a-z]{2,3}(?:[-_]\w+)?)>")
_RENAMES = (
    (r"block\.0\.layer\.0\.SelfAttention\.relative_attention_bias", "distances"),
    (r"layer\.0\.layer_norm", "attention_norm"),
    (r"^(decoder.*)layer\.1\.layer_norm", r"\1cross_norm"),
    (r"layer\.\d\.layer_norm", "feed_norm"),
    (r"layer\.0\.SelfAttention", "attention"),
    (r"layer\.1\.EncDecAttention", "cross"),
    (r"layer\.\d\.DenseReluDense", "feed"),
    (r"final_layer_norm", "final_norm"),
    (r"\.block\.", ".layers."),
    *((rf"\.{old}\.", f".{new}.") for old, new in {"q": "query", "k": "key", "v": "value", "o": "out"}.items()),
    *((rf"\.{old}\.", f".{new}.") for old, new in {"wi(_1)?": "up", "wi_0": "gate", "wo": "down"}.items()),
)


class _Config(JsonFile):
    d_model: PositiveInt
    num_heads: PositiveInt
    num_layers: PositiveInt
    num_decoder_layers: PositiveInt | None = None
    n_positions: PositiveInt = 512
    feed_forward_proj: str = "relu"
    layer_norm_epsilon: float = 1e-6
    relative_attention_max_distance: PositiveInt = 128
    tie_word_embeddings: bool = True
    scale_decoder_outputs: bool | None = None
    eos_token_id: int = 1
    decoder_start_token_id: int | None = None
    task_specific_params: dict[str, dict[str, object]] | None = None


def pair(model: HubModel, source_language: str | None, target_language: str | None) -> tuple[str, str]:
    """A T5 that lists no tasks and has no language tokens was trained for one pair, which only the user knows."""
    pairs = _prefixes(model)
    if not pairs and (targets := _language_tokens(model)):
        target = languages.choose(model.name, "to", target_language, targets)
        return language_code(source_language or "en"), languages.tag(target, targets)
    if not pairs:
        if target_language is None:
            raise VlmtError(f"{model.name} does not say which language it translates into: name it with --to.")
        return language_code(source_language or "en"), language_code(target_language)
    source = languages.choose(model.name, "from", source_language, {source for source, _ in pairs})
    return source, languages.choose(model.name, "to", target_language, [to for of, to in pairs if of == source])


def _prefixes(model: HubModel) -> dict[tuple[str, str], str]:
    """The words that tell T5 what to do, for each pair of languages."""
    tasks = model.settings(_Config).task_specific_params or {}
    return {
        (match[1], match[2]): str(tasks[task].get("prefix", "")).strip()
        for task in tasks
        if (match := re.match(r"translation_(.+)_to_(.+)", task))
    }


def _language_tokens(model: HubModel) -> dict[str, str]:
    """MADLAD-400 is told its target by a token such as ``<2de>``, and reads any source."""
    return {match[1]: piece for piece in _tokenizer(model).get_vocab() if (match := _LANGUAGE_TOKEN.fullmatch(piece))}


def _prefix(model: HubModel, source: str, target: str) -> str:
    if words := _prefixes(model):
        return words[pair(model, source, target)]
    targets = _language_tokens(model)
    return targets[languages.choose(model.name, "to", target, targets)] if targets else ""


def load(model: HubModel, source_language: str, target_language: str) -> Backbone:
    config, tokenizer = model.settings(_Config), _tokenizer(model)
    tokenizer.no_padding()
    # Before T5Tokeniser, after which a language token that is marked as special would be read as letters.
    prefix = tokenizer.encode(_prefix(model, source_language, target_language), add_special_tokens=False).ids
    tokeniser = T5Tokeniser(tokenizer, german=target_language == "de")
    network = _network(model, config)
    end = config.eos_token_id
    unused = range(tokenizer.get_vocab_size(), len(network.decoder.embedding))
    conventions = Conventions(
        prefix=tuple(prefix),
        source_end=end,
        unknown=tokeniser.unknown,
        mask=tokenizer.token_to_id("<extra_id_0>") or tokeniser.unknown,
        start=config.decoder_start_token_id or 0,
        end=end,
        banned=(*sorted(tokeniser.unwritten - {end}), *unused),
    )
    return Backbone(network, tokeniser, conventions)


def _tokenizer(model: HubModel) -> Tokenizer:
    from tokenizers import Tokenizer

    path = model.file("tokenizer.json", "spiece.model")
    try:
        if path.suffix == ".json":
            return Tokenizer.from_file(str(path))
        from transformers import T5Tokenizer

        return T5Tokenizer.from_pretrained(path.parent).backend_tokenizer
    except Exception as error:  # tokenizers raises nothing narrower
        raise VlmtError(f"{path} is no tokeniser ({error}): copy the model again.") from error


def _network(model: HubModel, config: _Config) -> Transformer:
    from vlmt_translator.backbones.checks import check_activation, check_complete
    from vlmt_translator.modeling.layers import Architecture
    from vlmt_translator.modeling.transformer import Transformer

    projection = config.feed_forward_proj
    scaled = config.tie_word_embeddings if config.scale_decoder_outputs is None else config.scale_decoder_outputs
    architecture = Architecture(
        encoder_heads=config.num_heads,
        decoder_heads=config.num_heads,
        max_positions=config.n_positions,
        activation="gelu_new" if projection == "gated-gelu" else projection.removeprefix("gated-"),
        norm="rms",
        norm_first=True,
        epsilon=config.layer_norm_epsilon,
        scale_attention=False,
        output_scale=config.d_model**-0.5 if scaled else 1.0,
        max_distance=config.relative_attention_max_distance,
        fits_float16=False,  # it was trained in bfloat16, and its feed-forward outputs grow far beyond
        sparse_hidden=projection == "relu",
    )
    check_activation(model.name, architecture)
    weights = {}
    for name, value in model.weights().items():
        for old, new in _RENAMES:
            name = re.sub(old, new, name)
        weights[name] = value
    for copy in ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight"):  # a file may keep any one of the three
        if copy in weights:
            weights.setdefault("shared.weight", weights.pop(copy))
    check_complete(model.name, weights, (f"{name}.weight" for name in _needed(config)))
    shared = weights["shared.weight"]
    output = weights.get("lm_head.weight", shared)
    weights |= {"encoder.embedding.weight": shared, "decoder.embedding.weight": shared}
    weights["output.weight"] = shared if output is shared or output.equal(shared) else output
    return Transformer(architecture, weights)


def _needed(config: _Config) -> Iterator[str]:
    maps = ("query", "key", "value", "out")
    feed = ("up", "down", "gate") if config.feed_forward_proj.startswith("gated-") else ("up", "down")
    yield "shared"
    for stack, depth, blocks in (
        ("encoder", config.num_layers, {"attention": maps, "feed": feed}),
        ("decoder", config.num_decoder_layers or config.num_layers, {"attention": maps, "cross": maps, "feed": feed}),
    ):
        yield from (f"{stack}.distances", f"{stack}.final_norm")
        for place, block in product(range(depth), blocks):
            yield f"{stack}.layers.{place}.{block}_norm"
            yield from (f"{stack}.layers.{place}.{block}.{part}" for part in blocks[block])
