"""The manual's examples, run as they stand, since those are what is promised.

Every ``sh`` block of a guide runs, in order, unless the comment ``<!-- not run: WHY -->`` stands above it.
"""

import csv
import gzip
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import zipfile
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import get_args

import click
import openpyxl
import pytest

from tests.client.server.harness import captioned, photo, workbook
from tests.conftest import unavailable
from tests.translator.backbones.libraries import fsmt
from tests.translator.llm.stand_in import serving
from vlmt.cli import main
from vlmt_common.messages import Flag

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
ROWS = [["SKU", "Title", "Description", "Photo"], ["1002", "Junior bat", "A light bat for children.", "bat.jpg"]]


def blocks(page, language="sh"):
    """Each with the comment that excuses it from running, if any."""
    return re.findall(rf"(?ms)^(<!-- not run: [^\n]+ -->\n)?```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def check_command(line, is_whole):
    """Parses as the command line does, but opens no file."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words, command = list(takewhile(lambda word: word[:1] not in "&|;>)", lexer)), main
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command = command.get_command(click.Context(command), words.pop(0))
        assert command, line
    context = click.Context(command)
    given, extra, _ = command.make_parser(context).parse_args(words if is_whole else [*words, "--help"])
    for each in command.params if is_whole else ():
        value = given.get(each.name)
        assert not extra and (isinstance(value, str | list | tuple) or not each.required), line
        if isinstance(each.type, click.Choice) and isinstance(value, str):
            each.type.convert(value, each, context)


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))], ids=lambda page: page.name)
def test_every_command_that_a_page_shows_is_one_of_vlmt(page):
    for _, block in blocks(page):
        for line in re.findall(r"(?m)(?:^|[ (])vlmt (.*)", block.replace("\\\n", " ").replace('"${llm[@]}"', "")):
            check_command(line, is_whole=True)
    for line in re.findall(r"`vlmt ([a-z][^`]*)`", page.read_text(encoding="utf-8")):
        check_command(line, is_whole=False)


def test_every_flag_is_explained():
    page = (DOCS / "reference/cli.md").read_text(encoding="utf-8")
    assert [flag for flag in get_args(Flag) if f"`{flag}`" not in page] == []


def test_every_guide_has_its_test():
    names = {f"test_{page.stem.replace('-', '_')}" for page in (DOCS / "guides").glob("*.md")}
    assert names and names <= globals().keys()


class Guide:
    def __init__(self, page):
        self.waiting = [block for excuse, block in blocks(page) if not excuse]

    def replace(self, old, new):
        assert any(old in block for block in self.waiting)
        self.waiting = [block.replace(old, new) for block in self.waiting]

    def run(self, count=None):
        """The next blocks, or all the rest, in one shell. Returns what they printed."""
        script = "".join(self.waiting[:count])
        del self.waiting[:count]
        with Path("printed").open("w") as printed:
            shell = subprocess.Popen(["bash", "-eo", "pipefail", "-c", script], stdout=printed, start_new_session=True)
        try:
            assert shell.wait(600) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)  # whatever it left in the background
        return read("printed")


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Shared by the homes, so that a model is quantised once."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def shop(tmp_path, monkeypatch, settings, cache):
    monkeypatch.chdir(tmp_path)
    settings.home.mkdir(exist_ok=True)
    (settings.home / "cache").symlink_to(cache)
    write("photos/bat.jpg", photo("chelsea"))
    write("products.xlsx", workbook({"Products": ROWS}))
    write_table("products.csv", ROWS)


@pytest.fixture
def guide(request, shop):
    """The one that the test is named after."""
    found = Guide(DOCS / "guides" / f"{request.node.name.removeprefix('test_').replace('_', '-')}.md")
    yield found
    assert not found.waiting


@pytest.fixture
def tiny_default(settings, tiny_shipped_models):
    """A model in the home goes before the shipped one of its name."""
    shutil.copytree(tiny_shipped_models / "default-en-de", settings.models / "default-en-de")


def need(*programs):
    if missing := [each for each in programs if not shutil.which(each)]:
        unavailable(f"{', '.join(missing)} is not installed")


def read(path):
    return Path(path).read_text(encoding="utf-8-sig")


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)


def read_table(path):
    return list(csv.DictReader(read(path).splitlines()))


def write_table(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def edit_table(path, source, column, value):
    rows = read_table(path)
    next(row for row in rows if row["source"] == source)[column] = value
    write_table(path, [list(rows[0]), *(row.values() for row in rows)])


def product(path):
    return [cell.value for cell in openpyxl.load_workbook(path).active[2]]


@pytest.mark.slow
def test_getting_started(guide):
    assert "Gras" in guide.run()
    for language, children in (("de", "Kinder"), ("fr", "enfants")):
        sku, title, description, name = product(f"translated/{language}/products.xlsx")
        assert (sku, name) == ("1002", "bat.jpg") and title != "Junior bat" and children in description
    assert Path("translated/review.csv").exists()


@pytest.mark.slow
def test_catalogue(guide):
    body, corrected = "<p>It has a side pocket.</p><p>We love every detail.</p>", "Wir mögen jede Einzelheit."
    rows = [[f"bag-{number}", "Bag", body, "Color", "Red", "photos/bat.jpg"] for number in range(3)]
    header = ["Handle", "Title", "Body (HTML)", "Option1 Name", "Option1 Value", "Image Src"]
    write_table("products_export.csv", [header, *rows])
    guide.run(1)
    edit_table("terms-de.csv", "side pocket", "de", "Außenfach")
    guide.run(1)
    edit_table("translated/review.csv", "We love every detail.", "translation", corrected)
    assert corrected in guide.run()
    written = read_table("translated/de/products_export.csv")
    assert [(row["Handle"], row["Option1 Value"]) for row in written] == [(row[0], "Rot") for row in rows]
    assert all(re.fullmatch(f"<p>.*Außenfach.*</p><p>{corrected}</p>", row["Body (HTML)"]) for row in written)


@pytest.mark.slow
def test_picture_desk(guide):
    need("exiftool")
    write("shoot/crane.jpg", original := captioned("chelsea", "A cat by the river."))
    guide.run(1)
    assert "Katze" in read("translated/de/crane.xmp")
    guide.run()
    shown = subprocess.check_output(["exiftool", "-s3", "-XMP-dc:Description", "german/crane.jpg"], text=True)
    assert shown == "Ein Kranich am Fluss.\n" and Path("shoot/crane.jpg").read_bytes() == original


@pytest.mark.slow
def test_documents(guide):
    write("site/help/index.md", "The dog runs with `code`.\n")
    write("locales/en.json", '{"hint": "You can change your password, {{name}}."}')
    write("messages.pot", 'msgid "The house is red."\nmsgstr ""\n')
    guide.run()
    assert re.search("Hund.*`code`", read("translated/de/help/index.md"))
    assert re.search("dein.*{{name}}", json.loads(read("app/de/en.json"))["hint"])
    [messages] = Path("app/de").glob("messages.po*")
    assert re.search('fuzzy\n.*\nmsgstr "Das Haus', read(messages))


@pytest.mark.slow
def test_language_model(guide):
    write_table("products.csv", [["Title"], ["A lamp for children"]])
    with serving({"A lamp for children": "Eine Leuchte für Kinder"}) as server:
        guide.replace("http://127.0.0.1:8080/v1", server.url)
        guide.run()
    assert read_table("translated/de/products.csv") == [{"Title": "Eine Leuchte für Kinder"}]
    assert len(server.requests) == 2  # the doctor's and the sentence's, and none for the dry run


@pytest.mark.slow
def test_own_model(guide, tiny_default, vlmt):
    pairs = [
        ("Junior bat", "Kinderschläger"),
        *((f"The dog runs {n} km.", f"Der Hund läuft {n} km.") for n in range(11)),
    ]
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>{}</seg></tuv></tu>'
    units = "".join(unit.format(*pair) for pair in pairs)
    write("agency.tmx", f'<tmx version="1.4"><header srclang="en"/><body>{units}</body></tmx>')
    write_table("products.csv", [["Title"], ["Junior bat"], ["A red horse"]])
    assert "this - first model" in guide.run()
    assert [len(read(name).splitlines()) for name in ("train.jsonl", "valid.jsonl")] == [10, 2]
    assert read_table("translated/de/products.csv")[0] == {"Title": "Kinderschläger"}
    assert "shop" in vlmt("memory", "info").stdout


@pytest.mark.slow
def test_paper(guide, shared):
    """Real BUTD features, with a tiny backbone in a folder of the published one's name."""
    (backbone := Path("facebook/wmt19-en-de")).mkdir(parents=True)
    fsmt(backbone)
    shutil.copytree(shared / "butd", "1600-400-20", ignore=shutil.ignore_patterns("*.jpg", "*.tsv"))
    ids, features = ("1000092795", "2", "3"), read(shared / "butd/coco_obj36.tsv").splitlines()
    write(
        "flickr_obj36.tsv", "".join(f"{id}\t{row.split(None, 1)[1]}\n" for id, row in zip(ids, features, strict=True))
    )
    for folder, id in zip(("flickr30k", "flickr30k", "test2017"), ids, strict=True):
        write(f"{folder}/{id}.jpg", photo("chelsea"))
    for split in ("train", "val", "test_2016_flickr", "test_2017_flickr"):
        write(f"multi30k/data/task1/raw/{split}.en", "A dog runs.\nA man sits.\nA woman sits.\n")
        write(f"multi30k/data/task1/raw/{split}.de", "Ein Hund läuft.\nEin Mann sitzt.\nEine Frau sitzt.\n")
        write(f"multi30k/data/task1/image_splits/{split}.txt", "".join(f"{id}.jpg\n" for id in ids))
    write("paraphrase-de.gz", gzip.compress(b"0.5\nhund\nwauwau\n"))
    guide.replace("--seeds 3", "--seeds 1 --max-steps 1 --no-meteor")  # Java takes seconds for each score
    guide.run()
    assert "| VLTransformer with masking" in read("en-de/table.md")
    assert Path("probes.png").stat().st_size and Path("figure4.png").stat().st_size


@pytest.mark.slow
def test_service(guide, tiny_default, redis_installed):
    need("curl", "jq")
    with zipfile.ZipFile("photos.zip", "w") as archive:
        archive.write("photos/bat.jpg", "bat.jpg")
    with socket.create_server(("127.0.0.1", 0)) as free:
        guide.replace("5000", str(free.getsockname()[1]))
    printed = guide.run()
    assert '"translatedText"' in printed and '"error":"' not in printed
    assert read_table("translated/de/products.csv")[0]["Title"] != ROWS[1][1]
    sku, title, description, _ = product("products.de.xlsx")
    assert [sku, title] == ROWS[1][:2] and description != ROWS[1][2]
    assert "Junior bat" in read("backup/memory.tmx") and list(Path("backup/stores").iterdir())


@pytest.mark.slow
def test_the_python_examples_choose_a_sense_review_a_file_and_read_records(shop, capsys):
    names = {"input": lambda _: "Unser Schläger"}
    for _, block in blocks(DOCS / "reference/python.md", "python"):
        exec(block, names)
    printed = capsys.readouterr().out
    assert printed.startswith("bat ") and "\nbat.jpg (" in printed
    assert not names["report"].failed and "Unser Schläger" in str(names["client"].history())
