"""BLEU and chrF, each with the signature of its settings."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING

from vlmt_common.errors import VlmtError
from vlmt_common.work import Scores

if TYPE_CHECKING:
    from sacrebleu.metrics import BLEU
    from sacremoses import MosesPunctNormalizer, MosesTokenizer


def score(hypotheses: Sequence[str], references: Sequence[str], language: str) -> Scores:
    """Corpus scores of untokenised text."""
    from sacrebleu.metrics import BLEU, CHRF

    if len(hypotheses) != len(references):
        raise VlmtError(
            f"There are {len(hypotheses)} translations but {len(references)} references: give one of each a line."
        )
    if not references:
        raise VlmtError("There is nothing to score: give at least one line.")
    bleu, chrf, multi30k = BLEU(trg_lang=language if language == "zh" else ""), CHRF(), multi30k_bleu()
    tokenised = [multi30k_tokens(lines, language) for lines in (hypotheses, references)]
    return Scores(
        bleu=bleu.corpus_score(list(hypotheses), [list(references)]).score,
        chrf=chrf.corpus_score(list(hypotheses), [list(references)]).score,
        bleu_multi30k=multi30k.corpus_score(tokenised[0], tokenised[1:]).score,
        signatures={
            "bleu": str(bleu.get_signature()),
            "bleu_multi30k": f"lowercase|moses:{language}|sacremoses:{version('sacremoses')}|{multi30k.get_signature()}",
            "chrf": str(chrf.get_signature()),
        },
    )


def multi30k_bleu() -> BLEU:
    """``multi-bleu.perl``, for the output of ``multi30k_tokens``."""
    from sacrebleu.metrics import BLEU

    return BLEU(tokenize="none", smooth_method="none", force=True)


def multi30k_tokens(lines: Sequence[str], language: str) -> list[str]:
    """Lowercase, normalise and tokenise, as Multi30k's references were."""
    normaliser, tokeniser = _moses(language)
    return [tokeniser.tokenize(normaliser.normalize(line.lower()), escape=True, return_str=True) for line in lines]


@cache
def _moses(language: str) -> tuple[MosesPunctNormalizer, MosesTokenizer]:
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

    return MosesPunctNormalizer(language), MosesTokenizer(language)
