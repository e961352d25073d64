"""What the release with the memory's format 1 left behind is understood whole.

fixtures/localized-1 was written by that release, in /shop, with a stand-in that translates into capitals, and is never
made again. It has two corrections, an output folder with two edits that no run has seen, and a waiting job.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.client.localization.sheets import edit, load
from vlmt import Client

FIXTURES = Path(__file__).parents[1] / "fixtures"
PATHS = {"memory.sqlite": {"outputs": ["path", "folder"], "reviews": ["folder"]}, "ledger.sqlite": {"job": ["spec"]}}


@pytest.fixture
def shop(settings, tmp_path, monkeypatch):
    shutil.copytree(FIXTURES / "localized-1", shop := tmp_path / "shop")
    for part in (FIXTURES / "format-1", shop / "home"):
        shutil.copytree(part, settings.home, dirs_exist_ok=True)
    for file in settings.home.rglob("*.sqlite"):
        with closing(sqlite3.connect(file)) as database, database:
            for table, columns in PATHS[file.name].items():
                for column in columns:
                    moved = f"replace(replace({column}, '/shop/', ?), ?, ?)"
                    database.execute(
                        f"UPDATE {table} SET {column} = {moved}", [f"{shop}/", str(shop / "home"), str(settings.home)]
                    )
    monkeypatch.chdir(settings.home)
    return shop


def localized(shop):
    report = Client().localize(shop / "a.csv", to="de", output=shop / "out", model="default")
    assert report.failed == []
    return {sku: text for sku, text, _ in load(shop / "out/de/a.csv")[1:]}


def test_every_correction_and_edit_is_brought_over_and_cut_into_sentences(shop):
    corrected = {
        "A": "<p>SOFT WOOL. Kalt waschen.</p>",
        "B": "Dünne Seide. MACHINE WASH COLD.",
        "C": "Schräge Krempe. ONE SIZE.",
        "D": "Kalt waschen.",
        "E": "Leicht und warm und haltbar.",
    }
    for _ in range(2):
        found = localized(shop)
        assert found.pop("F") != "THE CAT" and found == corrected
    edit(shop / "a.csv", "Thin silk.", "Thin silk. The dog.")
    assert localized(shop)["B"].startswith("Dünne Seide. ")


def test_its_job_is_finished_and_written(shop, settings, finish):
    [id] = (path.name for path in (settings.jobs / "active").iterdir())
    finish(id)
    assert Client().job(id).wait().translated == 1
    assert "Hund" in (shop / "later/de/b.txt").read_text()
