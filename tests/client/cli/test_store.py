import json

import numpy as np
import pytest
from PIL import Image

from tests.tiny import toy_record, toy_store
from vlmt.cli.samples import write_samples


def test_store_commands_list_show_back_up_and_remove(vlmt, settings, tmp_path, monkeypatch):
    assert vlmt("store", "list").stdout == ""
    toy_store(settings, photos=1)
    assert vlmt("store", "list").stdout.split() == ["bird-0", "cat-0", "dog-0", "horse-0"]
    shown = json.loads(vlmt("store", "show", "cat-0", "--json").stdout)
    assert (shown["id"], shown["width"], shown["height"], len(shown["regions"])) == ("cat-0", 64, 48, 3)
    assert (shown["regions"][0]["class"], shown["regions"][0]["confidence"]) == ("cat", 0.95)
    vlmt("store", "backup", tmp_path / "backup")
    assert "already exists" in vlmt("store", "backup", tmp_path / "backup", status=2).stderr
    assert "'none'" in vlmt("store", "remove", "cat-0", "none", status=1).stderr
    assert json.loads(vlmt("store", "info", "--json").stdout)[0]["records"] == 3
    monkeypatch.setenv("VLMT_HOME", str(tmp_path / "backup"))
    assert "cat-0" in vlmt("store", "list").stdout
    assert "4 records, 0 faults" in vlmt("store", "verify").stdout


def test_verify_names_the_photo_whose_bytes_rotted_on_disk(vlmt, settings):
    store = toy_store(settings, photos=1)
    store.close()
    data, features = store.folder / "data.mdb", toy_record("cat").features.tobytes()
    data.write_bytes(data.read_bytes().replace(features, features[::-1]))
    assert "cat-0: Its record is damaged" in vlmt("store", "verify", status=1).stdout
    assert "store verify --repair" in vlmt("store", "show", "cat-0", status=2).stderr
    assert "3 records" in vlmt("store", "verify", "--repair", status=1).stdout


@pytest.mark.slow
def test_ingest_stores_what_it_can_and_a_second_run_skips_it(vlmt, tmp_path):
    write_samples(tmp_path)
    (tmp_path / "photos/empty.jpg").touch()
    command = ["ingest", tmp_path / "photos", "--json", "--detector", "detr", "--size", "160"]
    failed = [{"image": "empty.jpg", "error": "The file is empty."}]
    assert [json.loads(vlmt(*command, status=1).stdout)] == [{"stored": 6, "skipped": 0, "failed": failed}]
    assert [json.loads(vlmt(*command, status=1).stdout)] == [{"stored": 0, "skipped": 6, "failed": failed}]
    vlmt("store", "show", "demo-cat.png", "--draw", tmp_path / "boxes.png")
    assert (np.asarray(Image.open(tmp_path / "boxes.png")) == (255, 212, 0)).all(-1).sum() > 1000
