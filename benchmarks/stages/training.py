"""Optimiser steps against transformers' Seq2SeqTrainer: the same batches, adapters and learning rates."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

from benchmarks.stages.race import Bench, Run, line, race
from benchmarks.stages.translation import BACKBONE
from vlmt import services
from vlmt_common.compute.allocator import reuse_memory
from vlmt_translator.training.recipe import Lora, Recipe

# The peer has one learning rate, and starts its schedule anew at each call: so ours is held level too.
_RECIPE = Recipe(lora=Lora(up_rate=1), learning_rate=3e-4, warmup_steps=0)
_ENDLESS = 10**9


def against_trainer(bench: Bench) -> Iterator[str]:
    import torch

    from vlmt_translator.training.corpus import Corpus
    from vlmt_translator.training.trainer import training_precision

    model = _model(bench)
    corpus, valid = (
        Corpus(model, None, [(row, None) for row in bench.rows(split, rows)], split)
        for split, rows in (("train", 5000), ("val", 256))
    )
    batches = [corpus.examples(items) for items in corpus.epoch(0, _RECIPE, ())[: bench.count(6)]]
    checks = [valid.examples(items) for items in valid.in_order(_RECIPE.batch_tokens)]
    # The peer cannot train in int8 on a CPU, and gets the quickest format that it can.
    our_format, their_format = (
        training_precision(bench.settings.precision, torch.device(bench.device), adapter) for adapter in (True, False)
    )
    contenders = (
        partial(each, bench, precision, batches, checks, bench.repeats + 1)
        for each, precision in ((_ours, our_format), (_theirs, their_format))
    )
    ours, theirs = race(bench.repeats + 1, *contenders)
    for result in (ours, theirs):  # the last turn measured the loss, and is no part of the times
        result.seconds.pop()
    rows = sum(map(len, batches))
    quality = f"validation loss {ours.output:.4f}; peer {theirs.output:.4f}"
    stage, peer = f"Train LoRA on {rows} rows, {our_format}", f"`Seq2SeqTrainer`, {their_format}"
    yield line(stage, peer, rows, ours, theirs, 1.8, quality)


def _model(bench: Bench) -> Any:
    from vlmt_translator.models.weights import load_weights

    return load_weights(services.resolve_backbone(bench.settings, BACKBONE, "en", "de"))


def _then(train: Run, validate: Run, turns: int) -> Run:
    calls = count(1)
    return lambda: validate() if next(calls) == turns else train()


def _ours(bench: Bench, precision: str, batches: list[Any], checks: list[Any], turns: int) -> Run:
    import torch

    from vlmt_translator.training.adapter import add_adapter
    from vlmt_translator.training.distributed import ProcessGroup
    from vlmt_translator.training.trainer import Trainer

    reuse_memory()
    model, steps = _model(bench), count(1)
    torch.manual_seed(0)
    add_adapter(model.network, _RECIPE.lora)
    trainer = Trainer(model, _RECIPE, _ENDLESS, precision, ProcessGroup(torch.device(bench.device)))
    return _then(lambda: [trainer.step(next(steps), each) for each in batches], lambda: trainer.validate(checks), turns)


def _theirs(bench: Bench, precision: str, batches: list[Any], checks: list[Any], turns: int) -> Run:
    import peft
    import torch
    import transformers

    torch.manual_seed(0)
    lora = peft.LoraConfig(r=_RECIPE.lora.rank, lora_alpha=_RECIPE.lora.alpha, target_modules="all-linear")
    model = peft.get_peft_model(transformers.AutoModelForSeq2SeqLM.from_pretrained(BACKBONE, dropout_rate=0.0), lora)
    collator = transformers.DataCollatorForSeq2Seq(transformers.AutoTokenizer.from_pretrained(BACKBONE))

    def collate(whole: list[Any]) -> Any:  # an item of the dataset is one of our batches
        return collator([{"input_ids": list(each.source), "labels": list(each.target)} for each in whole[0]])

    arguments = transformers.Seq2SeqTrainingArguments(
        str(bench.scratch / "trainer"),
        per_device_train_batch_size=1,
        num_train_epochs=1,
        train_sampling_strategy="sequential",
        lr_scheduler_type="constant",
        bf16=precision == "bfloat16",
        fp16=precision == "float16",
        use_cpu=bench.device == "cpu",
        remove_unused_columns=False,
        save_strategy="no",
        disable_tqdm=True,
    )
    weights = [each for each in model.parameters() if each.requires_grad]
    optimiser = torch.optim.Adam(weights, _RECIPE.learning_rate, (0.9, _RECIPE.adam_beta2), fused=True)
    trainer = transformers.Seq2SeqTrainer(model, arguments, collate, batches, optimizers=(optimiser, None))
    trainer.remove_callback(transformers.PrinterCallback)

    @torch.no_grad()
    def validate() -> float:
        sizes = [sum(len(each.target) for each in batch) for batch in checks]
        losses = [model.eval()(**collate([batch]).to(model.device)).loss.item() for batch in checks]
        return sum(loss * size for loss, size in zip(losses, sizes, strict=True)) / sum(sizes)

    return _then(trainer.train, validate, turns)
