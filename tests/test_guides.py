"""The user docs' examples, run as they stand, since those are what is promised."""

import re
import shutil
import subprocess
import zipfile
from importlib.resources import files
from pathlib import Path

import openpyxl
import pytest

DOCS = Path(__file__).parents[1] / "docs"
PHOTO = files("skimage") / "data" / "chelsea.png"
ROWS = [
    ["SKU", "Title", "Description", "Photo", "Name", "Details", "Picture", "source"],
    ["1", "Junior bat", "A light bat for children.", "bat.jpg", "Junior bat", "A light bat.", "bat.jpg", "A hem."],
]

pytestmark = pytest.mark.slow


def examples(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (DOCS / page).read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for name in ("photos/bat.jpg", "bat.jpg"):
        shutil.copy(PHOTO, name)
    with zipfile.ZipFile("photos.zip", "w") as archive:
        archive.write("bat.jpg")
    Path("products.csv").write_text("".join(",".join(row) + "\n" for row in ROWS))
    Path("products_export.csv").write_text(
        "Handle,Title,Body (HTML),Option1 Name,Option1 Value\nmug,Mug,<p>A mug.</p>,Color,Red\n"
    )
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    book.save("products.xlsx")


@pytest.mark.parametrize(
    ("page", "written"),
    [
        ("getting-started.md", "translated/fr/products.xlsx"),
        ("localize.md", "translated/fr/products.csv"),
        ("shops.md", "translated/fr/products_export.csv"),
        ("terms.md", "translated/de/products.csv"),
    ],
)
def test_a_guides_first_commands_write_its_file(page, written):
    subprocess.run(["bash", "-ec", examples(page, "sh")[0]], check=True)
    assert Path(written).read_bytes() != Path(Path(written).name).read_bytes()


def test_the_python_examples_review_a_file_and_choose_a_sense(capsys):
    names = {"input": lambda _: "Unser Schläger"}
    exec(examples("localize.md", "python")[0], names)
    assert not names["report"].failed and not names["client"].review("translated", flagged=True).rows
    exec(next(each for each in examples("python.md", "python") if "explain=True" in each), names)
    assert capsys.readouterr().out.startswith("bat ")
