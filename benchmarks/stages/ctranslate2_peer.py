"""CTranslate2 as a peer, from text to text, and the search for its best settings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from timeit import timeit

from benchmarks.stages.race import Bench

PREFIX = "translate English to German: "
BEAM, MAX_TOKENS = 4, 128


@dataclass(frozen=True)
class Peer:
    bench: Bench
    backbone: str
    folder: Path
    workers: int
    kind: str = "float32"
    batch: int = 32
    threads: int = 0  # of a worker, if not its share of the cores

    def __str__(self) -> str:
        return f"CTranslate2, {self.kind}, batches of {self.batch}, {self.workers} workers"

    def load(self, sentences: Sequence[str]) -> Callable[..., list[str]]:
        import ctranslate2
        from tokenizers import Tokenizer

        tokenizer, device = Tokenizer.from_pretrained(self.backbone), self.bench.settings.device.partition(":")[0]
        threads = {
            "inter_threads": self.workers,
            "intra_threads": self.threads or self.bench.settings.threads // self.workers,
        }
        translator = ctranslate2.Translator(str(self.folder), device, compute_type=self.kind, **threads)

        def run(some: Sequence[str] = sentences) -> list[str]:
            pieces = [each.tokens for each in tokenizer.encode_batch([PREFIX + text for text in some])]
            found = translator.translate_batch(
                pieces, max_batch_size=self.batch, beam_size=BEAM, max_decoding_length=MAX_TOKENS
            )
            return tokenizer.decode_batch([list(map(tokenizer.token_to_id, each.hypotheses[0])) for each in found])

        run(sentences[:2])
        return run


@cache
def tuned(bench: Bench, backbone: str, rows: int) -> Peer:
    """Its quickest on so many validation rows, changing one setting at a time."""
    import ctranslate2
    from ctranslate2.converters import TransformersConverter

    sentences, threads = [row.source for row in bench.rows("val", rows)], bench.settings.threads

    @cache
    def seconds(peer: Peer, count: int = len(sentences)) -> float:
        return timeit(peer.load(sentences[:count]), number=1)

    def converted(kind: str) -> Path:
        """In the type that it runs in, so that loading takes no more memory than it must."""
        folder = bench.scratch / f"{Path(backbone).name}-{kind}"
        converter.convert(str(folder), quantization=kind)
        return folder

    converter = TransformersConverter(backbone)
    kinds = ctranslate2.get_supported_compute_types(bench.device.partition(":")[0]) - {"int8"}  # an alias
    # The types differ so much that a few rows tell.
    best = min(
        (Peer(bench, backbone, converted(kind), threads, kind, 8) for kind in kinds), key=lambda p: seconds(p, 16)
    )
    best = min((replace(best, batch=batch) for batch in (16, 32, 64)), key=seconds)
    if best.batch == 64:
        best = min(best, replace(best, batch=128), key=seconds)
    return min(best, replace(best, workers=1), key=seconds)
