"""Reading English sentences: each word's part of speech and meaning, and the sentence's own. See recipes/tagger.

One pass of MiniLM (``encoder``) gives the embeddings that tell senses apart, and feeds two small trained ``heads``.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import TYPE_CHECKING, Literal, get_args

from vlmt_common.lexicon.matches import TOKEN

if TYPE_CHECKING:
    from vlmt_common.siglip.vectors import Vectors

# A modifier is a noun before another word, and a product the noun in a title that says what the product is.
Tag = Literal["other", "noun", "modifier", "verb", "adjective", "name", "person", "product"]
TAGS: tuple[Tag, ...] = get_args(Tag)
Words = tuple[str, ...]

# A word with its hyphens, or any other sign. The 's of a possessive is a token of its own.
_REMEMBERED_WORDS = 12_000  # more than a chunk has

_remembered: OrderedDict[Words, Reading] = OrderedDict()
_lock = Lock()


@dataclass(frozen=True)
class Reading:
    words: Words
    tags: Sequence[Tag]
    meanings: Vectors  # [words, width], of unit length
    embedding: Vectors  # of the sentence


def words_of(sentence: str, spellings: Mapping[str, str] | None = None) -> Words:
    """``spellings`` has the text that each mark in the sentence stands for."""
    return tuple((spellings or {}).get(token, token) for token in TOKEN.findall(sentence))


def read(sentences: Sequence[Words]) -> list[Reading]:
    """Many at once are much quicker. The latest are remembered, so a caller may ask ahead for those it will need."""
    from vlmt_translator.tagger.heads import read_batches

    with _lock:
        found = {words: _remembered[words] for words in sentences if words in _remembered}
        new = [words for words in dict.fromkeys(sentences) if words not in found]
        if new:
            found.update(zip(new, read_batches(new), strict=True))
            _remembered.update((words, found[words]) for words in new)
            size = sum(map(len, _remembered))
            while size > _REMEMBERED_WORDS:
                size -= len(_remembered.popitem(last=False)[0])
    return [found[words] for words in sentences]
