import pytest

from vlmt_translator.metrics.significance import p_values


@pytest.mark.parametrize(("rows", "expected"), [(1, 1), (3, 0.25), (40, 1 / 1001)])
def test_a_few_rows_cannot_make_a_difference_significant(rows, expected):
    references = [f"Ein Hund läuft {number} Meter weit." for number in range(rows)]
    worse = [text.replace("läuft", "geht") for text in references]
    assert list(p_values(references, worse, references, "de").values()) == pytest.approx([expected] * 3)
