"""``vlmt memory``, and what keeps an edit with its own source."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.client.localization.sheets import catalogue, edit, load, save
from tests.toy_world import photo
from vlmt import Client
from vlmt.memory.alignment import align_edits
from vlmt_common.memory import FORMAT_VERSION

FIXTURES = Path(__file__).parents[2] / "fixtures"
AGENCY = """<?xml version="1.0" encoding="UTF-16"?>
<!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="EN-US"><prop type="x-tool">A</prop></header><body>
<tu><note>Not this</note>
<tuv xml:lang="de-DE"><seg>Ding <bpt i="1">&lt;b&gt;</bpt>0<ept i="1">&lt;/b&gt;</ept></seg></tuv>
<tuv xml:lang="en-US"><seg>thing 0</seg></tuv><tuv lang="fr"><seg>chose 0</seg></tuv></tu>
<tu><tuv xml:lang="en-US"><seg>thing 1</seg></tuv><tuv xml:lang="de-CH"><seg>Dingli</seg></tuv></tu>
<tu><tuv xml:lang="en-US"><seg>thing 2</seg></tuv><tuv xml:lang="de"><seg/></tuv></tu>
</body></tmx>"""


@pytest.fixture
def corrected(sent, localize, tmp_path):
    """A file of three texts, of which a person has edited one since the run."""
    photo(tmp_path / "1.jpg", "cat")
    rows = [["source", "image"], ["cup", "1.jpg"], ["odd <b>a</b> & b", ""], ["jug", ""]]
    localize(file := save(tmp_path / "a.csv", rows))
    edit(tmp_path / "out/de/a.csv", "de CUP", "Tässchen")
    return file


def test_tmx_takes_the_memory_to_another_home_with_edits_made_to_it(corrected, localize, vlmt, settings, tmp_path):
    tmx = tmp_path / "a.tmx"
    assert vlmt("memory", "export", tmx).stdout == "4 exported\n"
    shutil.rmtree(settings.home / "memory"), shutil.rmtree(tmp_path / "out")
    edit(tmx, "de JUG", "Krug")
    assert json.loads(vlmt("memory", "import", tmx, "--json").stdout) == {
        "corrections": 2,
        "translations": 2,
        "skipped": 0,
    }
    assert localize(corrected) == (0, 1, 2, 1, [])
    assert [row[0] for row in load(tmp_path / "out/de/a.csv")[1:]] == ["Tässchen", "de ODD <b>A</b> & B", "Krug"]


@pytest.mark.parametrize(("old", "new"), [('xml:lang="de"', 'xml:lang="fr"'), ("<seg>cup<", "<seg>bowl<")])
def test_a_unit_reused_for_another_language_or_source_spares_the_correction_that_it_came_from(
    corrected, localize, vlmt, tmp_path, old, new
):
    vlmt("memory", "export", tmx := tmp_path / "a.tmx", "--corrections")
    edit(tmx, old, new), edit(tmx, "Tässchen", "autre")
    assert vlmt("memory", "import", tmx).stdout.startswith("1 corrections")
    localize(corrected)
    assert load(tmp_path / "out/de/a.csv")[1][0] == "Tässchen"


def test_another_tools_tmx_wins_over_the_model_in_its_own_language(sent, localize, vlmt, tmp_path):
    (tmx := tmp_path / "agency.tmx").write_text(AGENCY, "utf-16")
    assert vlmt("memory", "import", tmx).stdout == "3 corrections, 0 models' translations, 1 skipped\n"
    assert localize(save(tmp_path / "a.csv", catalogue(3)))[:3] == (2, 0, 1)
    assert load(tmp_path / "out/de/a.csv")[1] == ["A0", "Ding <b>0</b>"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (AGENCY[:-10], "not well-formed"),
        ("<xliff/>", "is not TMX"),
        ('<!DOCTYPE tmx [<!ENTITY a "b">]><tmx/>', "entities"),
        (AGENCY.replace("EN-US", "ja"), "--from"),
    ],
)
def test_a_faulty_tmx_adds_nothing(vlmt, tmp_path, content, message):
    (tmx := tmp_path / "a.tmx").write_text(content)
    assert message in vlmt("memory", "import", tmx, status=2).stderr
    assert vlmt("memory", "info", "--json").stdout == "[]\n"


def test_forgetting_spares_corrections_unless_they_are_named(corrected, localize, vlmt):
    assert "--all" in vlmt("memory", "forget", status=2).stderr
    for words, count in (("--to fr", 0), ("--model other", 0), ("--text JUG --model toy", 1), ("--to de-DE", 2)):
        assert vlmt("memory", "forget", *words.split()).stdout == f"{count} forgotten\n"
    assert localize(corrected)[:3] == (2, 0, 1)
    vlmt("memory", "forget", "--corrections", "--all")
    assert localize(corrected)[:3] == (1, 2, 0)


def test_corrections_are_captions_to_train_on(corrected, vlmt, tmp_path):
    assert "no correction" in vlmt("memory", "captions", tmp_path / "fr.jsonl", "--to", "fr", status=2).stderr
    result = vlmt("memory", "captions", file := tmp_path / "de.jsonl", "--to", "German")
    assert (result.stdout, result.stderr) == ("", f"1 written to {file}\n")
    assert json.loads(file.read_bytes()) == {"source": "cup", "target": "Tässchen", "image": str(tmp_path / "1.jpg")}
    report = Client().train(file, file, "more", init="toy", overrides={"max_steps": 1, "validations": 1})
    assert report.rows_with_photo == 1


def test_a_later_or_damaged_memory_is_refused(vlmt, settings):
    vlmt("memory", "info")
    with closing(sqlite3.connect(file := settings.home / "memory/memory.sqlite")) as database:
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    assert "upgrade vlmt" in vlmt("memory", "info", status=2).stderr
    file.write_bytes(b"no database" * 100)
    assert "is damaged" in vlmt("memory", "info", status=2).stderr


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_old_memory_gives_its_corrections_and_translations(sent, localize, vlmt, settings, tmp_path, version):
    shutil.copytree(FIXTURES / f"memory-{version}", settings.home / "memory")
    counts = json.loads(vlmt("memory", "info", "--json").stdout)
    assert [(each["model"], each["texts"]) for each in counts] == [(None, 1), ("default", 2)]
    assert [row.translation for row in Client().review("/shop/out").rows] == ["ein Hund läuft hier", "eine Katze"]
    assert localize(save(tmp_path / "new.csv", [["source"], ["the cat"]]))[:3] == (0, 0, 1)
    assert load(tmp_path / "out/de/new.csv")[1] == ["eine Katze"]


@given(st.data())
def test_an_edit_never_goes_to_another_source(data):
    before = [letter * 12 for letter in "abcdefgh"]
    edited = data.draw(st.sets(st.sampled_from(range(8)), max_size=7))
    after = [text + "!" * (index in edited) for index, text in enumerate(before)]
    assert align_edits(before, after, True) == ({index: index for index in edited}, 0)
    shuffled = data.draw(st.permutations(after))
    edits, unplaced = align_edits(before, shuffled, True)
    assert all(shuffled[at] == after[index] for at, index in edits.items())
    assert len(edits) + unplaced == len(edited)


def test_of_a_tmx_the_newer_person_wins_and_an_empty_placeholder_stays(sent, localize, vlmt, tmp_path):
    def unit(attributes, source, target):
        sides = (f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in (("en", source), ("de", target)))
        return f"<tu {attributes}>{''.join(sides)}</tu>"

    units = [
        unit('creationid="ada" creationdate="20250101T000000Z"', "cup", "Tasse"),
        unit('creationid="MT!" creationdate="20260101T000000Z"', "cup", "Pokal"),
        unit('creationid="ada" creationdate="20240101T000000Z"', "cup", "Becher"),
        unit("", 'Hi <ph x="1"/>!', '<ph x="1"/>, hallo!'),
        unit("", "Soft wool. Made to last.", "Weiche Wolle. Hält lange."),
    ]
    (tmx := tmp_path / "a.tmx").write_text(f'<tmx><header srclang="en"/><body>{"".join(units)}</body></tmx>')
    assert vlmt("memory", "import", tmx).stdout == "4 corrections, 0 models' translations, 1 skipped\n"
    localize(save(tmp_path / "a.csv", [["source"], ["cup"], ["Hi"], ['Hi <ph id="1"/>!'], ["Made to last."]]))
    assert load(tmp_path / "out/de/a.csv")[1:] == [["Tasse"], ["de HI"], ['<ph id="1"/>, hallo!'], ["Hält lange."]]
