"""Any pair of languages without --model, against a stand-in for the hub that serves tiny Marian models."""

import json
import shutil

import pytest

from tests.siglip_world import embedding, regions
from tests.translator.backbones import libraries
from tests.translator.backbones.test_transformers_models import multilingual
from tests.translator.models.hub import COMMIT, serving
from vlmt import plans, services
from vlmt_common import owl
from vlmt_common.errors import VlmtError
from vlmt_common.messages import ModelRef, Row, SearchOptions, TranslateWork, Translation
from vlmt_translator.backbones import load_backbone
from vlmt_translator.inference.pivot import through_english
from vlmt_translator.inference.translator import Candidate, Translator
from vlmt_translator.models.catalog import resolve
from vlmt_translator.tagger import read, words_of

OPUS = "Helsinki-NLP/opus-mt-"


@pytest.fixture(scope="module")
def marian(tmp_path_factory):
    return libraries.marian(tmp_path_factory.mktemp("marian")).folder


@pytest.fixture(scope="module")
def tagger():
    """Loaded before the stand-in takes the hub's place."""
    read([words_of("A dog runs past the hub.")])


@pytest.fixture
def hub(marian, tmp_path, monkeypatch):
    monkeypatch.setenv("VLMT_PRECISION", "float32")
    with serving(monkeypatch, tmp_path / "hub-cache") as server:

        def publish(name, tokens=(), licence=None):
            folder = server.models[OPUS + name] = shutil.copytree(marian, tmp_path / name)
            multilingual(folder, *name.split("-")[-2:], tokens)
            if licence:
                (folder / "README.md").write_text(f"---\ntags:\n- translation\nlicense: {licence}\n---\n\n# A model\n")

        server.publish = publish
        yield server


def test_a_direct_model_is_chosen_and_named_with_its_licence(hub, vlmt, caplog):
    hub.publish("en-es", licence="apache-2.0")
    chosen = vlmt("translate", "--text", "the dog runs", "--to", "es", "--json")
    assert f"with {OPUS}en-es (licence: apache-2.0)" in caplog.text
    named = vlmt("translate", "--text", "the dog runs", "--model", hub.models[OPUS + "en-es"], "--json")
    assert json.loads(chosen.stdout) == json.loads(named.stdout)


def test_a_model_without_a_card_has_its_makers_licence(hub, settings):
    hub.publish("de-en")
    ref = resolve(settings, None, "German", "eng")
    assert (ref.backbone, ref.revision, ref.features, ref.pivot) == (OPUS + "de-en", COMMIT, None, None)
    assert "CC-BY-4.0" in ref.notice


@pytest.mark.parametrize(
    ("name", "tokens", "asked", "token"),
    [
        ("tc-big-en-pt", ["por", "pob"], "pt_BR", "pob"),
        ("tc-big-en-pt", ["por", "pob"], "pt-PT", "por"),
        ("en-zh", ["cmn", "cmn_Hans", "cmn_Hant"], "zh-TW", "cmn_Hant"),
        ("en-ar", ["ara", "arb", "arz"], "ar", "ara"),
        ("en-ar", ["ara", "ara_Latn", "arb", "arz"], "ar-EG", "ara"),
        ("en-zh", ["cmn", "cmn_Hans", "cmn_Hant", "yue_Hans"], "zh", "cmn_Hans"),
        ("en-zls", ["hrv", "srp_Cyrl", "srp_Latn"], "sr", "srp_Cyrl"),
        ("en-zls", ["hrv", "srp_Cyrl", "srp_Latn"], "sr-Latn-RS", "srp_Latn"),
        ("en-zls", ["bos_Latn", "hrv", "srp_Latn"], "bs", "bos_Latn"),
        ("en-zlw", ["ces", "pol"], "pl", "pol"),
        ("tc-big-en-gmq", ["dan", "nob", "nno"], "no", "nob"),
    ],
)
def test_a_model_of_several_targets_is_found_and_told_which(hub, settings, name, tokens, asked, token):
    hub.publish(name, tokens)
    backbone = load_backbone(resolve(settings, None, None, asked))
    assert backbone.tokeniser.source_pieces(backbone.conventions.prefix) == [f" >>{token}<<"]


def test_the_pairs_of_the_default_backbone_keep_their_choice(hub, settings, monkeypatch):
    monkeypatch.setattr(
        "vlmt_translator.models.catalog.describe_backbone",
        lambda name, _, to: ModelRef(name=name, backbone=name, target_language=to),
    )
    assert resolve(settings, None, None, "ro").backbone == "google-t5/t5-small"
    assert all(resolve(settings, None, "en", target).folder for target in ("de", "fr"))
    assert not hub.asked


def test_a_pair_goes_through_english_only_when_it_has_no_model(hub, settings, vlmt, caplog):
    for name in ("de-en", "en-es", "en-it", "de-it"):
        hub.publish(name)
    pivoted = vlmt("translate", "--text", "der Hund läuft", "--from", "de", "--to", "es").stdout
    assert f"through English, with {OPUS}de-en (licence: CC-BY-4.0) and then {OPUS}en-es" in caplog.text
    english = vlmt("translate", "--text", "der Hund läuft", "--model", OPUS + "de-en").stdout.strip()
    assert pivoted == vlmt("translate", "--text", english, "--model", OPUS + "en-es").stdout
    assert resolve(settings, None, "de", "it").backbone == OPUS + "de-it"

    hub.asked.clear()
    work = plans.translate_work(settings, "es", "de")
    assert not hub.asked
    assert TranslateWork.model_validate_json(work.model_dump_json()) == work
    with pytest.raises(VlmtError, match=f"needs one model.*--model {OPUS}de-en or {OPUS}en-es"):
        services.translator(settings, work.model)


@pytest.mark.parametrize("source", ["en", "de"])
@pytest.mark.parametrize("name", ["flying bat", "table tennis bat"])
@pytest.mark.usefixtures("tagger")
def test_the_photo_picks_the_sense_that_the_model_out_of_english_reads(hub, settings, monkeypatch, source, name):
    hub.publish("de-en"), hub.publish("en-es")
    read = []

    def translate(translator, sentences, photos, options):
        is_first = translator.ref.target_language == "en"
        read.extend([] if is_first else sentences)
        return [
            [Candidate("the bat is here" if is_first else "ein Tier ist hier", -1.0, False, -1.0)] for _ in sentences
        ]

    monkeypatch.setattr(Translator, "translate", translate)
    photo = regions(embedding("bat", name))
    work = plans.translate_work(settings, "es", source)
    text = "the bat is here" if source == "en" else "der Hund ist hier"
    [found] = services.translate(settings, work, [Row(source=text)], [photo])
    assert work.model.features == owl.SPACE
    assert read[0] == f"the {name} is here"
    assert "photo_ignored" not in found.flags


@pytest.mark.parametrize(("source", "target"), [("ja", "zh"), ("th", "ceb")])
def test_the_text_guards_run_for_languages_that_they_have_no_lists_for(hub, settings, source, target):
    hub.publish(f"{source}-en"), hub.publish(f"en-{target}")
    rows = [Row(source=text) for text in ("赤い犬が2匹走っています。", "ผู้ชายเล่นกับสุนัข 3 ตัว", "the dog runs 5 km", "")]
    found = services.translate(settings, plans.translate_work(settings, target, source), rows, [None] * 4)
    assert [each.error for each in found] == [None] * 4


def test_a_pivot_keeps_errors_flags_and_glossary_terms_of_both_legs():
    glossaries = []

    def leg(answers):
        def run(rows, photos, options):
            glossaries.append(options.glossary)
            return [answers[row.source] for row in rows]

        return run

    refused = Translation(text="", score=None, error="Too long.")
    foreign = Translation(text="c", score=None, flags=("wrong_language",))
    into = leg({"a": refused, "b": Translation(text="B", score=-2, flags=("truncated",)), "c": foreign})
    out_of = leg({"B": Translation(text="β", score=-1, flags=("lost_text",))})
    options = SearchOptions(glossary={"Hund": "perro", "Luma": ""})
    found = through_english(into, out_of, [Row(source=each) for each in "abc"], [None] * 3, options)
    assert found == [refused, Translation(text="β", score=-2, flags=("truncated", "lost_text")), foreign]
    assert glossaries == [options.glossary, {"perro": "perro", "Luma": "Luma"}]


def test_a_model_without_a_pivot_has_the_fields_that_old_training_runs_hashed():
    assert set(ModelRef(name="a", backbone="b", target_language="de").model_dump()) == {
        *("name", "backbone", "revision", "runtime", "source_language", "target_language"),
        *("folder", "digest", "features", "notice"),
    }


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--from", "de", "--to", "kl"], "no model from 'de' to 'kl', directly or through English"),
        (["--to", "ko"], "pass --model"),
        (["--to", "en"], "add --from"),
        (["--to", "Klingon/.."], "not a language code"),
    ],
)
def test_a_pair_without_a_route_names_what_to_pass(hub, vlmt, words, complaint):
    hub.publish("de-en")
    assert complaint in vlmt("translate", "--text", "a", *words, status=2).stderr


def test_a_language_without_a_model_does_not_stop_the_others(hub, vlmt, tmp_path):
    hub.publish("en-it")
    (source := tmp_path / "a.txt").write_text("the dog runs\n")
    words = "localize", source, "-o", tmp_path / "out", "--json", "--to", "kl"
    report = json.loads(vlmt(*words, "--to", "it", status=1).stdout)
    assert [(each["item"], "no model" in each["error"]) for each in report["failed"]] == [("kl", True)]
    assert (report["translated"], (tmp_path / "out/it/a.txt").is_file()) == (1, True)
    assert "no model" in vlmt(*words, status=2).stderr


def test_a_hub_that_refuses_is_asked_once_and_not_taken_to_lack_the_model(hub, settings):
    hub.publish("de-es")
    hub.status = 403
    with pytest.raises(VlmtError, match=r"could not be downloaded.*403.*--model"):
        resolve(settings, None, "de", "es")
    assert set(hub.asked) == {OPUS + "de-es"}
    hub.status = None
    assert resolve(settings, None, "de", "es").backbone == OPUS + "de-es"


def test_a_download_that_breaks_off_is_one_sentence_and_can_be_run_again(hub, vlmt, monkeypatch):
    hub.publish("en-es")
    hub.cut_short = ("model.safetensors",)
    with monkeypatch.context() as patch:
        patch.setattr("time.sleep", lambda _: None)
        refusal = vlmt("translate", "--text", "a dog", "--to", "es", status=2).stderr
    assert "check the connection, and run the command again" in refusal
    hub.cut_short = ()
    assert vlmt("translate", "--text", "a dog", "--to", "es").stdout.strip()


@pytest.mark.parametrize("source", ["en", "de"])
def test_a_users_sense_needs_only_a_name(hub, settings, tmp_path, source):
    hub.publish("de-en"), hub.publish("en-es")
    (file := tmp_path / "mine.csv").write_text("word,name\nbat,wooden club\n")
    options = plans.translate_work(settings, "es", source, lexicon=file, senses={"bat": "wooden club"}).options
    assert [sense.name for sense in options.lexicon] == ["wooden club"]
