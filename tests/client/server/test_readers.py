import asyncio
import tempfile
from pathlib import Path

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.requests import Request

from vlmt.formats import photo_ref
from vlmt.localization.photos import upload_name
from vlmt.server.body import Upload, read_body
from vlmt.server.uploads import match_photos


@pytest.mark.parametrize(
    ("cells", "uploads", "expected"),
    [
        (["a/1.jpg", "b/1.jpg"], ["all/b/1.jpg", "all/a/1.jpg"], ["all/a/1.jpg", "all/b/1.jpg"]),
        (["C:/Users/x/1.jpg", "../2.jpg"], ["1.jpg", "2.jpg"], ["1.jpg", "2.jpg"]),
        (["caf\u00e9.jpg"], ["cafe\u0301.jpg"], ["cafe\u0301.jpg"]),
        (["1.jpg"], ["all/old/1.jpg", "all/1.jpg"], ["all/1.jpg"]),
        (["11.jpg"], ["1.jpg"], [None]),
        (["a/1.jpg"], ["b/1.jpg"], [None]),
        (["a/1.jpg", "b/1.jpg"], ["1.jpg"], [None, None]),
        (["1.jpg", "b/1.jpg"], ["1.jpg"], ["1.jpg", None]),
        (["1.jpg"], ["a/1.jpg", "b/1.jpg"], [None]),
        (["1.jpg"], ["1.jpg", "1.jpg"], [None]),
        (["/m/h/1.jpg"], ["media/m/h/1.jpg"], ["media/m/h/1.jpg"]),
        (["https://x.example/s/1.jpg?v=1", "https://x.example/s/1.jpg?v=2"], ["all/1.jpg"], ["all/1.jpg"] * 2),
        (["/red/1.jpg"], ["all/blue/1.jpg", "all/red/2.jpg"], [None]),
        (["/red/1.jpg", "/blue/1.jpg"], ["blue/1.jpg"], [None, "blue/1.jpg"]),
        (["A/1.JPG"], ["all/a/1.jpg"], ["all/a/1.jpg"]),
        (["a.jpg", "A.jpg", "A.JPG"], ["A.jpg", "a.jpg"], ["a.jpg", "A.jpg", None]),
    ],
)
def test_a_cell_gets_an_upload_only_where_there_is_no_doubt(cells, uploads, expected):
    found = match_photos(cells, [Upload("photos", name, Path(str(place))) for place, name in enumerate(uploads)])
    assert [found[cell].name if found.get(cell) else None for cell in cells] == expected


@given(
    st.lists(st.lists(st.sampled_from(["m", "H", "é", "a b"]), max_size=3), min_size=1, max_size=4),
    st.sampled_from(["{}", "/{}", "/media/x/{}", "C:\\shop\\{}", "https://cdn.example/s/{}?v=1"]),
    st.sampled_from([str, str.upper, lambda path: path.replace(" ", "%20"), lambda path: path.replace("/", "\\")]),
)
def test_a_chosen_folder_gives_the_photos_that_the_command_line_finds_in_it(folders, form, respelled):
    paths = ["/".join([*parts, f"{number}.jpg"]) for number, parts in enumerate(folders)]
    cells = [form.format(respelled(path)) for path in paths]
    with tempfile.TemporaryDirectory() as top:
        for path in paths:
            Path(top, path).parent.mkdir(parents=True, exist_ok=True)
            Path(top, path).touch()
        on_disk = [photo_ref(cell, [Path(top)]).path for cell in cells]
    found = match_photos(map(upload_name, cells), [Upload("photos", f"all/{path}", Path(top, path)) for path in paths])
    assert [str(found[upload_name(cell)].path) for cell in cells] == on_disk == [f"{top}/{path}" for path in paths]


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\r")),
    st.lists(st.binary(), min_size=1, max_size=3),
    st.integers(17, 300),
)
def test_multipart_is_read_the_same_however_it_is_cut_up(text, contents, size):
    files = [("photos", (f"ä {place}.jpg", content)) for place, content in enumerate(contents)]
    sent = httpx.Request("POST", "http://localhost", data={"q": text}, files=files)
    data = sent.read()
    chunks = [data[start : start + size] for start in range(0, len(data), size)]

    async def receive():
        return {"type": "http.request", "body": chunks.pop(0), "more_body": bool(chunks)}

    headers = [(name.lower(), value) for name, value in sent.headers.raw]
    request = Request({"type": "http", "headers": headers, "query_string": b""}, receive)
    with tempfile.TemporaryDirectory() as folder:
        body = asyncio.run(read_body(request, Path(folder), 1 << 20, 100))
        assert body.fields == {"q": text}
        assert [(each.field, (each.name, each.path.read_bytes())) for each in body.uploads] == files
