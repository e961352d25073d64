import json
import re
import subprocess
import sys

import click
import pytest

import vlmt as api
from tests.tiny import TOY_SPACE, french_t5, toy_captions, toy_record, toy_store
from vlmt.cli import main
from vlmt.formats import write_captions
from vlmt_common.store.feature_store import store_for


def commands(group=main, path=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield from commands(command, (*path, name)) if isinstance(command, click.Group) else [(*path, name)]


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def trained(settings, backbone):
    toy_store(settings)
    captions = [api.Caption(**caption) for caption in toy_captions(range(2))]
    return api.Client().train(captions, captions, "toy", to="de", backbone=backbone, licence="Only for tests.")


def test_every_command_has_an_example_in_its_help(vlmt):
    for path in commands():
        assert re.search(r"\n +(\w+=\S+ )?vlmt ", vlmt(*path, "--help").stdout), path


def test_help_imports_no_heavy_library():
    code = "import sys, vlmt.cli; vlmt.cli.main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "transformers", "celery", "numpy", "fastapi", "matplotlib"} & set(loaded)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("translate --text a", "--to"),
        ("translate --to de", "either a caption file or --text"),
        ("translate --text a --to ja --model BACKBONE", "not translate into 'ja'"),
        ("translate --text a --to de --model BACKBONE --beam 0", "beam"),
        ("translate --text a --to de --model BACKBONE --detach", "vlmt up"),
        ("translate nothing.csv --to de --model BACKBONE", "nothing.csv"),
        ("train a.csv --valid a.csv --to de --name ../up --backbone BACKBONE", "cannot name a model"),
        ("train a.csv --valid a.csv --to de --name x --recipe best --backbone BACKBONE", "no recipe 'best'"),
        ("translate a.csv --to de --to fr", "'vlmt localize'"),
        ("translate a.csv --to de --source-column source --source-column target", "'vlmt localize'"),
        ("ingest . --detector google/vit-base-patch16-224", "choose one of owl, siglip, detr, butd"),
        ("store show nothing.jpg", "no image 'nothing.jpg'"),
        ("ingest .", "no image file"),
        ("models nothing", "no model 'nothing'"),
        ("dataset multi30k . --to de -o out", "no data/task1/raw"),
    ],
)
def test_a_mistake_gets_one_sentence_and_status_2(vlmt, backbone, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("source,target\na dog,ein Hund\n")
    result = vlmt(*words.replace("BACKBONE", backbone).split(), status=2)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


def test_a_document_keeps_its_code_and_a_glossary_follows_the_options(vlmt, backbone, tmp_path):
    (tmp_path / "a.md").write_text("# size\n\n```\nsize\n```\n")
    (tmp_path / "g.csv").write_bytes("English;French;German\nsize;taille;Größe\n".encode("cp1252"))
    words = ["translate", tmp_path / "a.md", "--glossary", tmp_path / "g.csv", "--encoding", "cp1252"]
    vlmt(*words, "--to", "de", "--model", backbone, "-o", tmp_path / "b.md")
    assert (tmp_path / "b.md").read_text("cp1252") == "# Größe\n\n```\nsize\n```\n"


def test_plain_text_comes_back_line_for_line(vlmt, backbone):
    result = vlmt("translate", "-", "--to", "German", "--model", backbone, stdin="a dog\n\n42\na dog\n")
    first, blank, number, last = result.stdout.splitlines()
    assert (blank, number, last) == ("", "42", first)


def test_an_untrained_model_that_reads_no_english_ignores_the_photo_and_says_so(vlmt, tmp_path):
    command = ["translate", "--text", "un chien", "--from", "fr", "--to", "de", "--model", french_t5(tmp_path / "t5")]
    result = vlmt(*command, "--image", "dog.jpg")
    assert result.stdout == vlmt(*command).stdout
    assert "ignored" in result.stderr


def test_a_missing_photo_gives_a_text_only_translation_and_status_1(vlmt, trained, tmp_path):
    rows = [{"source": "the dog sits", "image": image, "sku": "007"} for image in ("dog-1", "gone.jpg", "")]
    write_captions(tmp_path / "captions.csv", rows)
    seen, missing, plain = lines(vlmt("translate", tmp_path / "captions.csv", "--model", "toy", status=1))
    assert "gone.jpg" in missing["error"] and "no_photo" in missing["flags"]
    assert (missing["translation"], missing["score"]) == (plain["translation"], plain["score"])
    assert seen["score"] != plain["score"] and "error" not in seen and seen["sku"] == "007"


def test_a_model_refuses_another_language_or_other_features(vlmt, trained, settings):
    other = store_for(settings, TOY_SPACE.model_copy(update={"source": "other"})).name
    command = ["translate", "--text", "a dog", "--model", "toy"]
    assert "en-de, not en-fr" in vlmt(*command, "--to", "fr", status=2).stderr
    refusal = vlmt(*command, "--store", other, status=2).stderr
    assert other in refusal and TOY_SPACE.signature in refusal


def test_a_models_terms_are_told_once(vlmt, trained, caplog):
    for _ in range(2):
        vlmt("translate", "--text", "a dog", "--model", trained.folder)
    assert caplog.text.count("Only for tests.") == 1
    facts = json.loads(vlmt("models", "toy", "--json").stdout)
    assert (facts["licence"], facts["signature"]) == ("Only for tests.", TOY_SPACE.signature)
    assert "toy" in vlmt("models").stdout


def test_damaged_weights_are_refused(vlmt, trained, settings):
    (settings.models / "toy" / "adapter.safetensors").write_bytes(b"half")
    assert "damaged" in vlmt("translate", "--text", "a dog", "--model", "toy", status=2).stderr


def test_the_python_api_translates_scores_and_reads_records(trained):
    client = api.Client()
    single = client.translate("the dog sits", "dog-1", model="toy", alternatives=2)
    assert len(single.alternatives) == 2 and single.error is None
    many = client.translate_many([api.Caption("the dog sits", "dog-1"), "", "\ud800"], model="toy", alternatives=2)
    assert [each.text for each in many] == [single.text, "", ""] and "Unicode" in many[2].error
    assert client.record("cat-3") == toy_record("cat", 3)
    assert client.labels()[0][client.record("cat-3").classes[0]] == "cat"
    assert len(list(client.image_ids())) == 32
    assert api.score(["Ein Hund läuft hier."], ["ein Hund läuft hier."], "de").bleu_multi30k == pytest.approx(100)
