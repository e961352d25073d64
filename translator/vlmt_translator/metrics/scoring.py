"""BLEU, chrF and METEOR, each with the signature of its settings.

Multi30k's tokens are lowercased, with Moses' punctuation normalisation and tokenisation, escaping on and hyphens kept.
Japanese and Korean use MeCab where ``sacrebleu[ja,ko]`` is installed, which is untested, and else characters.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_code
from vlmt_common.messages import Scores
from vlmt_translator.metrics.meteor import MeteorUnavailableError, meteor_score

if TYPE_CHECKING:
    from sacrebleu.metrics import BLEU
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

_TOKENISERS = {"zh": "zh", "yue": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}
_TOKENISERS |= dict.fromkeys(("th", "lo", "km", "my", "bo", "dz"), "char")
_WITHOUT_PARAPHRASES = "METEOR is without paraphrases, so it is below published scores: --paraphrases FILE adds them."


def score(
    hypotheses: Sequence[str],
    references: Sequence[str],
    language: str,
    *,
    meteor: bool = True,
    paraphrases: Path | None = None,
) -> Scores:
    """Corpus scores of untokenised text. ``meteor=False`` spares the start of a Java process."""
    from sacrebleu.metrics import CHRF

    language = scored_language(language)
    if len(hypotheses) != len(references):
        raise VlmtError(
            f"There are {len(hypotheses)} translations but {len(references)} references: give one of each a line."
        )
    if not any(line.strip() for line in references):
        raise VlmtError("There is nothing to score: give at least one reference that is not blank.")
    bleu, chrf, multi30k = standard_bleu(language), CHRF(), multi30k_bleu(language)
    ours, theirs = multi30k_tokens(hypotheses, language), multi30k_tokens(references, language)
    found, note = None, None
    if meteor:
        try:
            found = meteor_score(ours, theirs, language, paraphrases)
            note = None if paraphrases else _WITHOUT_PARAPHRASES
        except MeteorUnavailableError as error:
            note = f"No METEOR: {error}"
    tokens = f"lowercase|moses:{language}|sacremoses:{version('sacremoses')}"
    return Scores(
        bleu=bleu.corpus_score(list(hypotheses), [list(references)]).score,
        bleu_multi30k=multi30k.corpus_score(ours, [theirs]).score,
        chrf=chrf.corpus_score(list(hypotheses), [list(references)]).score,
        meteor=found.score if found else None,
        meteor_note=note,
        signatures={
            "bleu": str(bleu.get_signature()),
            "bleu_multi30k": f"{tokens}|{multi30k.get_signature()}",
            "chrf": str(chrf.get_signature()),
            **({"meteor": f"{tokens}|{found.signature}"} if found else {}),
        },
    )


def standard_bleu(language: str, force: bool = False) -> BLEU:
    from sacrebleu.metrics import BLEU

    return BLEU(tokenize=_tokeniser(language) or "13a", force=force)


def multi30k_bleu(language: str = "en") -> BLEU:
    """``multi-bleu.perl``, for the output of ``multi30k_tokens``."""
    from sacrebleu.metrics import BLEU

    return BLEU(tokenize=_tokeniser(language) or "none", smooth_method="none", force=True)


@cache
def _tokeniser(language: str) -> str | None:
    """For a language whose spaces do not part its words. Characters serve where sacreBLEU has nothing better."""
    from sacrebleu.metrics import BLEU

    if language not in _TOKENISERS:
        return None
    try:
        BLEU(tokenize=_TOKENISERS[language])
    except RuntimeError:  # MeCab and its dictionaries are extras of sacreBLEU
        return "char"
    return _TOKENISERS[language]


def multi30k_tokens(lines: Sequence[str], language: str) -> list[str]:
    """Lowercase, normalise and tokenise, as Multi30k's references were."""
    normaliser, tokeniser = _moses(language)
    return [tokeniser.tokenize(normaliser.normalize(line.lower()), escape=True, return_str=True) for line in lines]


def scored_language(language: str) -> str:
    """Moses would take a name such as ``French`` without a word, and then not tokenise as for French."""
    if match := re.fullmatch(r"([a-z]{2,3})([-_][-\w]+)?", language.lower()):
        return language_code(match[1])
    raise VlmtError(f"'{language}' is not a two-letter or three-letter language code: give one such as de or fr.")


@cache
def _moses(language: str) -> tuple[MosesPunctNormalizer, MosesTokenizer]:
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

    return MosesPunctNormalizer(language), MosesTokenizer(language)
