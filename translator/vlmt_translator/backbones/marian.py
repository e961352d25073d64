"""Marian, the architecture of the OPUS-MT models, as a backbone.

A model with several targets gets its ``>>xx<<`` token from the target language. One that reads a family of languages
does not list them, so its source language is not checked.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import PositiveInt

from vlmt_common.errors import VlmtError
from vlmt_translator.backbones import languages
from vlmt_translator.backbones.backbone import Backbone, Conventions
from vlmt_translator.backbones.hub import HubModel, JsonFile

if TYPE_CHECKING:
    from vlmt_translator.modeling.transformer import Transformer

_LANGUAGE_TOKEN = re.compile(r">>(\w+)<<")
_SPECIAL = re.compile(rf"</?s>|<pad>|<unk>|{_LANGUAGE_TOKEN.pattern}")


class _Config(JsonFile):
    d_model: PositiveInt
    encoder_layers: PositiveInt
    decoder_layers: PositiveInt
    encoder_attention_heads: PositiveInt
    decoder_attention_heads: PositiveInt
    decoder_start_token_id: int
    eos_token_id: int = 0
    max_position_embeddings: PositiveInt = 1024
    activation_function: str = "gelu"
    scale_embedding: bool = False
    tie_word_embeddings: bool = True
    share_encoder_decoder_embeddings: bool = True


class _TokeniserConfig(JsonFile):
    source_lang: str | None = None  # one language, several joined by "+" or "_", or a family
    target_lang: str | None = None
    separate_vocabs: bool = False


def pair(model: HubModel, source_language: str | None, target_language: str | None) -> tuple[str, str]:
    sources = _named(model.settings(_TokeniserConfig, "tokenizer_config.json").source_lang)
    if not sources:  # the files do not list a family's members, and the model need not be told which it reads
        sources = [source_language or "mul"]
    source = languages.choose(model.name, "from", source_language, sources)
    targets = _targets(model, target_language)
    target = languages.choose(model.name, "to", target_language, targets)
    return languages.tag(source, sources), languages.tag(target, targets)


def _named(setting: str | None) -> list[str]:
    # An underscore also comes before a region or a script, as in pt_BR and cmn_Hans.
    codes = re.split(r"\+" if "+" in setting else r"_(?=[a-z]{2,3}(?:_|$))", setting) if setting else []
    return [] if any(map(languages.is_family, codes)) else codes


def _targets(model: HubModel, asked: str | None) -> dict[str, tuple[int, ...]]:
    """Each target language, and what to put before a source to get it."""
    pieces = model.vocabulary("vocab.json")
    targets: dict[str, tuple[int, ...]] = {
        match[1]: (index,) for index, piece in enumerate(pieces) if (match := _LANGUAGE_TOKEN.fullmatch(piece))
    }
    named = _named(model.settings(_TokeniserConfig, "tokenizer_config.json").target_lang)
    if len(named) == 1 and not languages.matching(named[0], targets):
        targets[named[0]] = ()
    if not (targets or asked):
        raise VlmtError(f"{model.name} does not say which language it translates into: name it with --to.")
    return targets or {str(asked): ()}


class _Side:
    """SentencePiece cuts the text, but the ids are those of a vocabulary of Marian's own."""

    def __init__(self, model_file: Path, pieces: Sequence[str]) -> None:
        from sentencepiece import SentencePieceProcessor

        self._cutter = SentencePieceProcessor()
        try:
            self._cutter.load_from_serialized_proto(model_file.read_bytes())
        except RuntimeError as error:
            raise VlmtError(f"{model_file} is no SentencePiece model: copy the model again.") from error
        self.pieces, self.unknown = pieces, pieces.index("<unk>")
        self.specials = frozenset(index for index, piece in enumerate(pieces) if _SPECIAL.fullmatch(piece))
        self._ids = {piece: index for index, piece in enumerate(pieces) if index not in self.specials}

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(piece, self.unknown) for piece in self._cutter.encode(text, out_type=str)]

    def decode(self, tokens: Sequence[int]) -> str:
        # A joint vocabulary has pieces that this side's SentencePiece model lacks, and leaves as they are.
        return str(self._cutter.decode_pieces([self.pieces[token] for token in tokens])).replace("▁", " ").strip()

    def labels(self, tokens: Sequence[int]) -> list[str]:
        return [" " * (token in self.specials) + self.pieces[token].replace("▁", " ") for token in tokens]


class MarianTokeniser:
    def __init__(self, model: HubModel) -> None:
        pieces = model.vocabulary("vocab.json")
        separate = model.settings(_TokeniserConfig, "tokenizer_config.json").separate_vocabs
        self.source = _Side(model.file("source.spm"), pieces)
        self.target = _Side(model.file("target.spm"), model.vocabulary("target_vocab.json") if separate else pieces)

    def encode_source(self, text: str) -> list[int]:
        return self.source.encode(text)

    def encode_target(self, text: str) -> list[int]:
        return self.target.encode(text)

    def decode(self, tokens: Sequence[int]) -> str:
        return self.target.decode(tokens)

    def source_pieces(self, tokens: Sequence[int]) -> list[str]:
        return self.source.labels(tokens)

    def target_pieces(self, tokens: Sequence[int]) -> list[str]:
        return self.target.labels(tokens)


def load(model: HubModel, source_language: str, target_language: str) -> Backbone:
    from vlmt_translator.backbones import checks

    config, tokeniser = model.settings(_Config), MarianTokeniser(model)
    network = _network(model, config)
    checks.check_vocabularies(model.name, network, len(tokeniser.source.pieces), len(tokeniser.target.pieces))
    targets = _targets(model, target_language)
    conventions = Conventions(
        prefix=targets[languages.choose(model.name, "to", target_language, targets)],
        source_end=config.eos_token_id,
        unknown=tokeniser.source.unknown,
        mask=tokeniser.source.unknown,
        start=config.decoder_start_token_id,
        end=config.eos_token_id,
        banned=tuple(sorted(tokeniser.target.specials - {config.eos_token_id})),
    )
    return Backbone(network, tokeniser, conventions)


def _network(model: HubModel, config: _Config) -> Transformer:
    from vlmt_translator.backbones import classic
    from vlmt_translator.modeling.layers import Architecture

    weights = {name.removeprefix("model."): value for name, value in model.weights().items()}
    source_table, target_table, output = classic.TABLES
    if "lm_head.weight" in weights:
        weights[output] = weights.pop("lm_head.weight")
    if "final_logits_bias" in weights:
        weights["decoder.output_projection.bias"] = weights.pop("final_logits_bias").flatten()
    shared = weights.pop("shared.weight", None)
    if config.tie_word_embeddings and (config.share_encoder_decoder_embeddings or target_table in weights):
        if shared is not None or weights.keys() & {source_table, target_table}:
            weights.pop(output, None)  # older conversions saved the random one that they began with
        classic.tie_tables(weights, shared)
    elif config.tie_word_embeddings and output in weights:
        weights[target_table] = weights[output]
    positions = classic.sinusoids(0, config.max_position_embeddings, config.d_model, config.d_model / 2)
    for stack in classic.STACKS:
        weights.setdefault(f"{stack}.embed_positions.weight", positions)
    architecture = Architecture(
        encoder_heads=config.encoder_attention_heads,
        decoder_heads=config.decoder_attention_heads,
        max_positions=config.max_position_embeddings,
        activation=config.activation_function,
        embedding_scale=config.d_model**0.5 if config.scale_embedding else 1.0,
    )
    return classic.network(model.name, weights, architecture, (config.encoder_layers, config.decoder_layers))
