"""The sentence is the unit of the memory, of corrections and of review."""

import json
import shutil
from pathlib import Path

import pytest

from tests.client.localization.sheets import catalogue, edit, load, save
from tests.siglip_world import embedding, regions
from tests.toy_world import photo
from vlmt import Client, services
from vlmt.localization import writing
from vlmt_common.messages import Translation
from vlmt_common.senses import Choice

CARE = "Machine wash cold."
SHOP = [
    ["sku", "Name", "source", "price"],
    ["A", "Cap", f"<p>Soft wool. It is light.</p><ul><li>{CARE}</li></ul>", "9.50"],
    ["B", "Hat", f"<p>Thin silk. It is light.</p><p>• {CARE}<br>• An odd brim.</p>", "12"],
    ["C", "Tie", CARE, "007"],
]


@pytest.fixture
def shop(sent, localize, tmp_path):
    localize(file := save(tmp_path / "a.csv", SHOP))
    return file


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out/de/a.csv"


def review(tmp_path):
    header, *rows = load(tmp_path / "out/review.csv")
    return [dict(zip(header, row, strict=True)) for row in rows]


def save_review(tmp_path, rows):
    save(tmp_path / "out/review.csv", [list(rows[0]), *(row.values() for row in rows)])


def test_a_repeated_sentence_is_translated_once_and_a_correction_follows_it_everywhere(shop, sent, localize, output):
    assert sorted(sent) == sorted(["Soft wool.", "It is light.", CARE, "Thin silk.", "An odd brim."])
    edit(output, "de MACHINE WASH COLD.", "Kalt waschen &amp; trocknen.")
    assert localize(shop) == (0, 0, 3, 1, [])
    assert output.read_text().count("Kalt waschen &amp; trocknen.") == 2
    assert load(output)[3][2] == "Kalt waschen & trocknen."


def test_a_new_bullet_is_all_that_is_translated_of_a_corrected_text(shop, sent, localize, output):
    edit(output, "de SOFT WOOL. de IT IS LIGHT.", "Weiche Wolle. Sie ist leicht.")
    edit(shop, "</ul>", "<li>One size.</li></ul>")
    sent.clear()
    assert (localize(shop)[:4], sent) == ((1, 2, 0, 1), ["One size."])
    assert load(output)[1][2].startswith("<p>Weiche Wolle. Sie ist leicht.</p>")
    assert "de IT IS LIGHT." in load(output)[2][2]  # which leans on another neighbour
    edit(output, "de ONE SIZE.", "Einheitsgröße.")
    localize(shop)
    assert "<li>Einheitsgröße.</li>" in output.read_text()


def test_a_text_that_is_cut_otherwise_stays_whole_and_is_listed_when_its_source_changes(
    shop, localize, output, tmp_path
):
    edit(output, "de SOFT WOOL. de IT IS LIGHT.", "Leichte weiche Wolle.")
    edited = output.read_bytes()
    assert (localize(shop)[2], output.read_bytes()) == (1, edited)
    edit(shop, "Soft wool", "Rough wool")
    localize(shop)
    assert "Leichte" not in output.read_text() and "Leichte" in review(tmp_path)[0]["translation"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("de SOFT WOOL. de IT IS LIGHT.", "Leichte weiche Wolle."),
        ("de SOFT WOOL.", "Wolle. Weich."),
        ("de IT IS LIGHT.</p>", "de IT IS LIGHT.</p><p>Nur online.</p>"),
        (" de IT IS LIGHT.", ""),
    ],
    ids=["joined", "split", "added", "dropped"],
)
def test_a_run_that_is_cut_otherwise_leaves_the_rest_of_its_text_open(sent, localize, output, tmp_path, old, new):
    text = f"<p>Soft wool. It is light.</p><p>One size. {CARE}</p>"
    localize(file := save(tmp_path / "a.csv", [["sku", "source"], ["A", text], ["B", CARE], ["C", "Soft wool."]]))
    edit(output, old, new)
    expected = output.read_text()
    assert (localize(file)[3], output.read_text()) == (0, expected)
    edit(output, "B,de MACHINE WASH COLD.", "B,Kalt.")
    edit(file, "One size.", "One size. New.")
    localize(file)
    assert output.read_text() == expected.replace("de MACHINE WASH COLD.", "Kalt.").replace("SIZE.", "SIZE. de NEW.")


@pytest.mark.parametrize("head", [["sku", "source"], ["source"]])
def test_sentences_that_may_have_swapped_places_stay_in_their_own_text(sent, localize, output, tmp_path, head):
    rows = [head, *([sku, text][-len(head) :] for sku, text in (("A", f"Front pocket. {CARE}"), ("B", CARE)))]
    localize(file := save(tmp_path / "a.csv", rows))
    edit(output, "de FRONT POCKET. de MACHINE WASH COLD.", "Kalt reinigen. Tasche vorn.")
    localize(file)
    edit(file, "Front pocket.", "New. Front pocket.")
    localize(file)
    assert [row[-1] for row in load(output)[1:]] == ["de NEW. Kalt reinigen. Tasche vorn.", "de MACHINE WASH COLD."]


def test_a_correction_stays_with_its_messages_context(sent, localize, tmp_path):
    (file := tmp_path / "a.po").write_text("".join(f'msgctxt "{each}"\nmsgid "Order"\nmsgstr ""\n\n' for each in "ab"))
    localize(file)
    edit(output := tmp_path / "out/de/a.po", "de ORDER", "Bestellung")
    assert (localize(file)[2], output.read_text().count("fuzzy"), output.read_text().count("de ORDER")) == (1, 1, 1)


def test_a_new_term_or_new_rules_redo_the_sentences_that_they_touch(shop, sent, localize, tmp_path, monkeypatch):
    sent.clear()
    localize(shop, "--glossary", save(tmp_path / "terms.csv", [["silk", "Seide"], ["kettle", "Kessel"]]))
    assert sent == ["Thin silk."]
    monkeypatch.setattr(services, "rules_version", lambda: "next", raising=False)
    assert localize(shop)[0] == 2 and len(sent) == 6


@pytest.mark.parametrize("photo_name", ["", "gone.jpg"])
def test_a_run_that_leaves_out_the_last_ones_glossary_says_so_once(sent, vlmt, tmp_path, photo_name):
    file = save(tmp_path / "a.csv", [["source", "image"], ["Thin silk.", photo_name], ["A cap.", ""]])
    terms = ("--glossary", save(tmp_path / "terms.csv", [["silk", "Seide"]]))

    def said(*options):
        words = ("localize", file, "--to", "de", "--model", "toy", "-o", tmp_path / "out", *options)
        return [line for line in vlmt(*words, status=int(bool(photo_name))).stderr.splitlines() if "last run" in line]

    assert said() == said(*terms) == said(*terms) == []
    assert said() == [
        "The last run for de had --glossary, and this one has not. If that was not meant, run again as before."
    ]
    sent.clear()
    assert said() == said(*terms) == []
    assert sent == []  # the memory still has the glossary's translation


def test_a_second_glossary_is_refused_and_never_drops_the_first(shop, localize, tmp_path):
    first, second = (save(tmp_path / f"{term}.csv", [[term, "Seide"]]) for term in ("silk", "wool"))
    assert "--glossary is given 2 times" in localize(shop, "--glossary", first, "--glossary", second, status=2)


def test_review_has_each_sentence_once_and_an_approved_one_does_not_come_back(shop, localize, vlmt, tmp_path):
    rows = review(tmp_path)
    found = [(row["source"], row["places"], row["product"], row["flags"]) for row in rows]
    assert found == [("An odd brim.", "1", "Hat", "low_confidence"), (CARE, "3", "Cap", "")]
    save_review(tmp_path, [rows[0] | {"approved": "X"}, rows[1]])
    assert (localize(shop)[3], len(review(tmp_path))) == (0, 1)
    client = Client()
    client.approve(tmp_path / "out", client.review(tmp_path / "out").rows[0].id)
    assert "approved 60% of" in vlmt("localize", shop, "--to", "de", "--model", "toy", "-o", tmp_path / "out").stderr
    assert review(tmp_path) == []


def test_every_correction_keeps_its_history_and_can_be_reverted(shop, localize, vlmt, output, tmp_path):
    edit(output, "de MACHINE WASH COLD.", "Kalt.")
    localize(shop)
    client, out = Client(), tmp_path / "out"
    client.correct(out, next(row.id for row in client.review(out).rows if row.source == CARE), "Kühl.")
    localize(shop)
    assert output.read_text().count("Kühl.") == 3
    history = [json.loads(line) for line in vlmt("memory", "history", "--json").stdout.splitlines()]
    assert [(each["text"], each["state"]) for each in history] == [("Kalt.", "replaced"), ("Kühl.", "active")]
    for entry, expected in zip(history[::-1], ("Kalt.", "de MACHINE WASH COLD."), strict=True):
        vlmt("memory", "revert", entry["edit"])
        localize(shop)
        assert output.read_text().count(expected) == 3
    assert "no correction 99" in vlmt("memory", "revert", 99, status=2).stderr


def test_an_older_copy_adds_its_edit_and_takes_none_away(sent, localize, output, tmp_path):
    localize(file := save(tmp_path / "a.csv", catalogue(4)))
    older = output.read_text().replace("de THING 2", "Zwei")
    edit(output, "de THING 0", "Null"), edit(output, "de THING 1", "Eins"), localize(file)
    output.write_text(older)
    localize(file)
    assert [row[1] for row in load(output)[1:]] == ["Null", "Eins", "Zwei", "de THING 3"]
    assert [each.text for each in Client().history()] == ["Null", "Eins", "Zwei"]


def test_an_earlier_text_typed_again_waits_for_approval(sent, localize, output, tmp_path):
    localize(file := save(tmp_path / "a.csv", catalogue(2)))
    edit(output, "de THING 0", "Null"), localize(file)
    edit(output, "Null", "de THING 0"), localize(file)
    [row] = review(tmp_path)
    save_review(tmp_path, [row | {"approved": "x"}])
    assert (localize(file)[3], load(output)[1][1]) == (0, "de THING 0")


@pytest.mark.parametrize("text", ["de CONTAINS NUTS!", "Enthält Nüsse."])
@pytest.mark.parametrize("in_a_copy", [True, False])
def test_an_edit_for_an_earlier_source_is_listed_and_not_applied(sent, localize, output, tmp_path, text, in_a_copy):
    localize(file := save(tmp_path / "a.csv", [["sku", "source"], ["A", "Contains nuts."], ["B", "cup"]]))
    older = output.read_text().replace("de CONTAINS NUTS.", text)
    edit(file, "Contains nuts.", "Free of nuts.")
    if in_a_copy:
        localize(file)
    output.write_text(older)
    for _ in range(2):
        assert (localize(file)[3], load(output)[1][1]) == (1, "de FREE OF NUTS.")
        [row] = review(tmp_path)
        assert (row["translation"], "not applied" in row["reason"]) == (text, True)


def test_rows_without_ids_that_were_all_edited_and_sorted_are_never_guessed(sent, localize, output, tmp_path):
    localize(file := save(tmp_path / "a.csv", [["source"], *([f"thing {n}"] for n in range(21))]))
    edited = save(output, [["source"], *sorted([f"Ding {n * 8 % 21:02}"] for n in range(21))]).read_bytes()
    localize(file, status=1)
    assert (output.read_bytes(), Client().history()) == (edited, [])


@pytest.mark.parametrize(("old", "new"), [("9.50", "8.50"), ("\nC,", "\n4.00638E+12,"), (",price", ",price,note")])
def test_a_change_that_is_not_taken_in_keeps_its_file(shop, localize, output, old, new):
    edit(output, old, new), edit(output, "de THIN SILK.", "Dünne Seide.")
    edited = output.read_bytes()
    for _ in range(2):
        assert ("left as it is" in localize(shop, status=1)[-1][0]["error"], output.read_bytes()) == (True, edited)
    output.unlink()
    localize(shop)
    assert [each.text for each in Client().history()] == ["Dünne Seide."]


def test_a_spreadsheets_spelling_or_a_change_made_in_the_input_too_is_no_obstacle(shop, localize, output):
    edit(output, "9.50", "9.5"), edit(output, "007", "7"), edit(output, "de THIN SILK.", "Dünne Seide.")
    localize(shop)
    edit(output, ",12", ",15"), edit(shop, ",12", ",15"), edit(output, "Dünne", "Feine")
    localize(shop)
    assert "Feine Seide." in output.read_text()


def test_a_moved_folder_brings_its_edits_and_an_unknown_file_is_left_alone(shop, localize, vlmt, output, tmp_path):
    edit(output, "de THIN SILK.", "Dünne Seide.")
    words = ("localize", shop, "--to", "de", "--model", "toy", "-o")
    vlmt(*words, shutil.copytree(tmp_path / "out", tmp_path / "copy"), status=1)
    vlmt(*words, (tmp_path / "out").rename(tmp_path / "moved"))
    assert all("Dünne Seide." in (tmp_path / name / "de/a.csv").read_text() for name in ("copy", "moved"))
    assert len(Client().history()) == 1


def test_a_file_saved_during_the_run_is_left_alone(shop, localize, output, tmp_path, monkeypatch):
    rows, real = review(tmp_path), writing.take_edits

    def take_and_save(*arguments):
        seen = real(*arguments)
        edit(output, "de THIN SILK.", "Dünne Seide.")
        save_review(tmp_path, [rows[0] | {"translation": "Schräge Krempe."}])
        return seen

    with monkeypatch.context() as patch:
        patch.setattr(writing, "take_edits", take_and_save)
        assert [each["item"] for each in localize(shop, status=1)[-1]] == ["a.csv", "review.csv"]
    localize(shop)
    assert "Dünne Seide." in output.read_text() and "Schräge Krempe." in output.read_text()


def test_a_note_in_review_keeps_that_file(shop, localize, output, tmp_path):
    save_review(tmp_path, [review(tmp_path)[0] | {"translation": "Schräge Krempe.", "note": "ask"}])
    assert "'note'" in localize(shop, status=1)[-1][0]["error"]
    assert "Schräge Krempe." in output.read_text() and review(tmp_path)[0]["note"] == "ask"


@pytest.mark.parametrize(
    ("name", "link"), [("a.html", '<p>See <a href="{}">this</a> now.</p>'), ("a.md", "See [this]({}) now.")]
)
def test_a_persons_link_stays(sent, localize, tmp_path, name, link):
    (file := tmp_path / name).write_text(link.format("/en/sale"))
    localize(file)
    edit(output := tmp_path / "out/de" / name, "/en/sale", "/de/angebote")
    edited = output.read_text()
    assert (localize(file)[2], output.read_text()) == (1, edited)
    edit(file, "/en/sale", "/en/sale?v=2")
    assert (localize(file)[2:4], output.read_text()) == ((1, 0), edited.replace("/de/angebote", "/en/sale?v=2"))


def test_a_folder_that_cannot_be_written_is_named_with_a_remedy(sent, localize, tmp_path):
    (tmp_path / "out").mkdir(), (tmp_path / "out/de").touch()
    error = localize(save(tmp_path / "a.csv", catalogue(1)), status=2)[-1][0]["error"]
    assert str(tmp_path / "out/de/a.csv") in error and "Errno" not in error and "may be written" in error


class TestTheDefaultModel:
    @pytest.fixture
    def run(self, toy, localize, monkeypatch):
        """Its stand-in takes a photo's content for the sense of "bat". ``toy`` counts the extractions."""

        def translate(_settings, _work, rows, _photos):
            senses = [row.photo and "bat" in row.source and Path(row.photo.path).read_text()[:3] for row in rows]
            choices = [
                Choice(word="bat", sense=each or None, translation=None, by="photo", confidence=1) for each in senses
            ]
            return [
                Translation(text=f"{row.source} {each.sense}", score=-1, choices=[each])
                for row, each in zip(rows, choices, strict=True)
            ]

        monkeypatch.setattr(services, "translate", translate)
        monkeypatch.setattr(
            services,
            "extract",
            lambda _settings, _space, images: [toy.append(1) or regions(embedding("dog")) for _ in images],
        )
        return lambda *words, **options: localize(*words, model="default-en-de", **options)

    def test_needs_no_photo_for_a_care_label_but_reports_a_missing_file(self, run, toy, tmp_path):
        photo(tmp_path / "1.jpg", "cat")
        rows = [["source", "image"], [CARE, "1.jpg"], [CARE, "https://cdn.invalid/2.jpg"], [CARE, "3.jpg"]]
        *counts, failed = run(save(tmp_path / "a.csv", rows), status=1)
        assert (counts, [each["item"] for each in failed], toy) == ([1, 2, 0, 0], ["3.jpg"], [])

    def test_shares_a_correction_among_the_photos_that_choose_alike(self, run, output, tmp_path):
        for number, content in enumerate(("cat", "cat too", "dog")):
            (tmp_path / f"{number}.jpg").write_text(content)
        rows = [["sku", "source", "image"], *([f"A{n}", "The bat.", f"{n}.jpg"] for n in range(3))]
        run(file := save(tmp_path / "a.csv", rows))
        edit(output, "The bat. cat", "Die Fledermaus.")
        run(file)
        assert [row[1] for row in load(output)[1:]] == ["Die Fledermaus."] * 2 + ["The bat. dog"]
