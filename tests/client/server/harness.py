"""A real ``vlmt serve`` on a free loopback port, and photos to send it."""

import io
import os
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx
import openpyxl
import skimage.data
from PIL import ExifTags, Image

DEADLINE_SECONDS = 180
MASKED = "a <mask> sits here"
CAT, WOMAN = "eine Katze sitzt hier", "eine Frau sitzt hier"
PAIRS = {
    "a dog runs": "ein Hund läuft",
    "a horse runs": "ein Pferd läuft",
    "a bird runs": "ein Vogel läuft",
    "the man is red": "der Mann ist rot",
    "the man is blue": "der Mann ist blau",
}


@cache
def photo(name, kind="JPEG", side=256):
    image = Image.fromarray(getattr(skimage.data, name)())
    image.thumbnail((side, side))
    data = io.BytesIO()
    image.save(data, kind)
    return data.getvalue()


def captioned(name, description):
    image, exif = Image.open(io.BytesIO(photo(name))), Image.Exif()
    exif[ExifTags.Base.ImageDescription] = description
    image.save(data := io.BytesIO(), "JPEG", exif=exif)
    return data.getvalue()


def workbook(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def until(condition):
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def environment(home, **more):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("VLMT_")}
    return inherited | {"VLMT_HOME": str(home), "VLMT_PRECISION": "float32", "VLMT_THREADS": "1"} | more


@dataclass
class Server:
    url: str
    home: Path
    scratch: Path  # the server's TMPDIR
    process: subprocess.Popen
    http: httpx.Client

    def translate(self, q, **fields):
        return self.http.post("/translate", json={"q": q, "source": "en", "target": "de"} | fields)

    def submit(self, name, content, photos=(), **fields):
        files = [("file", (name, content)), *(("photos", each) for each in photos)]
        return self.http.post("/jobs", data={"target": "de"} | fields, files=files)

    def status(self, job):
        return self.http.get(f"/jobs/{job}").raise_for_status().json()

    def finish(self, job):
        return until(lambda: (status := self.status(job))["finished"] and status)

    def metric(self, name):
        return float(re.search(rf"^{re.escape(name)} (.*)$", self.http.get("/metrics").text, re.M)[1])


@contextmanager
def serving(home, *arguments, wait=True, **variables):
    with tempfile.TemporaryDirectory() as scratch, tempfile.NamedTemporaryFile() as log:
        command = [sys.executable, "-m", "vlmt", "serve", "--port", "0", *map(str, arguments)]
        process = subprocess.Popen(command, env=environment(home, TMPDIR=scratch, **variables), stderr=log)

        def address():
            said = Path(log.name).read_text()
            assert process.poll() is None, said
            return re.search(f"{'serving at' if wait else 'for'} (http://\\S+)\n", said)

        try:
            url = until(address)[1]
            with httpx.Client(base_url=url, timeout=DEADLINE_SECONDS, trust_env=False) as http:
                yield Server(url, home, Path(scratch), process, http)
        finally:
            process.terminate()
            try:
                process.wait(DEADLINE_SECONDS)
            finally:
                process.kill()
        assert "Traceback" not in (said := Path(log.name).read_text()), said
