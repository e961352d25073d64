import json

import openpyxl
import pytest

from vlmt.formats import lexicon
from vlmt.formats.lexicon import read_lexicon
from vlmt_common.errors import VlmtError
from vlmt_common.lexicon import entries
from vlmt_common.senses import Noun, Sense

MULE = Sense(
    word="mule",
    name="mule shoe",
    nouns={"de": Noun(singular="Pantoffel", gender="m", plural="Pantoffeln")},
    kind="clothing",
    cues=("heel", "suède"),
)
CELLS = {
    "word": "mule",
    "name": "mule shoe",
    "de": "Pantoffel",
    "de_gender": "m",
    "de_plural": "Pantoffeln",
    "tags": "clothing",
    "cues": "heel suède",
}
CLEAN = "\t".join(CELLS) + "\n" + "\t".join(CELLS.values()) + "\n"
TYPED = (
    "Our words\r\n\r\nSKU;Word ;Name;German;German Gender;DE-plural;Tags;Cues\r\n"
    "7; Mule;mule  shoe;Pantoffel;Der;Pantoffeln;Clothing;heel, suède\r\n;;;;;;;\r\n"
)


@pytest.mark.parametrize(
    ("name", "data", "encoding"),
    [
        ("a.tsv", CLEAN.encode(), None),
        ("a.tsv", CLEAN.encode(), "cp1252"),
        ("a.txt", CLEAN.encode("utf-16"), None),
        ("a.tsv", f"# ours\n{CLEAN}# twice\n{CLEAN.splitlines()[1]}".encode(), None),
        ("a.csv", TYPED.encode("utf-8-sig"), None),
        ("a.csv", TYPED.encode("cp1252"), "cp1252"),
        ("a.jsonl", json.dumps(CELLS | {"cues": ["heel", "suède"], "fr": None}).encode(), None),
    ],
)
def test_a_lexicon_is_the_same_however_it_was_saved(tmp_path, name, data, encoding):
    (tmp_path / name).write_bytes(data)
    assert read_lexicon(tmp_path / name, encoding) == [MULE]


def test_a_workbooks_senses_may_be_on_any_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Shoes")
    sheet.append(list(CELLS))
    sheet.append(list(CELLS.values()))
    book.save(tmp_path / "a.xlsx")
    assert read_lexicon(tmp_path / "a.xlsx") == [MULE]


def test_a_copy_of_the_shipped_lexicon_is_read_as_it_is():
    assert set(map(repr, read_lexicon(entries.FILE))) == set(map(repr, entries.shipped_senses()))


def test_a_row_with_only_a_translation_is_sure(tmp_path):
    (tmp_path / "a.csv").write_text("word,de,de_gender\nmule,Pantoffel,m\n")
    assert [(sense.name, sense.sure) for sense in read_lexicon(tmp_path / "a.csv")] == [("mule", True)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("term,de\na,b", "no column 'word'"),
        ("word,de,German,de_gender\na,b,c,m", "more than one column 'de'"),
        ("word,de\nmule,Pantoffel", "Line 2 .* no gender for 'Pantoffel'"),
        ("word,de,de_gender\na,b,m\nmule,Pantoffel,x", r"Line 3 .*\(de_gender: Input should be 'm'"),
        ("word,de,de_gender,tags\nmule,Pantoffel,m,shoe", r"Line 2 .*\(tags: Input should be 'thing'"),
        ("word,de,de_gender\nmule,a=b,m", r"Line 2 .*\(de: \| and = cannot"),
        ("word,de,de_gender\n,Pantoffel,m", "Line 2 .* no 'word'"),
        ("word,de,de_gender\nmule,,m", "Line 2 .* no translation"),
        ("word,de,de_gender\nmule,a,m\nmule,b,m", "Line 3 .* second sense"),
        ("word,de,de_gender\nmule,a,m,n", "Line 2 .* 4 cells"),
        (f"word,de,de_gender,description\nmule,a,m,{'a' * 2000}", "Line 2 .* limit of 2,000 characters"),
        ("word,de,de_gender\na,a,m\nb,b,m\nc,c,m", "limit of 2 senses"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_refused_with_its_row(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(lexicon, "MAX_LEXICON_SENSES", 2)
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(VlmtError, match=message):
        read_lexicon(tmp_path / "a.csv")
