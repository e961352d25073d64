"""One store an ingest, and a model that reads an id from any store of its feature space."""

import json
import shutil

import pytest

import vlmt as api
from tests.siglip_world import BAT, DETR, SHOWN
from tests.toy_world import photo
from vlmt import plans
from vlmt_common import owl, siglip
from vlmt_common.messages import IngestReport
from vlmt_common.store.feature_store import store_for, store_names
from vlmt_translator.models.folder import read_description


@pytest.fixture(params=["inline", "job"])
def call(request, extracted):
    """Calls a method of ``Client``, in this process or as a job."""
    if request.param == "inline":
        client = api.Client()
        return lambda name, *words, **options: getattr(client, name)(*words, **options)
    finish = request.getfixturevalue("finish")

    def as_job(name, *words, **options):
        job = getattr(api.Client(), f"submit_{name.removesuffix('_many')}")(*words, **options)
        finish(job.id)
        return job.wait()

    return as_job


def senses(call, repeats=1):
    captions = [api.Caption(BAT, f"{label}.jpg") for label in SHOWN] * repeats
    translations = call("translate_many", captions, to="de", explain=True, beam=1)
    assert not any(each.error or "no_photo" in each.flags for each in translations)
    return [each.choices[0].sense for each in translations[:2]]


def test_only_the_models_name_picks_a_model(extracted, settings):
    store_for(settings, DETR)
    for options, space in (({}, owl.SPACE), ({"detector": "OWL"}, owl.SPACE), ({"detector": "siglip"}, siglip.SPACE)):
        model = plans.translate_work(settings, "de", **options).model
        assert (model.name, model.features) == ("default-en-de", space)
    for options in ({"detector": "detr"}, {"store": "detr"}, {"detector": "butd"}):
        with pytest.raises(api.VlmtError, match=r"reads owl-.*name a --model"):
            plans.translate_work(settings, "de", **options)


@pytest.mark.parametrize("detector", [None, "siglip"])
def test_one_ingest_fills_one_store_whose_ids_serve_without_their_files(call, extracted, settings, bats, detector):
    (bats / "bad.jpg").write_text("nothing")
    report = call("ingest", bats, detector=detector)
    assert (report.stored, report.skipped, [each.image for each in report.failed]) == (2, 0, ["bad.jpg"])
    (bats / "bad.jpg").unlink()
    assert call("ingest", bats, detector=detector) == IngestReport(skipped=2)
    shutil.rmtree(bats)
    assert senses(call) == list(SHOWN.values())
    assert extracted == {detector or "owl": 3} and len(store_names(settings)) == 1


def test_the_richest_store_comes_first_and_a_poorer_ones_record_saves_an_extraction(extracted, bats, tmp_path):
    client = api.Client()
    client.ingest(photo(tmp_path / "a/bird.jpg", "bench"), detector="siglip")
    assert client.translate(BAT, tmp_path / "a/bird.jpg", to="de", explain=True).choices[0].sense == SHOWN["bench"]
    assert extracted == {"siglip": 1}
    client.ingest(bats)
    assert client.translate(BAT, "bird.jpg", to="de", explain=True).choices[0].sense == SHOWN["bird"]
    assert len(client.record("bird.jpg")) > len(client.record("bird.jpg", "siglip"))
    assert list(client.image_ids()) == ["bench.jpg", "bird.jpg"]
    with pytest.raises(api.VlmtError, match="has 2 stores"):
        client.labels()


@pytest.mark.parametrize(("stored", "model", "made"), [("detr", "default", "owl"), ("owl", "starter", "detr")])
def test_an_id_of_another_space_is_extracted_once_from_its_file(call, extracted, bats, stored, model, made):
    call("ingest", bats, detector=stored)
    for _ in range(2):
        [found] = call("translate_many", [api.Caption(BAT, "bird.jpg")], model=f"{model}-en-de", beam=1)
        assert not found.error
        shutil.rmtree(bats, ignore_errors=True)
    assert extracted == {stored: 2, made: 1}


def test_without_its_file_it_is_no_photo_and_the_row_says_so(call, extracted, bats):
    call("ingest", bats, detector="detr")
    shutil.rmtree(bats)
    [found] = call("translate_many", [api.Caption(BAT, "bird.jpg")], to="de", beam=1, explain=True)
    assert "no_photo" in found.flags and "only for another detector" in found.error
    assert found.choices[0].by != "photo"


@pytest.mark.parametrize(("start", "space"), [("--init", siglip.SPACE), ("--backbone", owl.SPACE)])
def test_a_model_trains_and_translates_on_both_stores_of_its_space(
    vlmt, extracted, settings, backbone, bats, tmp_path, start, space
):
    vlmt("ingest", bats / "bird.jpg")
    vlmt("ingest", bats / "bench.jpg", "--detector", "siglip")
    shutil.rmtree(bats)
    rows = "".join(f"{BAT},ein Vogel,{label}.jpg\n" for label in SHOWN)
    (file := tmp_path / "captions.csv").write_text(f"source,target,image\n{rows}")
    (config := tmp_path / "config.yaml").write_text("stand_ins: 0")
    base = (start, "default-en-de" if start == "--init" else backbone, "--to", "de")
    training = ("--valid", file, *base, "--name", "shop", "--max-steps", 1, "--config", config)
    assert json.loads(vlmt("train", file, *training, "--json").stdout)["rows_with_photo"] == 2
    assert read_description(settings.models / "shop").features == space
    assert json.loads(vlmt("evaluate", file, "--model", "shop", "--no-meteor", "--json").stdout)["rows"] == 2
    for label in SHOWN:
        told = json.loads(vlmt("explain", "--text", BAT, "--image", f"{label}.jpg", "--model", "shop", "--json").stdout)
        assert told["regions"] and {region["label"] for region in told["regions"]} <= set(space.classes)


def test_a_bare_backbone_reads_the_sense_that_the_photo_picks(vlmt, extracted, backbone, bats):
    command = ("--text", BAT, "--image", bats / "bird.jpg", "--model", backbone, "--to", "de", "--json")
    found = json.loads(vlmt("translate", *command, "--explain").stdout)
    assert found["choices"][0]["sense"] == SHOWN["bird"] and "photo_ignored" not in found.get("flags", ())
