"""The two trained networks over MiniLM's states: one tags words, and one tells whether a person is in the picture."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from typing import TypeVar

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from vlmt_common.compute.threads import parallel_map
from vlmt_common.messages import chunked
from vlmt_translator.tagger import TAGS, Reading, Words
from vlmt_translator.tagger.encoder import TAPPED, WIDTH, Adapter, MiniLm, loaded_encoder

_BATCH = 32
_SHAPES = (str.islower, str.istitle, str.isupper, str.isdigit, str.isalnum, bool)  # MiniLM sees no capitals


class Tags(nn.Module):
    """A bidirectional GRU over the frozen states."""

    def __init__(self, width: int = 192) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.2)
        self.inputs, self.shapes = nn.Linear(len(TAPPED) * WIDTH, width), nn.Embedding(len(_SHAPES), width)
        self.context = nn.GRU(width, width // 2, bidirectional=True)
        self.outputs = nn.Linear(2 * width, len(TAGS))

    def forward(self, sentences: Sequence[Words], states: Sequence[Tensor]) -> Tensor:
        """The logits [words, tags] of all sentences, one after the other."""
        shapes = [next((n for n, fits in enumerate(_SHAPES) if fits(word)), -1) for word in chain(*sentences)]
        inputs = self.inputs(self.dropout(torch.cat([*states]))) + self.shapes.weight[shapes]
        inputs = self.dropout(functional.gelu(inputs))
        packed = pack_sequence([*inputs.split([*map(len, sentences)])], enforce_sorted=False)
        context = torch.cat(unpack_sequence(self.context(packed)[0]))
        return self.outputs(torch.cat([inputs, self.dropout(context)], 1))


class Pictured(nn.Module):
    """The frozen states do not tell this well enough, so it has an adapter, and a pass of its own."""

    def __init__(self) -> None:
        super().__init__()
        self.adapter, self.output = Adapter(), nn.Linear(2 * WIDTH, 1)

    def forward(self, encoder: MiniLm, sentences: Sequence[Words], places: Sequence[int]) -> Tensor:
        """A logit for the word at each sentence's place."""
        pairs = zip(encoder(sentences, self.adapter), places, strict=True)
        return self.output(torch.stack([torch.cat([each.words[at, -WIDTH:], each.sentence]) for each, at in pairs]))[
            :, 0
        ]


H = TypeVar("H", Tags, Pictured)


def weights_file(kind: type[H]) -> Path:
    return Path(__file__).with_name(f"{kind.__name__.lower()}.safetensors")


@cache
def _loaded(kind: type[H]) -> H:
    with torch.random.fork_rng(devices=[]):  # a training run's draws must not depend on when this is first needed
        head = kind()
    head.load_state_dict(load_file(weights_file(kind)))
    return head.eval()


@lru_cache(maxsize=1024)
@torch.no_grad()
def pictured(words: Words, place: int) -> float:
    """The probability that, beside a photo of one person, this noun means that person."""
    return float(_loaded(Pictured)(loaded_encoder(), [words], [place]).sigmoid())


def read_batches(sentences: Sequence[Words]) -> list[Reading]:
    encoder, head = loaded_encoder(), _loaded(Tags)

    @torch.no_grad()
    def read(batch: Sequence[Words]) -> list[Reading]:
        encoded, lengths = encoder(batch), [*map(len, batch)]
        tags = head(batch, [each.words for each in encoded]).split(lengths)
        return [
            Reading(
                words,
                [TAGS[tag] for tag in logits.argmax(1).tolist()],
                functional.normalize(each.words[:, -WIDTH:]).numpy(),
                functional.normalize(each.sentence, dim=0).numpy(),
            )
            for words, each, logits in zip(batch, encoded, tags, strict=True)
        ]

    order = sorted(sentences, key=len)
    batches = list(chunked(order, _BATCH))
    found = parallel_map(read, batches, torch, min(torch.get_num_threads(), len(batches)))
    return list(map(dict(zip(order, chain(*found), strict=True)).__getitem__, sentences))
