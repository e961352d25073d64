import base64
import io
import json
import os
import pickle
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from vlmt.cli.store_import import export, import_features
from vlmt_common.errors import VlmtError
from vlmt_common.settings import Settings
from vlmt_common.store.feature_store import Alias, named_store, store_for, store_names
from vlmt_common.store.record import Record
from vlmt_common.store.space import DetectorSpec, FeatureSpace
from vlmt_extractor.importers import importing, tsv
from vlmt_extractor.importers.entry import make_record
from vlmt_extractor.importers.files import FeatureFiles


def photo(seed, regions=3, width=8):
    """The columns of an LXMERT row, for a photo 200 wide and 100 high, with its regions in no order."""
    rng = np.random.default_rng(seed)
    corners = rng.random((regions, 2)) * (100, 50)
    return {
        "img_id": f"p{seed}",
        "img_h": 100,
        "img_w": 200,
        "objects_id": rng.integers(0, 3, regions),
        "objects_conf": rng.random(regions, np.float32),
        "attrs_id": rng.integers(0, 2, regions),
        "attrs_conf": rng.random(regions, np.float32),
        "num_boxes": regions,
        "boxes": np.hstack([corners, corners + np.array([99, 49])]).astype(np.float32),
        "features": rng.random((regions, width), np.float32),
    }


def line(columns):
    fields = (base64.b64encode(v).decode() if isinstance(v, np.ndarray) else str(v) for v in columns.values())
    return "\t".join(fields) + "\n"


def anderson(columns):
    return line({name: columns[name] for name in ("img_id", "img_w", "img_h", "num_boxes", "boxes", "features")})


def save_npz(path, columns, **changes):
    info = {name: columns[name] for name in ("objects_id", "objects_conf", "attrs_id", "attrs_conf")}
    arrays = {"x": columns["features"], "bbox": columns["boxes"], "image_h": 100, "image_w": 200, "info": info}
    np.savez_compressed(path, **(arrays | changes))


def run(command, *arguments):
    return CliRunner().invoke(command, [str(each) for each in arguments], catch_exceptions=False)


def imported(*arguments):
    result = run(import_features, *arguments, "--json")
    report = json.loads(result.stdout)
    return result.exit_code, report["stored"], report["skipped"], [each["error"] for each in report["failed"]]


def record_of(settings, name, store="imported"):
    found = named_store(settings, store)
    return found.get(found.find(name).digest)


@pytest.fixture
def labels(tmp_path):
    (tmp_path / "objects_vocab.txt").write_bytes(b"\xef\xbb\xbfdog,hound\r\ncat\r\nsky\r\n\r\n")
    (tmp_path / "attributes_vocab.txt").write_text("red\nblue")
    return "--labels", tmp_path


@pytest.fixture
def write(tmp_path):
    def write(*lines, name="features.tsv"):
        (tmp_path / name).write_bytes("".join(lines).encode())
        return tmp_path / name

    return write


def test_real_lxmert_rows_keep_their_labels_boxes_and_features(settings, shared):
    folder = shared / "butd"
    assert imported(folder / "coco_obj36.tsv", "--labels", folder) == (0, 3, 0, [])
    space = named_store(settings, "imported").space
    record = record_of(settings, "train/COCO_train2014_000000132417.jpg")
    assert (len(space.classes), len(space.attributes), space.detector) == (1600, 400, None)
    assert (space.classes[record.classes[0]], space.attributes[record.attributes[0]]) == ("sky", "blue")
    assert record.class_confidences[0] == pytest.approx(0.853, abs=5e-4)
    assert (record.width, record.height, record.features.shape) == (500, 333, (36, 2048))
    assert (np.diff(record.class_confidences) <= 0).all()


def test_exporting_real_rows_loses_only_float16_rounding(shared, tmp_path):
    folder = shared / "butd"
    imported(folder / "coco_obj36.tsv", "--labels", folder)
    assert run(export, tmp_path / "out.tsv").exit_code == 0
    rows = ((folder / "coco_obj36.tsv").read_text().splitlines(), (tmp_path / "out.tsv").read_text().splitlines())
    for before, after in zip(*([row.split("\t") for row in each] for each in rows), strict=True):

        def column(row, index, dtype):
            return np.frombuffer(base64.b64decode(row[index]), dtype).reshape(36, -1)

        order = np.argsort(-column(before, 4, "<f4")[:, 0], kind="stable")
        assert (before[:3], before[7]) == (after[:3], after[7])
        for index, dtype in ((3, "<i8"), (4, "<f4"), (5, "<i8"), (6, "<f4")):
            assert np.array_equal(column(before, index, dtype)[order], column(after, index, dtype))
        np.testing.assert_allclose(column(after, 8, "<f4"), column(before, 8, "<f4")[order], rtol=2e-7)
        assert np.array_equal(column(before, 9, "<f4")[order].astype(np.float16), column(after, 9, "<f4"))
    assert imported(tmp_path / "out.tsv", "--labels", folder) == (0, 0, 3, [])


def test_anderson_rows_have_width_first_and_no_labels(settings, write):
    assert imported(write(anderson(photo(1)), name="train.tsv.0")) == (0, 1, 0, [])
    record, space = record_of(settings, "p1.jpg"), named_store(settings, "imported").space
    assert (record.width, record.height, record.classes, space.classes, space.attributes) == (200, 100, *[None] * 3)
    np.testing.assert_allclose(record.boxes * (200, 100, 200, 100), photo(1)["boxes"], rtol=1e-6)


def test_parts_of_a_set_share_a_store_and_a_named_set_has_its_own(settings, write, labels):
    imported(write(line(photo(1, regions=10)), name="train.tsv"), *labels)
    imported(write(line(photo(2, regions=50)), name="val.tsv"), *labels)
    assert len(store_names(settings)) == 1
    assert imported(write(line(photo(3) | {"img_id": "p1"})), *labels, "--name", "other") == (0, 1, 0, [])
    assert record_of(settings, "p1", "other") != record_of(settings, "p1")


def test_the_most_confident_regions_are_kept_and_the_cut_is_reported(settings, write, labels):
    columns = photo(1, regions=50)
    assert "1 photos had over 36 regions" in run(import_features, write(line(columns)), *labels).stderr
    best = np.argsort(-columns["objects_conf"])[:36]
    assert np.array_equal(record_of(settings, "p1").features, columns["features"][best].astype(np.float16))
    imported(write(line(columns)), *labels, "--regions", 100, "--name", "all")
    assert len(record_of(settings, "p1", "all")) == 50


def test_placeholder_attributes_count_as_none(settings, write, labels):
    imported(
        write(line(photo(1) | {"attrs_id": np.zeros(3, np.int64), "attrs_conf": np.zeros(3, np.float32)})), *labels
    )
    assert record_of(settings, "p1").attributes is None
    assert named_store(settings, "imported").space.classes == ("dog", "cat", "sky")


@pytest.mark.parametrize("position", [0, 2])
@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        (line(photo(9))[:-7] + "\n", "cut short"),
        (line(photo(9))[:-17] + "\n", "cut short"),  # whole numbers, but a narrower feature
        (line(photo(9)).rsplit("\t", 1)[0] + "\t\n", "cut short"),
        ("\t".join(line(photo(9)).split("\t")[:6]) + "\n", "cut short"),  # as many columns as Anderson's
        (line(photo(9))[:30] + "\n", "cut short"),
        (line(photo(9) | {"img_h": 200, "img_w": 100}), "swapped"),
        (line(photo(9) | {"boxes": photo(9)["boxes"] / 200}), "pixels"),
        (line(photo(9) | {"objects_id": np.array([0, 1, 3])}), "class 3"),
        (line(photo(9) | {"attrs_id": np.array([0, -1, 1])}), "attribute ids"),
        (line(photo(9) | {"objects_conf": np.float32([0, 1, np.nan])}), "confidences"),
        (line(photo(9) | {"features": np.full((3, 8), 1e5, np.float32)}), "float16"),
        (line(photo(9) | {"img_id": ""}), "id is empty"),
        (anderson(photo(9)), "another set"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_bad_row_is_reported_by_number_and_the_rest_are_stored(write, labels, bad, fault, position):
    lines = [line(photo(seed)) for seed in range(3)]
    lines.insert(position, bad)
    code, stored, _, (error,) = imported(write(*lines), *labels)
    assert (code, stored) == (1, 3)
    assert error.startswith(f"Row {position + 1} of ")
    assert fault in error


def test_an_overlong_row_is_passed_over(write, labels, monkeypatch):
    monkeypatch.setattr(tsv, "MAX_ENTRY_BYTES", 1000)
    code, stored, _, (error,) = imported(write(line(photo(1, width=500)), line(photo(2))), *labels)
    assert (code, stored) == (1, 1)
    assert "over the limit" in error


def test_a_heading_windows_line_ends_and_python_3_byte_marks_are_read(settings, write):
    fields = anderson(photo(1)).rstrip().split("\t")
    row = "\t".join([*fields[:4], *(f"b'{field}'" for field in fields[4:])])
    heading = "\ufeffimage_id\timage_w\timage_h\tnum_boxes\tboxes\tfeatures"
    assert imported(write(f"{heading}\r\n{row}\r\n\r\n")) == (0, 1, 0, [])
    assert imported(write(anderson(photo(1)), name="plain.tsv")) == (0, 0, 1, [])


def test_other_features_for_a_known_id_need_replace(settings, write, labels):
    imported(write(line(photo(1))), *labels)
    other = write(line(photo(2) | {"img_id": "p1.jpg"}), name="other.tsv")
    code, _, _, (error,) = imported(other, *labels)
    assert code == 2
    assert "--replace" in error
    before = record_of(settings, "p1")
    assert imported(other, *labels, "--replace") == (0, 1, 0, [])
    assert record_of(settings, "p1") != before


def test_an_id_twice_in_a_file_is_skipped_if_the_same_and_reported_if_not(write, labels):
    path = write(line(photo(1)), line(photo(1)), line(photo(2) | {"img_id": "p1"}))
    code, stored, skipped, (error,) = imported(path, *labels, "--replace")
    assert (code, stored, skipped) == (1, 1, 1)
    assert error.startswith("Row 3 ")


def test_an_interrupted_import_resumes_without_decoding_what_it_has(settings, write, monkeypatch):
    files = FeatureFiles([write(*(anderson(photo(seed)) for seed in range(1200)))])
    rows = iter(range(1100))
    with pytest.raises(StopIteration):
        importing.import_features(settings, files, advance=lambda: next(rows))
    parsed, parse = [], tsv._parse
    monkeypatch.setattr(tsv, "_parse", lambda text: parsed.append(text) or parse(text))
    report = importing.import_features(settings, files).report
    assert (report.stored, report.skipped, report.failed) == (200, 1000, [])
    assert len(parsed) < 210


def test_a_rerun_restores_a_discarded_record(settings, write):
    path = write(anderson(photo(1)), anderson(photo(2)))
    imported(path)
    store = named_store(settings, "imported")
    store.discard([store.find("p1").digest])
    assert imported(path) == (0, 1, 1, [])


def test_memory_does_not_grow_with_the_file(settings, write, monkeypatch):
    monkeypatch.setattr(importing, "_BYTES_AT_ONCE", 1 << 20)
    path = write(*(anderson(photo(seed, 36, 2048)) for seed in range(100)))
    tracemalloc.start()
    try:
        importing.import_features(settings, FeatureFiles([path]))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 << 20 < path.stat().st_size / 4


def test_milvlg_files_give_the_records_of_the_same_tsv_rows(settings, tmp_path, write, labels):
    (tmp_path / "npz").mkdir()
    for seed in range(3):
        save_npz(tmp_path / "npz" / f"p{seed}.npz", photo(seed))
    (tmp_path / "npz" / "._p0.npz").write_bytes(b"a Mac's leftover")
    (tmp_path / "npz" / "p7.npz").write_bytes((tmp_path / "npz" / "p0.npz").read_bytes()[:300])
    code, stored, _, (error,) = imported(tmp_path / "npz", *labels)
    assert (code, stored) == (1, 3)
    assert "p7.npz" in error
    assert imported(write(*(line(photo(seed)) for seed in range(3))), *labels) == (0, 0, 3, [])


@pytest.mark.parametrize("member", ["info", "x"])
def test_a_pickle_in_an_npz_runs_nothing(tmp_path, labels, member):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    save_npz(tmp_path / "good.npz", photo(1))
    save_npz(tmp_path / "bad.npz", photo(2), **{member: {"image_id": MakesFolder()}})
    assert imported(tmp_path / "good.npz", tmp_path / "bad.npz", *labels)[:2] == (1, 1)
    assert not (tmp_path / "ran").exists()


def test_an_npz_written_by_numpy_1_is_read(settings, tmp_path, labels):
    save_npz(tmp_path / "new.npz", photo(1))
    with zipfile.ZipFile(tmp_path / "new.npz") as new, zipfile.ZipFile(tmp_path / "old.npz", "w") as old:
        for name in new.namelist():
            data = new.read(name)
            if name == "info.npy":
                info = pickle.dumps(np.load(io.BytesIO(data), allow_pickle=True), protocol=3)
                data = data[:128] + info.replace(b"numpy._core", b"numpy.core")
            old.writestr(name, data)
    assert imported(tmp_path / "new.npz", tmp_path / "old.npz", *labels) == (0, 2, 0, [])
    assert record_of(settings, "old") == record_of(settings, "new")


@pytest.mark.parametrize(
    ("shape", "options", "cells"),
    [
        ((2, 5), (), lambda row: row[None]),
        ((2, 50, 6), (), lambda row: row),
        ((2, 6, 7, 7), (), lambda row: row.reshape(6, 49).T),
        ((2, 7, 7, 6), (), lambda row: row.reshape(49, 6)),
        ((2, 64, 49), ("--channels", "first"), lambda row: row.T),
    ],
)
def test_an_array_gives_a_region_for_each_cell(settings, tmp_path, write, shape, options, cells):
    array = np.random.default_rng(0).random(shape).astype(">f4")
    np.save(tmp_path / "a.npy", array)
    ids = write("123.jpg\r\nval/4.5.JPG#77\r\n", name="ids.txt")
    assert imported(tmp_path / "a.npy", "--ids", ids, *options) == (0, 2, 0, [])
    store = named_store(settings, "imported")
    assert [alias.id for alias in store.aliases()] == ["123", "val/4.5"]
    assert record_of(settings, "val/4.5.jpg") == Record(0, 0, cells(array[1]).astype(np.float16))
    assert (store.space.max_regions, store.space.feature_width) == cells(array[1]).shape
    assert not store.space.has_boxes


def test_an_array_cut_short_keeps_its_whole_rows(tmp_path, write):
    np.save(tmp_path / "a.npy", np.arange(12.0).reshape(3, 4))
    os.truncate(tmp_path / "a.npy", (tmp_path / "a.npy").stat().st_size - 1)
    code, stored, _, (error,) = imported(tmp_path / "a.npy", "--ids", write("a\nb\nc\n"))
    assert (code, stored) == (1, 2)
    assert error.startswith("Row 3 ")


@pytest.mark.parametrize(
    ("array", "ids", "message"),
    [
        (np.ones((2, 4)), "name\na\nb\n", "2 rows.* 3 lines"),
        (np.ones((3, 4)), "a\n\nb\n", "Line 2"),
        (np.ones((2, 64, 49)), "a\nb\n", "--channels"),
        (np.ones((2, 3, 4, 5)), "a\nb\n", "--channels"),
        (np.ones((4, 2)).T, "a\nb\n", "Fortran"),
        (np.array([[{}], [{}]]), "a\nb\n", "holds object"),
    ],
)
def test_an_array_that_could_be_misread_is_refused(settings, tmp_path, write, array, ids, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(VlmtError, match=message):
        imported(tmp_path / "a.npy", "--ids", write(ids))
    assert store_names(settings) == []


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (line(photo(1)), "a.tsv", "--labels"),
        ("", "a.tsv", "no rows"),
        ("source\timage\nA dog.\t1.jpg\n", "a.tsv", "No features were found .Row 1"),
        ("PK\x03\x04", "a.zip", "unpack"),
        ("", "a.npy", "--ids"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_imported_is_refused_and_makes_no_store(settings, write, content, name, message):
    with pytest.raises(VlmtError, match=message):
        imported(write(content, name=name))
    assert store_names(settings) == []


def test_a_label_list_with_a_background_line_is_refused(tmp_path, write, labels):
    (tmp_path / "objects_vocab.txt").write_text("__background__\n" + "thing\n" * 1600)
    with pytest.raises(VlmtError, match="1601 lines"):
        imported(write(line(photo(1))), *labels)


@pytest.mark.parametrize("kind", ["lxmert", "anderson", "grid"])
def test_every_kind_of_import_comes_back_from_its_export(settings, tmp_path, write, labels, kind):
    if kind == "grid":
        np.save(tmp_path / "a.npy", np.random.default_rng(0).random((2, 49, 5)))
        imported(tmp_path / "a.npy", "--ids", write('a\n"b" é\n'))
    else:
        format_row = line if kind == "lxmert" else anderson
        assert imported(write(format_row(photo(1, regions=0)), format_row(photo(2))), *labels) == (0, 2, 0, [])
    run(export, tmp_path / "out.tsv", "--labels", tmp_path / "lists")
    elsewhere = Settings.load(tmp_path / "elsewhere")
    importing.import_features(elsewhere, FeatureFiles([tmp_path / "out.tsv"]), labels=tmp_path / "lists")
    before, after = (named_store(each, "imported") for each in (settings, elsewhere))
    assert after.space == before.space
    assert [(a.id, a.digest) for a in after.aliases()] == [(a.id, a.digest) for a in before.aliases()]


def test_an_extracted_store_exports_all_but_its_unusable_entries(settings, tmp_path):
    space = FeatureSpace(source="toy", identity={}, detector=DetectorSpec(), feature_width=2, classes=("N/A", "dog"))
    boxes = np.float32([[0.25, 0, 1, 0.5]])
    record = Record(640, 480, np.float16([[1, 2]]), np.int32([1]), np.float32([0.9]), boxes=boxes)
    ids = {"a/1.jpg": "1", "b/1.jpg": "2", "tab\there.jpg": "1", "lost.jpg": "3"}
    store_for(settings, space).write(
        {"1" * 64: record, "2" * 64: replace(record, width=64)},
        [Alias(id=name, digest=digit * 64) for name, digit in ids.items()],
    )
    result = run(export, tmp_path / "out.tsv", "--labels", tmp_path / "lists")
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 2)
    assert imported(tmp_path / "out.tsv", "--labels", tmp_path / "lists") == (0, 2, 0, [])
    assert record_of(settings, "a/1.jpg") == record
    assert named_store(settings, "imported").space.classes == space.classes
    with pytest.raises(VlmtError, match="pass --store"):
        run(export, tmp_path / "other.tsv")
    with pytest.raises(VlmtError, match="already exists"):
        run(export, tmp_path / "out.tsv", "--store", "toy")


@given(st.integers(0, 2**32), st.integers(2, 9000), st.integers(2, 9000))
def test_a_box_survives_export_bit_for_bit(seed, width, height):
    corners = np.sort(np.random.default_rng(seed).random((20, 2, 2)), axis=1).reshape(20, 4)
    pixels = (corners * (width, height, width, height)).astype(np.float32)
    record = make_record(np.ones((20, 2)), (width, height), pixels)
    assert tsv._parse(tsv.lxmert_line("a", record)) == record


@given(st.integers(0, 400), st.integers(0, 400), st.binary(max_size=4))
def test_a_damaged_row_gives_a_record_or_a_reason(start, length, insert):
    whole = line(photo(1)).encode()
    try:
        assert len(tsv._parse(whole[:start] + insert + whole[start + length :])) == 3
    except VlmtError as error:
        assert str(error)


def test_another_networks_features_need_a_name_but_more_of_the_same_do_not(settings, tmp_path):
    def part(name, network, photos):
        levels = np.random.default_rng(network).exponential(size=256)
        np.save(tmp_path / f"{name}.npy", levels * np.random.default_rng(photos).exponential(size=(photos, 256)))
        (tmp_path / f"{name}.txt").write_text("".join(f"{name}{number}\n" for number in range(photos)))
        return tmp_path / f"{name}.npy", "--ids", tmp_path / f"{name}.txt"

    assert (imported(*part("train", 1, 40))[1], imported(*part("val", 1, 9))[1]) == (40, 9)
    with pytest.raises(VlmtError, match=r"another network.*--name"):
        imported(*part("other", 2, 20))
    assert len(named_store(settings, "imported")) == 49
    assert imported(*part("other", 2, 20), "--name", "imported")[1] == 20
