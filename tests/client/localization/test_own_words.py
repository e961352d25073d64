"""The phrasebook, the form of address and `vlmt terms`, with the real default model."""

import csv

import pytest
from click.testing import CliRunner

from vlmt import Client
from vlmt.cli import main
from vlmt.formats import read_glossary
from vlmt.formats.glossary import DraftTerm, write_draft
from vlmt.formats.phrasebook import read_phrasebook
from vlmt.localization.glossary_draft import _entry
from vlmt_common.errors import VlmtError


def table(path):
    return list(csv.DictReader(path.open(encoding="utf-8-sig")))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_a_drafts_rows_have_no_effect_until_they_are_filled_in(tmp_path, suffix):
    terms = [DraftTerm("hem", "", "Säum", 3, "=A hem."), DraftTerm("cuff", "Bündchen", "Manschette", 2, "A cuff.")]
    write_draft(path := tmp_path / f"terms{suffix}", "de", terms)
    assert read_glossary(path, language="de") == {"cuff": "Bündchen"}
    with pytest.raises(VlmtError, match="not for 'fr'"):
        read_glossary(path, language="fr")


def test_an_approved_suggestion_is_used_and_a_remark_is_no_approval(tmp_path):
    (path := tmp_path / "terms.csv").write_text("Source;DE;Approved;Suggestion\nhem;;X;Saum\nzip;;no;Zip\n")
    assert read_glossary(path, language="de") == {"hem": "Saum"}
    path.write_text("source,de,count,example\nhem,,3,A hem.\nzip,Zipper,2,A zip.\n")
    assert read_glossary(path, language="de") == {"zip": "Zipper"}
    path.write_text("source,de,approved,suggestion\nhem,,Saum,Säum\n")
    with pytest.raises(VlmtError, match=r"Line 2 .* under 'approved'"):
        read_glossary(path, language="de")


@pytest.mark.parametrize(
    ("answer", "entry"), [("der Schal", "Schal"), ("Schal (m.)", "Schal"), ("Schal / Tuch", ""), ("Scarf", "")]
)
def test_a_language_models_answer_becomes_an_entry_only_if_it_is_one(answer, entry):
    assert _entry("scarf", answer) == entry


def test_a_phrasebook_is_read_as_people_save_it(tmp_path):
    (path := tmp_path / "phrases.csv").write_text(
        "Our phrases\n\nSource;German;German informal\nHi | Hello;Guten Tag;Hi\nBye;;\n"
    )
    [phrase] = read_phrasebook(path, None, "de-CH")
    assert (phrase.wordings, phrase.formal, phrase.informal) == (("Hi", "Hello"), "Guten Tag", "Hi")
    path.write_text("source,de\n{1} left,Noch welche da\n")
    with pytest.raises(VlmtError, match="each slot"):
        read_phrasebook(path, None, "de")


def test_a_model_that_cannot_be_told_an_address_refuses_the_informal_one():
    with pytest.raises(VlmtError, match="form of address"):
        Client().translate("Try it.", model="starter-en-de", formality="informal")


@pytest.mark.slow
def test_the_phrasebook_goes_first_and_a_new_phrase_redoes_only_its_sentence(tmp_path):
    (source := tmp_path / "shop.csv").write_text("source\nDishwasher safe.\nMade for slow Sundays.\nA dog runs.\n")
    client, out = Client(), tmp_path / "out"
    client.localize(source, to="de", output=out)
    assert table(out / "de/shop.csv")[0]["source"].startswith("Spülmaschinen")
    (own := tmp_path / "phrases.csv").write_text("source,de\nmade for slow Sundays,Für faule Sonntage\n")
    assert client.localize(source, to="de", output=out, phrasebook=own).translated == 1
    assert table(out / "de/shop.csv")[1]["source"] == "Für faule Sonntage."
    assert (
        "Geschirrspüler"
        in client.translate("Dishwasher safe.", to="de", glossary={"dishwasher": "Geschirrspüler"}).text
    )


@pytest.mark.slow
@pytest.mark.parametrize(("to", "formal", "informal"), [("de", "Ihre", "deine"), ("fr", "vos", "tes")])
def test_the_form_of_address_holds_throughout_a_text(to, formal, informal):
    text = "Take your friends along. It holds your keys."
    assert Client().translate(text, to=to).text.count(formal) == 2
    assert Client().translate(text, to=to, formality="informal").text.count(informal) == 2


@pytest.mark.slow
def test_adjectives_and_verbs_of_a_glossary_are_inflected():
    glossary = {"moisture-wicking": "feuchtigkeitsableitend", "to soak up": "aufsaugen"}
    found = Client().translate_many(
        ["It is made of a moisture-wicking fabric.", "The mat soaks up water."], to="de", glossary=glossary
    )
    assert "feuchtigkeitsableitenden" in found[0].text and found[1].text.endswith("saugt Wasser auf.")


@pytest.mark.slow
def test_terms_drafts_the_most_used_first_and_overwrites_nothing(tmp_path):
    rows = [f"Model {n} has two <b>welt pockets</b>." for n in range(3)] + ["A ribbed hem.", "The hem is long."]
    (source := tmp_path / "shop.csv").write_text("\n".join(["Text", *rows]))
    arguments = ["terms", str(source), "--column", "Text", "--to", "de", "-o", str(draft := tmp_path / "terms.csv")]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    found = {row["source"]: row for row in table(draft)}
    assert [found[each]["count"] for each in ("welt pocket", "hem")] == ["3", "2"] and "pocket" not in found
    assert found["hem"]["suggestion"] == "Saum" and read_glossary(draft, language="de") == {}
    assert CliRunner().invoke(main, arguments).exit_code == 2
