import os

import pytest

from vlmt.formats import open_captions, photo_ref
from vlmt_common.errors import VlmtError
from vlmt_common.messages import PhotoRef


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return str(path)


@pytest.mark.parametrize("on_disk", ["caf\xe9", "cafe\u0301"])
@pytest.mark.parametrize(
    "written", ["my photos/caf\xe9.jpg", ".\\my photos\\cafe\u0301.jpg", " my photos//caf\xe9.jpg "]
)
def test_backslashes_spaces_and_accents_find_the_file(tmp_path, on_disk, written):
    path = touch(tmp_path / "my photos" / f"{on_disk}.jpg")
    assert photo_ref(written, [tmp_path]) == PhotoRef(name="my photos/caf\xe9.jpg", path=path)


@pytest.mark.parametrize("name", ["a/1.jpg", "https://example.com/1.jpg", "x" * 5000, "a\0b", "."])
def test_any_other_name_is_a_stored_id(tmp_path, name):
    assert photo_ref(name, [tmp_path]) == PhotoRef(name=name)


def test_the_caption_files_folder_comes_before_the_images_folders(tmp_path, monkeypatch):
    near, far, _ = (touch(tmp_path / name) for name in ("list/1.jpg", "images/2.jpg", "images/1.jpg"))
    (tmp_path / "list/a.csv").write_text(f"source,image\na,1.jpg\nb,2.jpg\nc,{far}\nd,../images/2.jpg\ne, \n")
    monkeypatch.chdir(tmp_path)
    rows = open_captions("list/a.csv", images=["images"]).rows
    assert [row.photo and row.photo.path for row in rows] == [near, far, far, far, None]


def test_confinement_never_looks_outside(tmp_path, monkeypatch):
    upload = tmp_path / "upload"
    inside, outside = touch(upload / "1.jpg"), touch(tmp_path / "upload-2/secret.jpg")
    (upload / "link.jpg").symlink_to(outside)
    (upload / "door").symlink_to(tmp_path / "upload-2")
    names = ["1.jpg", outside, "../upload-2/secret.jpg", "..\\upload-2\\secret.jpg", "link.jpg", "door/secret.jpg"]
    (upload / "a.csv").write_text("source,image\n" + "".join(f"a,{name}\n" for name in names))
    looked = []
    for call in ("stat", "lstat"):
        real = getattr(os, call)
        monkeypatch.setattr(os, call, lambda path, real=real, **more: looked.append(str(path)) or real(path, **more))
    rows = list(open_captions(upload / "a.csv", confine=upload).rows)
    assert [row.photo.path for row in rows] == [inside] + [None] * 5
    assert inside in looked
    assert not [path for path in looked if "/secret" in path or "/upload-2" in path]


def test_a_confined_files_messages_hide_its_folder(tmp_path):
    (tmp_path / "a.csv").write_text("caption\n")
    with pytest.raises(VlmtError, match=r"^a\.csv has"):
        open_captions(tmp_path / "a.csv", confine=tmp_path)


@pytest.mark.parametrize(
    ("cell", "file"),
    [
        ("/m/h/a.jpg", "m/h/a.jpg"),
        ("/m/h/a.jpg", "a.jpg"),
        ("/M/h/\xc9.JPG", "m/H/e\u0301.jpg"),
        ("C:\\shop\\m\\a.jpg", "m/a.jpg"),
        ("https://cdn.example.com/a.jpg?v=1", "a.jpg"),
        ("https://cdn.example.com/w_3,h_2/m/a%20b.jpg#top", "m/a b.jpg"),
        ("a%20b.jpg?v=2", "a b.jpg"),
        ("a b.JPG, c.jpg", "a b.JPG"),
        ("/m/a.jpg|/m/b.jpg", "m/a.jpg"),
        ("a.jpg\nb.jpg", "a.jpg"),
        ("a.jpg b.jpg", "a.jpg"),
        ("https://example.com/a.png?v=1;https://example.com/b.png", "a.png"),
        ("https://example.com/17,https://example.com/18", "17"),
        ("a.jpg, edited.jpg", "a.jpg, edited.jpg"),
    ],
)
def test_photos_are_found_as_catalogues_name_them(tmp_path, cell, file):
    path = touch(tmp_path / file)
    assert photo_ref(cell, [tmp_path]).path == path


def test_case_tells_apart_only_files_that_differ_in_nothing_else(tmp_path):
    paths = [touch(tmp_path / name) for name in ("a.jpg", "A.jpg")]
    assert [photo_ref(name, [tmp_path]).path for name in ("a.jpg", "A.jpg", "A.JPG")] == [*paths, None]


def test_the_longest_match_of_an_address_wins(tmp_path):
    _, red = touch(tmp_path / "1.jpg"), touch(tmp_path / "red/1.jpg")
    assert photo_ref("https://example.com/red/1.jpg", [tmp_path]).path == red
