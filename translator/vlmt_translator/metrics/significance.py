"""Whether two sets of translations differ by more than chance: sacreBLEU's paired bootstrap."""

from __future__ import annotations

from collections.abc import Sequence

from sacrebleu.metrics import CHRF
from sacrebleu.metrics.base import Metric
from sacrebleu.significance import PairedTest

from vlmt_translator.metrics.scoring import multi30k_bleu, multi30k_tokens, scored_language, standard_bleu


def p_values(ours: Sequence[str], theirs: Sequence[str], references: Sequence[str], language: str) -> dict[str, float]:
    """The two-sided p-value of each score's difference, under the score's name in ``Scores``."""
    plain, language = (ours, theirs, references), scored_language(language)
    return {
        "bleu": _p_value(standard_bleu(language, force=True), *plain),
        "bleu_multi30k": _p_value(multi30k_bleu(language), *(multi30k_tokens(lines, language) for lines in plain)),
        "chrf": _p_value(CHRF(), *plain),
    }


def _p_value(metric: Metric, ours: Sequence[str], theirs: Sequence[str], references: Sequence[str]) -> float:
    _, columns = PairedTest([("ours", ours), ("theirs", theirs)], {"": metric}, [references], test_type="bs")()
    _, (first, second) = columns.values()
    assert not isinstance(first, str) and not isinstance(second, str) and second.p_value is not None
    # sacreBLEU counts the resamples that exceed the difference, and so gives equal systems its smallest p-value.
    if first.score == second.score:
        return 1.0
    # Nor do resamples of a few rows vary enough. Each row that differs can at best halve the odds of chance.
    return max(second.p_value, 2.0 ** (1 - sum(map(str.__ne__, ours, theirs))))
