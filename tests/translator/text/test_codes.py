"""Syntax inside any text, through a model that writes capitals."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.translator.text.fakes import Model, answering, seen
from vlmt_common.text.codes import find_codes
from vlmt_common.text.cut import Cut
from vlmt_common.text.marks import PLACEHOLDER

CODES = [
    *("%02d", "%zu", "%-10s", "%(name)r", "%ds", "%dx%d", "%s%s", "%1$.2f%%", "%#llx", "%*d", "%<PRIu64>", "%1", "%n"),
    *("%%%c", ':icon:{ style="color: red" data-big }'),
    *('[products limit="4" category="garden"]', "[contact-form-7 id=5 title='Contact us']", "[woocommerce_cart]"),
    *('[button text="Buy <b>it</b> [now]" /]', "[embed]my video[/embed]", "[gallery]", "[youtube https://a.tv/b]"),
    *(":func:`open file`", "``red dog``", "`red dog`_", "|product name|", "*.png", "<?php echo $a->name; ?>"),
    *(r"$a \times b$", "$v = d / t$", r"\(a + b\)", "$$ a b $$", ":material-check:", r"C:\new\notes"),
    *('<span class="x notranslate">red dog</span>', '<i class="material-icons-outlined">delete</i>'),
]


@pytest.mark.parametrize("code", CODES)
def test_a_code_is_kept_and_its_sentence_stays_whole(code):
    model = Model(str.upper)
    assert (model(f"Put {code} here."), model.seen) == (f"PUT {code} HERE.", ["Put X1 here."])


@pytest.mark.parametrize(
    ("text", "expected", "sentences"),
    [
        ("[row][col w=1]Chairs[/col][col]Tables[/col][/row]", "[row][col w=1]CHAIRS[/col][col]TABLES[/col][/row]", 2),
        ("A [tip to=a]red[/tip] chair & more", "A [tip to=a]RED[/tip] CHAIR & MORE", 1),
        ("Chairs[vc_separator]Tables [sic]", "CHAIRS[vc_separator]TABLES [SIC]", 2),
        (r"Warm.\n\nIt is wool:\r\nWash it", r"WARM.\n\nIT IS WOOL:\r\nWASH IT", 3),
        (r"Home > Pots\, pans > Lids, Sale", r"HOME > POTS\, PANS > LIDS, SALE", 4),
        ("Home &amp; garden &gt; Pots, pans", "HOME &amp; GARDEN &gt; POTS, PANS", 2),
        ("Open Settings > Privacy to see it.", "OPEN SETTINGS > PRIVACY TO SEE IT.", 1),
        ("Images (*.png *.tar.gz);;All files (*)", "IMAGES (*.png *.tar.gz);;ALL FILES (*)", 2),
        ("Text (*.txt;*.md)|*.txt;*.md|All|*.*", "TEXT (*.txt;*.md)|*.txt;*.md|ALL|*.*", 2),
        ("See :ref:`the guide <set-up>` or `us <a.html>`_::", "SEE :ref:`THE GUIDE <set-up>` OR `US <a.html>`_::", 1),
        ("Say \x1b[1mnow\x1b[0m please", "SAY \x1b[1mNOW\x1b[0m PLEASE", 1),
        ("Press <button>save</button> now", "PRESS <button>SAVE</button> NOW", 1),
        ("<button>Save</button> <button>Close</button>", "<button>SAVE</button> <button>CLOSE</button>", 2),
        ('["Soft \\"wool\\"", 2, "Two"]', '["SOFT \\"WOOL\\"", 2, "TWO"]', 2),
        ('{"type":"Text", "a":{"size":"px", "b":"Soft"}}', '{"type":"Text", "a":{"size":"px", "b":"SOFT"}}', 1),
        ("A __red hat__ in __init__ or [this][a.b]", "A __RED HAT__ IN __init__ OR [THIS][a.b]", 1),
        ("From $5 to $9, with a_b for US$", "FROM $5 TO $9, WITH a_b FOR US$", 1),
    ],
    ids=range(17),
)
def test_only_the_words_change(text, expected, sentences):
    assert (Model(str.upper)(text), len(Cut(text).sentences)) == (expected, sentences)


def test_directives_without_numbers_keep_their_order():
    model = answering({"Copy X1 to X2": ["Nach X2 X1 kopieren", "X1 nach X2 kopieren"]})
    assert [model("Copy %s to %s"), model("Copy %1$s to %2$s")] == ["%s nach %s kopieren", "Nach %2$s %1$s kopieren"]


def test_an_xliff_variable_is_a_word_or_a_count_and_its_pairs_are_tags():
    assert seen('<x id="A"/> has <ph id="B"/> items', to="de") == ["X1 has 27 items"]
    assert seen('<bpt id="1"/>Go<ept id="1"/><x id="LINE_BREAK"/><x id="START_B"/>On<x id="CLOSE_B"/>') == ["Go", "On"]


def test_ordinary_text_has_no_code(shared):
    lines = [line.partition("\t")[0] for line in (shared / "text/train/tatoeba.tsv").read_text("utf-8").splitlines()]
    lines += ["100% cotton, 20%off", "5 % more", "[Laughs] Yes [sic]", "a | b | c", "Note: 3 > 2.", "$5-$10"]
    assert [each for each in lines if any(find_codes(each)) or ("%" in each and PLACEHOLDER.search(each))] == []


PIECES = [*CODES, "Dog", " ", " > ", "\\,", ", ", "\\n", "[a]", "[/a]", "::", ";;", "`", "<b>", "</b>", "&", "$", "\n"]


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_comes_out_of_its_codes_as_it_went_in(text):
    cut = Cut(text)
    assert cut.joined(cut.sentences) == text


@settings(derandomize=True)
@given(st.lists(st.text('a "\\\n,]é', min_size=1, max_size=6), min_size=1, max_size=3))
def test_a_json_list_stays_one_of_as_many_strings(items):
    cut = Cut(json.dumps(items))
    assert len(json.loads(cut.joined(['"b",\\'] * len(cut.sentences)))) == len(items)
