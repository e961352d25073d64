"""A fairseq Transformer as a backbone. Describing one needs neither fairseq nor torch.

It may be pre-norm or post-norm, with sinusoidal or learned positions, which stay frozen, ReLU or GELU, any sharing of
embeddings, and an embedding norm. Quantisation noise is refused, as are an encoder and decoder that differ in width or
norm placement. If a checkpoint is overwritten, the models that were trained on it refuse to load.
"""

from __future__ import annotations

import argparse
import logging
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from vlmt_common.errors import VlmtError
from vlmt_common.messages import ModelRef
from vlmt_translator.backbones import archive, fairseq_files, languages
from vlmt_translator.backbones.backbone import Backbone, Conventions
from vlmt_translator.backbones.fairseq_checkpoint import FairseqCheckpoint
from vlmt_translator.backbones.fairseq_files import PUBLISHED, Files

if TYPE_CHECKING:
    from vlmt_translator.modeling.transformer import Transformer

# fairseq is told only these: among its other settings are paths that it would read and text that it would evaluate.
_SHAPE = (
    *(
        f"{stack}_{name}"
        for stack in ("encoder", "decoder")
        for name in ("embed_dim", "ffn_embed_dim", "layers", "attention_heads", "normalize_before", "learned_pos")
    ),
    "activation_fn",
    "layernorm_embedding",
    "max_source_positions",
    "max_target_positions",
    "no_decoder_final_norm",
    "no_scale_embedding",
    "no_token_positional_embeddings",
    "share_all_embeddings",
    "share_decoder_input_output_embed",
)
_UNSUPPORTED = (
    "adaptive_input",
    "adaptive_softmax_cutoff",
    "cross_self_attention",
    "merge_src_tgt_embed",
    "no_cross_attention",
    "quant_noise_pq",
)
_ACTIVATIONS = {"gelu_accurate": "gelu_new", "gelu_fast": "gelu_new"}


def describe(name: str, source_language: str | None, target_language: str | None) -> ModelRef:
    """A published model is downloaded only when it is loaded. An archive has to be unpacked here."""
    if name in PUBLISHED:
        backbone, revision = name, None
        source = languages.choose(name, "from", source_language, [PUBLISHED[name].source_language])
        target = languages.choose(name, "to", target_language, [PUBLISHED[name].target_language])
    else:
        files = fairseq_files.find(name)
        path = Path(name).expanduser() if name.endswith(archive.SUFFIXES) else files.checkpoint
        backbone, revision = str(path.parent.resolve() / path.name), files.revision()
        source, target = _pair(name, files, _supported(name, files), source_language, target_language)
    return ModelRef(
        name=name,
        backbone=backbone,
        revision=revision,
        runtime="fairseq",
        source_language=languages.tag(source),
        target_language=languages.tag(target),
    )


def _supported(name: str, files: Files) -> FairseqCheckpoint:
    checkpoint = FairseqCheckpoint.read(files.checkpoint)
    task, architecture = checkpoint.settings.get("task") or "translation", str(checkpoint.settings.get("arch"))
    if task != "translation":
        raise VlmtError(f"{name} was trained for fairseq's task '{task}': choose a model of the task 'translation'.")
    if not architecture.startswith("transformer"):
        raise _not_plain(name, f"the architecture '{architecture}'")
    for setting in _UNSUPPORTED:
        if checkpoint.settings.get(setting):
            raise _not_plain(name, f"--{setting.replace('_', '-')}")
    return checkpoint


def _not_plain(name: str, what: str) -> VlmtError:
    return VlmtError(f"{name} uses {what}, which vlmt does not support: choose a plain fairseq Transformer.")


def _pair(
    name: str, files: Files, checkpoint: FairseqCheckpoint, source: str | None, target: str | None
) -> tuple[str, str]:
    """The languages as the dictionaries' names spell them."""
    sources, targets = (
        [str(code)] if (code := checkpoint.settings.get(key)) else [] for key in ("source_lang", "target_lang")
    )
    if not (sources and targets):  # fairseq-train was left to infer them, and did not record the result
        sources = targets = files.languages()
        if len(sources) < 2:
            raise VlmtError(f"{name} needs its two dict.LANGUAGE.txt files: copy them beside the checkpoint.")
        if not (source or target):
            raise VlmtError(f"{name} does not say which way it translates ({', '.join(sources)}): add --to.")
        if target:
            sources = [code for code in sources if code != languages.choose(name, "to", target, targets)]
        else:
            targets = [code for code in targets if code != languages.choose(name, "from", source, sources)]
    pair = languages.choose(name, "from", source, sources), languages.choose(name, "to", target, targets)
    for language in pair:
        files.dictionary(language)
    return pair


def load(ref: ModelRef) -> Backbone:
    from vlmt_translator.backbones.moses_bpe import CONTINUES, MosesBpe, Side, read_codes

    name = ref.backbone
    _import_fairseq(name)
    files = fairseq_files.find(name)
    if ref.revision and files.revision() != ref.revision:
        raise VlmtError(f"{name} is no longer the checkpoint that '{ref.name}' was made with: put that one back.")
    checkpoint = _supported(name, files)
    pair = _pair(name, files, checkpoint, ref.source_language, ref.target_language)
    dictionaries = [_dictionary(files.dictionary(language)) for language in pair]
    codes, pieces = files.codes(), dictionaries[0].symbols
    if sum(piece.startswith("▁") for piece in pieces) > len(pieces) // 10:
        raise _not_plain(name, "SentencePiece")
    if not codes and any(piece.endswith(CONTINUES) for piece in pieces):
        raise VlmtError(f"{name} needs its BPE codes: copy them to {files.checkpoint.with_name('bpecodes')}.")
    merges = read_codes(codes) if codes else None
    source, target = (Side(language, each.symbols, merges) for language, each in zip(pair, dictionaries, strict=True))
    tokeniser = MosesBpe(source, target)
    conventions = Conventions(
        prefix=(),
        source_end=dictionaries[0].eos(),
        unknown=source.unknown,
        mask=source.unknown,
        start=dictionaries[1].eos(),
        end=dictionaries[1].eos(),
        banned=tokeniser.banned(),
        stop_when_full=True,
    )
    return Backbone(_network(name, checkpoint, *dictionaries), tokeniser, conventions)


def _import_fairseq(name: str) -> None:
    placeholder = logging.NullHandler()  # fairseq turns on everybody's INFO messages unless logging has a handler
    logging.root.addHandler(placeholder)
    try:
        import fairseq  # noqa: F401
    except ImportError as error:
        raise VlmtError(
            f"{name} is a fairseq model, and this Python has no fairseq: use './run vlmt', "
            "or see docs/reference/install.md."
        ) from error
    finally:
        logging.root.removeHandler(placeholder)


def _dictionary(path: Path) -> Any:
    from fairseq.data import Dictionary

    try:
        with path.open(encoding="utf-8-sig") as file:
            return Dictionary.load(file)
    except (ValueError, RuntimeError) as error:
        reason = str(error).partition(". ")[0].strip()
        raise VlmtError(f"{path} is no fairseq dictionary ({reason}): copy it again.") from error


def _network(name: str, checkpoint: FairseqCheckpoint, source: Any, target: Any) -> Transformer:
    """fairseq builds an empty model, which fills in the settings' defaults and brings old weight names up to date."""
    import torch
    from fairseq.models import ARCH_CONFIG_REGISTRY, ARCH_MODEL_REGISTRY
    from fairseq.models.transformer import TransformerModel

    from vlmt_translator.backbones import checks, classic
    from vlmt_translator.modeling.layers import Architecture

    kind = checkpoint.settings["arch"]
    if ARCH_MODEL_REGISTRY.get(kind) is not TransformerModel:
        raise _not_plain(name, f"the architecture '{kind}'")
    args = argparse.Namespace(**{key: value for key in _SHAPE if (value := checkpoint.settings.get(key)) is not None})
    ARCH_CONFIG_REGISTRY[kind](args)
    if args.encoder_embed_dim != args.decoder_embed_dim:
        raise _not_plain(name, "an encoder and a decoder of different widths")
    if args.encoder_normalize_before != args.decoder_normalize_before:
        raise _not_plain(name, "pre-norm in only one of encoder and decoder")
    weights = {key: value for key, value in checkpoint.weights().items() if not key.endswith("embed_positions.weights")}
    try:
        with torch.device("meta"):
            model = TransformerModel.build_model(
                args, SimpleNamespace(source_dictionary=source, target_dictionary=target)
            )
    except (ValueError, RuntimeError, AssertionError, TypeError) as error:
        raise VlmtError(f"{name} does not fit its settings or dictionaries ({error}): copy the model again.") from error
    model.upgrade_state_dict(weights)
    checks.check_complete(name, weights, model.state_dict())
    # Old files fuse query, key and value, and safetensors saves no slice of a tensor.
    for key, value in weights.items():
        if value.nbytes != value.untyped_storage().nbytes():
            weights[key] = value.clone()

    count = min(model.max_positions())
    for stack in classic.STACKS:
        if getattr(model, stack).layer_norm is None:  # fairseq ignores the final norm of its oldest checkpoints
            weights = {key: value for key, value in weights.items() if not key.startswith(f"{stack}.layer_norm.")}
        key = f"{stack}.embed_positions.weight"
        if key in weights:
            weights[key] = weights[key][source.pad() + 1 :]
        elif not args.no_token_positional_embeddings:
            weights[key] = classic.fairseq_sinusoids(source.pad(), count, args.encoder_embed_dim)
    architecture = Architecture(
        encoder_heads=args.encoder_attention_heads,
        decoder_heads=args.decoder_attention_heads,
        max_positions=count,
        activation=_ACTIVATIONS.get(args.activation_fn, args.activation_fn),
        norm_first=args.encoder_normalize_before,
        embedding_scale=model.encoder.embed_scale,
    )
    network = classic.network(name, weights, architecture, (args.encoder_layers, args.decoder_layers))
    checks.check_vocabularies(name, network, len(source), len(target))
    return network
