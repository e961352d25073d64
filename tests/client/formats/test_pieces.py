import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vlmt.formats.pieces import Items, any_list, any_text, filled, frame, spelled_line_breaks
from vlmt.formats.segment import UnfitTranslation

PATHS = Items(",", ">", ",")


@pytest.mark.parametrize(
    ("syntax", "cell", "texts", "written"),
    [
        (any_text, r"Home > Pots\, pans", ["Home", "Pots, pans"], r"HOME > POTS\, PANS"),
        (any_text, '["a \\"b\\"", 1, "c"]', ['a "b"', "c"], '["A \\"B\\"", 1, "C"]'),
        (any_text, '{"key": "a"}', ["a"], '{"key": "A"}'),
        (any_text, "Open Menu > Shop. Pay.", ["Open Menu > Shop. Pay."], None),
        (any_text, "[gallery] a, b", ["[gallery] a, b"], None),
        (any_text, r"See C:\new", [r"See C:\new"], None),
        (any_text, r"\na.\n\nb.\n", ["a.\n\nb."], r"\nA.\n\nB.\n"),
        (any_text, r"\alpha, \nu", [r"\alpha, \nu"], None),
        (any_text, r"Size M:\r\nwide\r\n", ["Size M:\nwide"], r"SIZE M:\r\nWIDE\r\n"),
        (spelled_line_breaks, "a\n\\nb", ["a\n\nb"], "A\n\\nB"),
        (spelled_line_breaks, r"'- a\n- b", ["- a\n- b"], r"'- A\n- B"),
        (any_list, "a; b &#38; c|d,,e", ["a", "b &#38; c", "d", "e"], None),
        (Items(",", "/", "/"), r"a/b\/c,a/d", ["a", "b/c", "a", "d"], None),
    ],
)
def test_a_cell_is_cut_and_put_together_again(syntax, cell, texts, written):
    pieces = syntax(cell)
    assert [piece.text.strip() for piece in pieces] == texts
    assert filled(cell, pieces, [text.upper() for text in texts]) == (written or cell.upper())


@pytest.mark.parametrize(
    ("syntax", "translation", "written"),
    [
        (Items(), "1,5 l, groß", "1.5 l groß"),
        (PATHS, "1,5 l > x\\", r"1\,5 l x"),
        (spelled_line_breaks, "x", "x"),
    ],
)
def test_a_translation_adds_no_separator(syntax, translation, written):
    assert filled("'-a", syntax("'-a"), [translation]) == written


def test_a_translation_of_only_separators_is_refused():
    with pytest.raises(UnfitTranslation):
        filled("a", Items()("a"), [","])


noise = st.text(st.sampled_from("an ,>/\\\"'-[]\n&;"), max_size=14)


@settings(derandomize=True)
@given(noise, noise)
def test_woocommerce_reads_the_same_shape_after_any_translation(cell, text):
    def shape(value):
        return [item.count(">") for item in re.split(r"(?<!\\),", value)]

    pieces = PATHS(cell)
    written = filled(cell, pieces, [f"x{text}"] * len(pieces))
    assert shape(written) == shape(cell) and frame(written, PATHS(written)) == frame(cell, pieces)


@settings(derandomize=True)
@given(st.lists(noise, max_size=3), noise)
def test_a_json_list_stays_one(items, text):
    cell = json.dumps([f"a{item}a" for item in items])
    assert json.loads(filled(cell, any_text(cell), [f"x{text}x"] * len(items))) == [f"x{text}x"] * len(items)
