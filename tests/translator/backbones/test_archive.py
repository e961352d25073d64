import io
import tarfile
import zipfile

import pytest

from vlmt_common.errors import VlmtError
from vlmt_translator.backbones.archive import unpack


def tar(path, files, links=()):
    with tarfile.open(path, "w:gz") as bundle:
        for name in files:
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(name), 0o4777
            bundle.addfile(member, io.BytesIO(name.encode()))
        for name, target in dict(links).items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            bundle.addfile(member)
    return path


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as bundle:
        for name in files:
            bundle.writestr(name, name)
    return path


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "deep").mkdir()
    return tmp_path / "deep/out"


def unpacked(archive, folder):
    unpack(archive, folder, lambda name: name.endswith(".pt"))
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize(("name", "pack"), [("a.tar.gz", tar), ("a.zip", zipped)])
def test_every_wanted_file_lands_in_the_folder_whatever_its_path(tmp_path, folder, name, pack):
    paths = {"a.pt": "model/a.pt", "b.pt": "../../b.pt", "c.pt": str(tmp_path / "c.pt"), "d.pt": "..\\d.pt"}
    assert unpacked(pack(tmp_path / name, [*paths.values(), "model/README"]), folder) == paths
    assert {path.parent for path in tmp_path.rglob("*.pt")} == {folder}
    assert not any(path.stat().st_mode & 0o7111 for path in folder.iterdir())


def test_a_link_within_the_archive_becomes_a_copy(tmp_path, folder):
    archive = tar(tmp_path / "a.tgz", ["m/a.pt"], {"m/b.pt": "a.pt"})
    assert unpacked(archive, folder) == {"a.pt": "m/a.pt", "b.pt": "m/a.pt"}
    assert not (folder / "b.pt").is_symlink()


def test_a_link_out_of_the_archive_is_refused(tmp_path, folder):
    (tmp_path / "private").write_text("private")
    with pytest.raises(VlmtError, match="is damaged"):
        unpacked(tar(tmp_path / "a.tgz", [], {"a.pt": str(tmp_path / "private")}), folder)


def test_two_models_in_one_archive_are_refused(tmp_path, folder):
    with pytest.raises(VlmtError, match=r"more than one model\.pt"):
        unpacked(tar(tmp_path / "a.tgz", ["en-de/model.pt", "de-en/model.pt"]), folder)


@pytest.mark.parametrize(("name", "pack"), [("a.tar.gz", tar), ("a.zip", zipped)])
@pytest.mark.parametrize("length", [0, 40, -4])
def test_an_archive_that_is_cut_short_leaves_nothing(tmp_path, folder, name, pack, length):
    archive = pack(tmp_path / name, ["a.pt", "b.pt"])
    archive.write_bytes(archive.read_bytes()[:length])
    with pytest.raises(VlmtError, match="damaged or cut short"):
        unpacked(archive, folder)
    assert not list(folder.parent.iterdir())
