"""What every format promises, whatever its syntax."""

import io

import pytest
from openpyxl import Workbook

from vlmt.formats.registry import FORMATS
from vlmt_common.text.markup import Markup

TEXTS = ["A red cap.", "Warm wool", "A red cap."]
AWKWARD = 'Ein "großer" Hut, 5 % & mehr; l\'été'


def workbook():
    book, file = Workbook(), io.BytesIO()
    for row in [["sku", "source"], *enumerate(TEXTS)]:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def lines(line, head="", tail=""):
    return head + "".join(line % {"id": id, "text": text} for id, text in enumerate(TEXTS)) + tail


UNIT = '<trans-unit id="%(id)s"><source>%(text)s</source></trans-unit>\n'
KEYWORDS = (
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description>'
    '<subject xmlns="http://purl.org/dc/elements/1.1/"><rdf:Bag>|</rdf:Bag></subject></rdf:Description></rdf:RDF>'
)
SAMPLES = {
    "text": lines("%(text)s\r\n"),
    "csv": lines('%(id)s,"%(text)s"\r\n', "sku,source\r\n"),
    "tsv": lines("%(id)s\t%(text)s\n", "sku\tsource\n"),
    "jsonl": lines('{"sku": %(id)s,  "source": "%(text)s"}\n'),
    "xlsx": workbook(),
    "html": lines("<p>%(text)s</p>\n", "<!DOCTYPE html>\n"),
    "markdown": lines("* %(text)s\n"),
    "xliff": lines(UNIT, '<xliff version="1.2"><file><body>\n', "</body></file></xliff>"),
    "po": lines('msgctxt "%(id)s"\nmsgid "%(text)s"\nmsgstr ""\n\n'),
    "json": lines('  "key%(id)s" : "%(text)s",\n', "{\n", '  "count": 1\n}'),
    "xmp": lines("<rdf:li>%(text)s</rdf:li>", *KEYWORDS.split("|")),
}


@pytest.fixture(params=FORMATS, ids=lambda each: each.name)
def document(request, files):
    return files.open(f"a{request.param.suffixes[0]}", SAMPLES[request.param.name], language="de")


def skeleton(files, document, translation):
    files.written(document, lambda _: translation)
    list(back := document.read_back(files.output))
    return back.skeleton()


def test_it_gives_its_texts_in_order_each_with_a_place_as_often_as_it_is_asked(document):
    segments = list(document.segments())
    assert ([each.text for each in segments], list(document.segments())) == (TEXTS, segments)
    assert len({each.place for each in segments}) == len(TEXTS)


def test_with_no_translation_it_comes_back_byte_for_byte(files, document):
    assert files.written(document, lambda _: None) == document.file.path.read_bytes()


def test_a_translation_reads_back_as_text_in_its_own_place(files, document):
    files.written(document, lambda segment: AWKWARD if segment.text == "Warm wool" else "Mütze")
    assert [Markup(each.translation, each.markup == "html").texts[0] for each in files.back] == [
        "Mütze",
        AWKWARD,
        "Mütze",
    ]


def test_its_skeleton_is_the_same_for_any_translation(files, document):
    assert skeleton(files, document, "Mütze") == skeleton(files, document, AWKWARD)
