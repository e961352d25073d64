"""What ``vlmt translate`` does with a document: rows out, and their translations back in."""

import json

import pytest

from vlmt.formats import FileLayout, open_captions, open_document, preview, write_translations
from vlmt_common.errors import VlmtError
from vlmt_common.messages import Translation

NAMES = ["page.html", "page.md", "messages.xlf", "messages.po"]


def translated(path, change=lambda text: f"{text} X"):
    captions = open_captions(path, into="de")
    layout = FileLayout.model_validate_json(captions.layout.model_dump_json())  # as a job keeps it
    return layout, [(row, Translation(text=change(row.source), score=0)) for row in captions.rows]


@pytest.mark.parametrize("name", NAMES)
def test_translate_writes_what_localize_does(shared, files, tmp_path, capsysbinary, name):
    path = shared / "inputs/documents" / name
    expected = files.written(open_document(path, language="de"), lambda segment: f"{segment.text} X")
    assert write_translations(*translated(path), tmp_path / name) == write_translations(*translated(path), None) == 0
    assert (tmp_path / name).read_bytes() == capsysbinary.readouterr().out == expected != path.read_bytes()
    write_translations(*translated(path, str), tmp_path / name)
    assert (tmp_path / name).read_bytes() == path.read_bytes()
    assert preview(path)[0].rows[0][1] in ("Our best photos", "A cyclist rests.")


def test_photos_lie_beside_the_document_and_a_table_gets_the_rows(tmp_path):
    (tmp_path / "my cap.jpg").touch()
    (tmp_path / "a.md").write_text("![A cap](my%20cap.jpg)")
    layout, pairs = translated(tmp_path / "a.md")
    assert pairs[0][0].photo.path == str(tmp_path / "my cap.jpg")
    write_translations(layout, pairs, tmp_path / "b.jsonl")
    expected = {"place": "line 1, alt", "source": "A cap", "translation": "A cap X", "score": 0}
    assert json.loads((tmp_path / "b.jsonl").read_text()) == expected


def test_a_translation_that_cannot_be_written_is_counted(tmp_path, caplog):
    (tmp_path / "a.md").write_text("See {{ name }} here.")
    assert write_translations(*translated(tmp_path / "a.md", lambda _: "Siehe."), tmp_path / "b.md") == 1
    assert "line 1 has lost" in caplog.text


def test_another_format_or_a_changed_original_is_refused(tmp_path):
    (tmp_path / "a.md").write_text("A cap")
    layout, pairs = translated(tmp_path / "a.md")
    with pytest.raises(VlmtError, match="does not convert"):
        write_translations(layout, pairs, tmp_path / "b.html")
    (tmp_path / "a.md").write_text("A hat")
    with pytest.raises(VlmtError, match="has changed"):
        write_translations(layout, pairs, tmp_path / "b.md")
    assert not (tmp_path / "b.md").exists()
