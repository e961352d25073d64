"""``vlmt localize``: only what changed is translated, and a person's edits stay."""

import csv
import json
import shutil
from unittest.mock import Mock

import pytest

from tests.client.localization.sheets import catalogue, edit, load, save
from tests.toy_world import MASKED, photo, seen
from vlmt import Client, services
from vlmt.localization.photos import upload_name
from vlmt.localization.planning import localize_job, localize_work
from vlmt.localization.writing import write_files
from vlmt_common.messages import ROWS_PER_CHUNK, Translation


def test_the_photo_reaches_the_model_and_is_part_of_the_key(toy, localize, tmp_path):
    photo(tmp_path / "1.jpg", "cat"), photo(tmp_path / "2.jpg", "horse")
    file = save(tmp_path / "a.csv", [["source", "image"], [MASKED, "1.jpg"], [MASKED, "2.jpg"], [MASKED, "1.jpg"]])
    assert localize(file)[:3] == (2, 1, 0)
    assert [row[0] for row in load(tmp_path / "out/de/a.csv")[1:]] == [seen("cat"), seen("horse"), seen("cat")]
    photo(tmp_path / "2.jpg", "dog")
    assert localize(file)[:3] == (1, 2, 0)
    assert (load(tmp_path / "out/de/a.csv")[2][0], len(toy)) == (seen("dog"), 3)


def test_a_rerun_translates_the_changed_rows_and_keeps_corrections(sent, localize, tmp_path):
    header, *rows = catalogue(100)
    file, output = save(tmp_path / "a.csv", [header, *rows]), tmp_path / "out/de/a.csv"
    assert localize(file) == (100, 0, 0, 0, [])
    for number in (10, 50, 99):
        edit(output, f"de THING {number}\r", f"Ding {number}\r")
    rows[:5] = [[sku, f"new {text}"] for sku, text in rows[:5]]
    save(file, [header, *reversed(rows)])
    sent.clear()
    assert localize(file) == (5, 92, 3, 0, [])
    assert sorted(sent) == [f"new thing {number}" for number in range(5)]
    assert localize(file) == (0, 97, 3, 0, [])
    assert [dict(load(output))[sku] for sku in ("A10", "A11", "A99")] == ["Ding 10", "de THING 11", "Ding 99"]


def test_review_lists_the_worst_first_and_takes_edits(sent, localize, tmp_path):
    file = save(tmp_path / "a.csv", [["source"], ["fine"], ["odd"], ["very odd"], ["lost"]])
    review = tmp_path / "out/review.csv"
    assert localize(file) == (4, 0, 0, 3, [])
    assert [row[4] for row in load(review)] == ["source", "lost", "very odd", "odd"]
    rows = load(review)
    rows[3][5] = "schräg"
    save(review, rows, delimiter=";")
    assert localize(file) == (0, 3, 1, 2, [])
    assert (load(tmp_path / "out/de/a.csv")[2], len(load(review))) == (["schräg"], 3)


def test_a_job_is_reviewed_corrected_and_written_again(sent, finish, tmp_path):
    file, client, out = save(tmp_path / "a.csv", [["source"], ["fine"], ["odd"]]), Client(), tmp_path / "out"
    job = client.submit_localize(file, to="de", output=out, model="toy")
    assert (job.status().kind, job.status().total) == ("localize", 2)
    finish(job.id)
    assert client.job(job.id).wait().translated == 2
    rows, total, flagged = client.review(out, limit=1)
    assert ([(row.source, row.flags) for row in rows], total, flagged) == ([("odd", ("low_confidence",))], 2, 1)
    assert client.correct(out, rows[0].id, " schräg ") == client.review(out).rows[0]
    assert job.write_files().corrected == 1
    assert load(out / "de/a.csv") == [["source"], ["de FINE"], ["schräg"]]


def test_files_columns_and_languages_go_in_one_run_with_each_photo_extracted_once(toy, sent, settings, tmp_path):
    french = shutil.copytree(settings.models / "toy", settings.models / "toy-fr") / "model.json"
    french.write_text(json.dumps(json.loads(french.read_bytes()) | {"target_language": "fr"}))
    site, out = photo(tmp_path / "site/1.jpg", "cat").parent, tmp_path / "site/out"
    save(site / "a.csv", [["Title", "Price", "Body", "Pic"], ["cat", "007", "sits", "/1.jpg"]])
    (site / "help").mkdir(), (site / "help/b.md").write_text("![cat](../1.jpg)\n"), (site / "~$a.xlsx").touch()
    options = {"columns": ["Title", "Body"], "image_column": "Pic", "models": {"de": "toy", "fr": "toy-fr"}}
    for translated in (4, 0):  # the second run does not take the first one's files for input
        report = Client().localize(site, to=["de", "fr"], output=out, **options)
        assert (report.translated, report.reused, report.failed, len(toy)) == (translated, 6 - translated, [], 1)
    assert load(out / "fr/a.csv")[1] == ["fr CAT", "007", "fr SITS", "/1.jpg"]
    assert (out / "de/help/b.md").read_text() == "![de CAT](../1.jpg)\n"
    assert len(report.files) == 4


def test_an_interrupted_run_repeats_at_most_one_chunk(sent, localize, tmp_path, monkeypatch):
    file, working = save(tmp_path / "a.csv", catalogue(1000)), services.translate

    def dying(*request):
        done = working(*request)
        if len(sent) > 500:
            raise KeyboardInterrupt
        return done

    monkeypatch.setattr(services, "translate", dying)
    localize(file, status=130)
    monkeypatch.setattr(services, "translate", working)
    assert localize(file)[:2] == (744, 256)
    assert len(sent) == 1000 + ROWS_PER_CHUNK


def test_a_death_while_replacing_the_output_makes_no_corrections(sent, localize, tmp_path, monkeypatch):
    localize(file := save(tmp_path / "a.csv", catalogue(3)))
    save(file, [["sku", "source"], ["A0", "other"]])
    with monkeypatch.context() as patch:
        patch.setattr("vlmt.localization.writing.put_in_place", Mock(side_effect=KeyboardInterrupt))
        localize(file, status=130)
    assert localize(file) == (0, 1, 0, 0, [])
    assert load(tmp_path / "out/de/a.csv")[1] == ["A0", "de OTHER"]


def test_every_setting_that_can_change_a_translation_is_in_the_key(toy, settings, tmp_path):
    file = save(tmp_path / "a.csv", catalogue(1))

    def signature(**options):
        return localize_work(settings, [file], "de", tmp_path / "out", model="toy", **options).targets[0].signature

    changes = [{"beam": 2}, {"length_penalty": 2}, {"guidance": 2}, {"guess_gender": False}]
    signatures = [signature(), *(signature(**change) for change in changes)]
    assert signature() == signatures[0]
    for changed in (settings.models / "toy/model.json", settings.home / "backbone/config.json"):
        changed.write_text(changed.read_text() + " ")
        signatures.append(signature())
    assert len(set(signatures)) == len(signatures)


def test_the_options_for_senses_reach_the_work(sent, localize, tmp_path):
    file = save(tmp_path / "a.csv", catalogue(1))
    assert [localize(file, *words)[0] for words in ([], ["--no-gender"], ["--no-gender"])] == [1, 1, 0]
    assert "picks no senses" in localize(file, "--lexicon", save(tmp_path / "b.csv", [["word"]]), status=2)


def test_a_correction_outlasts_the_model_and_the_file_but_not_its_source(sent, localize, backbone, tmp_path):
    localize(file := save(tmp_path / "a.csv", catalogue(2)))
    edit(tmp_path / "out/de/a.csv", "de THING 1", "Ding")
    assert localize(file, model=backbone)[:3] == (1, 0, 1)
    file = file.rename(tmp_path / "b.csv")
    assert localize(file)[:3] == (0, 1, 1)
    edit(file, "thing 1", "thing one")
    assert localize(file)[:3] == (1, 1, 0)


def test_equal_sources_keep_their_own_corrections_and_share_them_only_with_their_photo(sent, localize, tmp_path):
    photo(tmp_path / "1.jpg", "cat"), photo(tmp_path / "2.jpg", "dog")
    rows = [["sku", "source", "image"], *(["A", "bat", f"{number}.jpg"] for number in (1, 1, 1, 2))]
    localize(file := save(tmp_path / "a.csv", rows))
    for text in ("Fledermaus", "Flughund"):
        edit(tmp_path / "out/de/a.csv", "de BAT", text)
    for _ in range(2):
        localize(file)
        assert [row[1] for row in load(tmp_path / "out/de/a.csv")[1:]] == ["Fledermaus", *["Flughund"] * 2, "de BAT"]


def test_sorting_an_output_without_ids_is_no_edit(sent, localize, tmp_path):
    localize(file := save(tmp_path / "a.csv", [["source"], ["plum"], ["fig"], ["green apple"]]))
    save(tmp_path / "out/de/a.csv", [["source"], ["de FIG"], ["de GREEN APPLES"], ["de PLUM"]])
    assert localize(file)[:3] == (0, 2, 1)
    assert load(tmp_path / "out/de/a.csv")[1:] == [["de PLUM"], ["de FIG"], ["de GREEN APPLES"]]


def test_an_old_copy_of_the_output_gives_its_edits_and_not_its_outdated_texts(sent, localize, tmp_path):
    localize(file := save(tmp_path / "a.csv", catalogue(3)))
    output = tmp_path / "out/de/a.csv"
    old = output.read_text().replace("de THING 1", "Ding 1").replace("de THING 2", "Ding 2")
    edit(file, "thing 0", "cup"), edit(file, "thing 1", "mug"), localize(file)
    output.write_text(old)
    localize(file)
    assert [row[1] for row in load(output)[1:]] == ["de CUP", "de MUG", "Ding 2"]


def test_a_document_with_a_new_paragraph_is_left_alone(sent, localize, tmp_path):
    (file := tmp_path / "a.md").write_text("One.\n\nTwo.\n\nThree.\n")
    localize(file)
    (output := tmp_path / "out/de/a.md").write_text(edited := "Vorwort.\n\nde ONE.\n\nZwei.\n\nde THREE.\n")
    assert "cannot be traced" in localize(file, status=1)[-1][0]["error"]
    assert output.read_text() == edited


def test_an_output_saved_as_utf_8_is_not_misread_in_its_earlier_encoding(sent, localize, tmp_path):
    (file := tmp_path / "a.csv").write_text("source\ncafé\n", "cp1252")
    localize(file, "--encoding", "cp1252")
    (output := tmp_path / "out/de/a.csv").write_text("source\nKäffchen\n", "utf-8")
    localize(file, "--encoding", "cp1252")
    assert output.read_text("cp1252") == "source\nKäffchen\n"


def test_an_output_that_cannot_be_read_is_left_alone_and_the_others_are_done(sent, localize, tmp_path):
    files = [save(tmp_path / name, catalogue(1)) for name in ("a.csv", "b.csv")]
    localize(*files)
    (tmp_path / "out/de/a.csv").write_bytes(saved := "sku,source\r\nA0,schön\r\n".encode("cp1252"))
    *counts, [failure] = localize(*files, status=1)
    assert (counts, failure["item"], "not UTF-8" in failure["error"]) == ([0, 2, 0, 0], "a.csv", True)
    assert (tmp_path / "out/de/a.csv").read_bytes() == saved


@pytest.mark.parametrize(
    ("name", "content", "mark", "approved"),
    [
        ("a.po", 'msgid "cup"\nmsgstr ""\n\nmsgid "mug"\nmsgstr ""\n\nmsgid "jug"\nmsgstr ""\n', "#, fuzzy\n", ""),
        (
            "a.xlf",
            '<xliff version="1.2"><file><body>{}</body></file></xliff>'.format(
                "".join(f'<trans-unit id="{w}"><source>{w}</source></trans-unit>' for w in ("cup", "mug", "jug"))
            ),
            "needs-review-translation",
            "final",
        ),
    ],
)
def test_an_edited_or_approved_message_is_not_marked_again(sent, localize, tmp_path, name, content, mark, approved):
    (file := tmp_path / name).write_text(content)
    localize(file)
    edit(output := tmp_path / "out/de" / name, mark, approved), edit(output, "de MUG", "Becher")
    assert localize(file)[:3] == (0, 1, 2)
    assert (output.read_text().count(mark), "Becher" in output.read_text()) == (1, True)


def test_a_missing_photo_fails_only_where_it_was_expected_and_is_used_once_it_is_there(sent, localize, tmp_path):
    file = save(tmp_path / "a.csv", [["source", "image"], ["a", "1.jpg"], ["b", "https://cdn.invalid/2.jpg"]])
    for counts in ([2, 0, 0, 2], [0, 2, 0, 2]):
        *found, failed = localize(file, status=1)
        assert (found, [each["item"] for each in failed]) == (counts, ["1.jpg"])
    photo(tmp_path / "1.jpg", "cat")
    assert localize(file) == (1, 1, 0, 1, [])


def test_a_failed_text_keeps_its_source_and_is_tried_again_or_given_by_a_person(sent, localize, tmp_path, monkeypatch):
    file, working = save(tmp_path / "a.csv", catalogue(3)), services.translate
    failure = Translation(text="", score=None, error="No room.")
    monkeypatch.setattr(services, "translate", lambda *request: [working(*request)[0], failure, failure])
    *counts, failed = localize(file, status=1)
    assert (counts, failed[0]) == ([1, 0, 0, 2], {"item": "de/a.csv, line 3, source", "error": "No room."})
    edit(tmp_path / "out/de/a.csv", "thing 1", "Ding")
    monkeypatch.setattr(services, "translate", working)
    assert localize(file) == (1, 1, 1, 0, [])


def test_review_runs_no_formula_and_its_apostrophe_is_no_edit(sent, localize, tmp_path, monkeypatch):
    made = Translation(text="=SUM(A1)", score=-1, flags=("low_confidence",))
    monkeypatch.setattr(services, "translate", lambda *_: [made])
    localize(file := save(tmp_path / "a.csv", [["source"], ["@cmd(1)"]]))
    rows = load(tmp_path / "out/review.csv")
    assert rows[1][4:6] == ["'@cmd(1)", "'=SUM(A1)"]
    save(tmp_path / "out/review.csv", rows, quoting=csv.QUOTE_ALL)
    assert localize(file)[:3] == (0, 1, 0)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.csv --column Title", "no column 'Title'"),
        ("a.csv more/a.csv", "would both be written as a.csv"),
        ("out/de/a.csv", "is a file being read"),
        ("empty", "No file to translate"),
        ("a.csv --images a.csv", "not a folder or a whole zip"),
        ("a.csv --detach", "needs a broker"),
        ("a.csv --to fr", "not en-fr"),
    ],
)
def test_a_mistake_is_refused_before_any_work(sent, localize, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    for folder in ("more", "out/de", "empty"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("a.csv", "more/a.csv", "out/de/a.csv"):
        save(tmp_path / name, catalogue(1))
    assert (message in localize(*words.split(), status=2), sent) == (True, [])


def test_a_detached_job_writes_at_wait_and_a_rerun_waits_for_it(sent, finish, vlmt, tmp_path):
    file, out = save(tmp_path / "a.csv", catalogue(300)), tmp_path / "out"
    id = vlmt("localize", file, "--to", "de", "--model", "toy", "-o", out, "--detach", "--json").stdout.strip()
    work = localize_work(Client().settings, [file], "de", out, model="toy")
    assert [job.id for job in Client().running(work)] == [id]
    finish(id)
    assert json.loads(vlmt("jobs", "wait", id).stdout)["translated"] == 300
    assert load(out / "de/a.csv")[-1] == ["A299", "de THING 299"]


def test_uploads_are_the_only_photos_that_a_servers_job_sees(toy, settings, tmp_path):
    upload, secret = photo(tmp_path / "1", "cat"), photo(tmp_path / "secret.jpg", "dog")
    file = save(
        tmp_path / "a.csv", [["source", "image"], [MASKED, "m\\a.jpg"], [MASKED, secret], [MASKED, "secret.jpg"]]
    )
    uploads = {upload_name("m\\a.jpg"): upload}
    report = write_files(
        Client().run(localize_job(settings, [file], "de", tmp_path / "out", model="toy", uploads=uploads))
    )
    assert (load(tmp_path / "out/de/a.csv")[1][0], len(report.failed), len(toy)) == (seen("cat"), 2, 1)
