"""A model that is ready for inference: sentences and records in, hypotheses, scores or attention out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, repeat
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from vlmt_common.compute.devices import choose_precision, usable_precision
from vlmt_common.compute.gpus import half_formats, usable_device
from vlmt_common.compute.out_of_memory import bisect_on_error
from vlmt_common.compute.threads import parallel_map
from vlmt_common.errors import VlmtError
from vlmt_common.messages import ModelRef, SearchOptions
from vlmt_common.store.record import Record, encode
from vlmt_translator.inference.biasing import Bias
from vlmt_translator.inference.decoding import Decoding, Guided, IncrementalDecoder
from vlmt_translator.inference.search import beam_search
from vlmt_translator.lexicon.hints import RESERVED, hinted_words
from vlmt_translator.modeling.batch import IGNORED, Example, dealt_batches, even_batches
from vlmt_translator.modeling.vltransformer import VLTransformer
from vlmt_translator.models.weights import load_weights
from vlmt_translator.optimized.packing import pack
from vlmt_translator.optimized.sparse_decoding import SparseDecoding
from vlmt_translator.optimized.stacks import Stacks
from vlmt_translator.optimized.unpadded import encode_unpadded
from vlmt_translator.optimized.weight_cache import WeightCache

R = TypeVar("R")

_MAX_THREADS = 8  # a chunk of rows makes no more batches that are worth their overhead
# Of a thread. With fewer, its time goes into reading weights, which threads can share, and best in int8's kernels.
_FEWEST_ROWS, _FEWEST_INT8_ROWS = 4, 24


@dataclass(frozen=True)
class Candidate:
    text: str
    score: float
    truncated: bool  # the source or the translation met a length limit
    confidence: float  # the mean log-probability of a token, which is the score unless a length penalty was set


@dataclass(frozen=True)
class AttentionMap:
    """Where the decoder looked while it wrote a translation."""

    source: list[str]  # pieces, special tokens included
    regions: Record | None  # as the model saw them
    target: list[str]
    weights: NDArray[np.float32]  # [target, source + regions], the mean of all layers and heads; a row sums to 1


class Translator:
    ref: ModelRef | None = None  # what it was loaded from

    def __init__(
        self,
        model: VLTransformer,
        device: str = "cpu",
        precision: str = "float32",
        approximate: bool = False,
        cache: WeightCache | None = None,
    ) -> None:
        """``model`` is changed in place. ``approximate`` is the search's."""
        self.model, self.precision, self._approximate = model.to(device).eval(), precision, approximate
        self.tokeniser = model.backbone.tokeniser
        self._conventions = model.backbone.conventions
        if model.takes_hints:
            signs = self.tokeniser.encode_target(" ".join(f"{sign} a{sign}" for sign in RESERVED))
            pieces = zip(signs, self.tokeniser.target_pieces(signs), strict=True)
            banned = {*self._conventions.banned, *(token for token, piece in pieces if set(piece) & set(RESERVED))}
            self._conventions = replace(self._conventions, banned=tuple(sorted(banned)))
        self.max_tokens = model.network.architecture.max_positions
        self._batch_tokens = 8000 if device == "cpu" else 200_000  # slots times beams
        self._max_threads = _MAX_THREADS if device == "cpu" else 1
        pack(model.network, precision, cache)
        self._stacks = Stacks(model.network) if approximate and device == "cpu" else None

    @classmethod
    def load(
        cls,
        ref: ModelRef,
        device: str = "auto",
        precision: str = "auto",
        cache: Callable[[], WeightCache] = WeightCache,
    ) -> Translator:
        device = usable_device(device, torch)
        # Cached weights have the adapter merged already. Only int8 is cached, which every architecture can take.
        kept = cache() if usable_precision(precision, device, ("int8", "bfloat16")) == "int8" else WeightCache()
        model = load_weights(ref, merge=not kept.is_filled)
        halves = half_formats(device, torch, model.network.architecture.fits_float16)
        chosen = choose_precision(precision, device, ("int8", *halves))
        translator = cls(model, device, chosen, approximate=precision != "float32", cache=kept)
        translator.ref = ref
        return translator

    def translate(
        self,
        sentences: Sequence[str],
        photos: Sequence[Record | None],
        options: SearchOptions,
        avoided: Sequence[str] = (),
    ) -> list[list[Candidate] | str]:
        """Each sentence's translations, best first, or why it has none. The search avoids the words ``avoided``."""
        budget = self._batch_tokens // max(options.beam, options.alternatives + 1)
        examples = self._examples(sentences, photos)
        if self.model.takes_any_hint:
            spelled = ([*map(self.tokeniser.encode_target, hinted_words(each))] for each in sentences)
            examples = [replace(each, favoured=words) for each, words in zip(examples, spelled, strict=True)]
        keys = [(tuple(each.source), encode(each.regions) if each.regions else None) for each in examples]
        distinct = dict(zip(keys, examples, strict=True))
        found = self._batched(
            partial(self._search, options=options, avoided=avoided),
            [*distinct.values()],
            budget,
            padded=self._stacks is None,
        )
        return list(map(dict(zip(distinct, found, strict=True)).__getitem__, keys))

    def log_probabilities(
        self, sentences: Sequence[str], photos: Sequence[Record | None], targets: Sequence[str]
    ) -> list[float]:
        """The mean log-probability of a token of each given translation."""

        @torch.inference_mode()
        def run(examples: Sequence[Example]) -> list[float]:
            batch = self.model.batch([self._within_limits(example) for example in examples])
            return [-each.mean().item() for each in self.model(batch).split((batch.labels != IGNORED).sum(1).tolist())]

        results = self._batched(run, self._examples(sentences, photos, targets), self._batch_tokens // 8)
        if failure := next((result for result in results if isinstance(result, str)), None):
            raise VlmtError(f"A translation could not be scored: {failure}")
        return [float(result) for result in results]

    @torch.inference_mode()
    def attention(self, sentence: str, photo: Record | None, translation: str) -> AttentionMap:
        example = self._within_limits(self._examples([sentence], [photo], [translation])[0])
        batch = self.model.batch([example])
        attention_weights: list[torch.Tensor] = []
        self.model.network.decode(self.model.encode(batch), batch.inputs, attention_weights)
        weights = torch.cat(attention_weights).mean((0, 1)).cpu().numpy()
        source, target = self.tokeniser.source_pieces(example.source), self.tokeniser.target_pieces(example.target)
        return AttentionMap(source, example.regions, target, weights)

    def _examples(
        self, sentences: Sequence[str], photos: Sequence[Record | None], targets: Sequence[str] | None = None
    ) -> list[Example]:
        triples = zip(sentences, photos, targets or repeat(None), strict=bool(targets))
        return [self.model.example(sentence, self.model.regions(photo), target) for sentence, photo, target in triples]

    def _spellings(self, word: str) -> list[list[int]]:
        """Its tokens after a space, and after a hyphen or an apostrophe."""
        spell = self.tokeniser.encode_target
        return [tokens for tokens in (spell(word), spell(f"a-{word}")[len(spell("a-")) :]) if tokens]

    def _within_limits(self, example: Example) -> Example:
        source = [*example.source[:-1][: self.max_tokens - 1], example.source[-1]]
        return replace(example, source=source, target=example.target[: self.max_tokens])

    def _batched(
        self, run: Callable[[Sequence[Example]], list[R]], examples: Sequence[Example], budget: int, padded: bool = True
    ) -> list[R | str]:
        sizes = [max(example.slots, len(example.target)) for example in examples]
        order = sorted(range(len(examples)), key=sizes.__getitem__)
        fewest = _FEWEST_INT8_ROWS if self.precision == "int8" else _FEWEST_ROWS
        threads = max(min(self._max_threads, torch.get_num_threads(), len(examples) // fewest), 1)
        # The longest first, so that the threads end together.
        batches = (even_batches if padded else dealt_batches)(order, sizes, budget, threads)[::-1]
        found = parallel_map(
            lambda batch: bisect_on_error(run, [examples[index] for index in batch]), batches, torch, threads
        )
        results = dict(zip(chain(*batches), chain(*found), strict=True))
        return [results[index] for index in range(len(examples))]

    @torch.inference_mode()
    def _search(
        self, examples: Sequence[Example], options: SearchOptions, avoided: Sequence[str]
    ) -> list[list[Candidate]]:
        model, conventions = self.model, self._conventions
        beam = max(options.beam, options.alternatives + 1)

        def decoding(inputs: Sequence[Example]) -> IncrementalDecoder:
            batch = model.batch(inputs)
            if self._stacks:
                return SparseDecoding(self._stacks, encode_unpadded(self._stacks, *model.inputs(batch)), beam)
            return Decoding(model.network, model.encode(batch), beam)

        inputs = [self._within_limits(example) for example in examples]
        decoder = decoding(inputs)
        if options.guidance != 1 and any(example.regions for example in inputs):
            decoder = Guided(decoder, decoding([replace(each, regions=None) for each in inputs]), options.guidance)
        limits = [min(3 * (len(each.source) - len(conventions.prefix)) + 12, self.max_tokens) for each in inputs]
        sequences = [tokens for word in avoided for tokens in self._spellings(word)]
        bias = Bias.towards([each.favoured for each in inputs])
        found = beam_search(
            decoder, limits, conventions, options, model.network.device, self._approximate, sequences, bias
        )
        if not all(found):
            raise VlmtError("The model's scores are not numbers: try --precision float32.")
        return [
            [
                Candidate(
                    self.tokeniser.decode(each.tokens),
                    each.score,
                    each.truncated or len(example.source) > self.max_tokens,
                    each.score * (len(each.tokens) + (not each.truncated)) ** (options.length_penalty - 1),
                )
                for each in hypotheses
            ]
            for example, hypotheses in zip(examples, found, strict=True)
        ]
