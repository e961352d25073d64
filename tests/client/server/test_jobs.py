import csv
import io
import json
import os
import subprocess
import sys
from dataclasses import replace

import openpyxl
import pytest

from tests.client.server.harness import CAT, MASKED, PAIRS, WOMAN, environment, photo, serving, until
from vlmt.cluster import running_cluster
from vlmt.server import limits
from vlmt_common.jobs.client import Jobs

pytestmark = pytest.mark.slow

TABLE = f"Nr;Source;Image\n1;{MASKED};photos\\cat.jpg\n2;{MASKED};crew.png\n=3+3;a dog runs;\n4;{MASKED};lost.jpg\n"
LONG = "a dog runs\n" * 20_000


def photos():
    return [("cat.jpg", photo("chelsea")), ("crew.png", photo("astronaut", "PNG"))]


def rows(server, job):
    return [json.loads(line) for line in server.http.get(f"/jobs/{job}/result?format=jsonl").text.splitlines()]


def test_a_table_with_its_photos_comes_back_as_it_came_with_no_broker(server):
    submitted = server.submit("Été.CSV", TABLE.encode(), photos())
    job = submitted.json()["id"]
    assert (submitted.status_code, submitted.headers["Location"]) == (202, f"/jobs/{job}")
    assert submitted.json()["messages"] == []
    status = server.finish(job)
    assert (status["state"], status["done"], status["failed"]) == ("done", 3, 1)
    assert status["failures"][0].startswith("row 4: Photo 'lost.jpg'")

    result = server.http.get(f"/jobs/{job}/result")
    assert result.headers["Content-Disposition"] == 'attachment; filename="translated.csv"'
    found = [(row["Nr"], row["translation"]) for row in csv.DictReader(io.StringIO(result.text), delimiter=";")]
    assert found == [("1", CAT), ("2", WOMAN), ("'=3+3", "ein Hund läuft"), ("4", "ein Mann sitzt hier")]
    book = openpyxl.load_workbook(io.BytesIO(server.http.get(f"/jobs/{job}/result?format=xlsx").content))
    assert [cell.value for cell in book.active["D"]][:3] == ["translation", CAT, WOMAN]
    until(lambda: not list(server.scratch.glob("vlmt-*")))


def test_plain_text_comes_back_line_for_line_and_its_upload_is_deleted(server):
    job = server.submit("notes", "\n".join([*PAIRS, ""] * 60).encode("utf-16-le"), encoding="utf-16-le").json()["id"]
    server.finish(job)
    assert server.http.get(f"/jobs/{job}/result").text == "\n".join([*PAIRS.values(), ""] * 60)
    until(lambda: not list(server.home.glob(f"uploads/*/job-{job}")))
    command = [sys.executable, "-m", "vlmt", "jobs", "result", job]
    printed = subprocess.run(command, env=environment(server.home), capture_output=True, text=True, check=True)
    assert printed.stdout.startswith("ein Hund läuft\n")


def test_a_job_may_bring_more_photos_than_a_process_can_hold_open(server):
    table = "source,image\n" + "".join(f"a dog runs,{number}.jpg\n" for number in range(1100))
    many = [(f"all/{number}.jpg", photo("chelsea", side=32)) for number in range(1100)]
    status = server.finish(server.submit("a.csv", table.encode(), many).json()["id"])
    assert (status["done"], status["failed"]) == (1100, 0)


def test_neither_image_cells_nor_file_names_are_opened(server, trained, tmp_path):
    cat = trained / "chelsea.jpg"
    cells = [str(cat), os.path.relpath(cat, server.home / "uploads/x"), os.path.relpath(cat), cat.as_uri(), "1"]
    table = "".join(json.dumps({"source": MASKED, "image": cell}) + "\n" for cell in cells)
    sent = [(str(tmp_path / "written.jpg"), photo("chelsea"))]
    job = server.submit(str(tmp_path / "written.jsonl"), table.encode(), sent).json()["id"]
    assert server.finish(job)["failed"] == len(cells)
    assert {row["translation"] for row in rows(server, job)} == {"ein Mann sitzt hier"}
    assert not list(tmp_path.glob("written*"))


@pytest.mark.parametrize(
    ("name", "content", "fields", "words"),
    [
        ("a.csv", b"text,image\na,b\n", {}, "no column 'source'"),
        ("a.xlsx", b"not a zip", {}, "captions.xlsx"),
        ("a.pdf", b"%PDF", {}, "does not read"),
        ("a.txt", b"caf\xe9", {}, "encoding"),
        ("a.txt", b"a dog", {"encoding": "rot13"}, "Unknown encoding"),
        ("a.txt", b"a dog", {"model": "../seeing"}, "no model"),
    ],
)
def test_a_bad_file_is_refused_and_leaves_nothing(server, name, content, fields, words):
    before = set(server.home.glob("uploads/*"))
    answer = server.submit(name, content, **fields)
    assert (answer.status_code, words in answer.json()["error"], "uploads" in answer.text) == (400, True, False)
    assert set(server.home.glob("uploads/*")) <= before


def test_an_unknown_job_is_404(server):
    for method, path in (("GET", "0123456789ab"), ("GET", "active/result"), ("POST", "%2E%2E/cancel")):
        assert server.http.request(method, f"/jobs/{path}").status_code == 404


def test_captions_are_answered_during_a_job_and_cancelling_keeps_what_is_done(server):
    job = server.submit("a.txt", LONG.encode()).json()["id"]
    until(lambda: server.status(job)["done"])
    assert server.translate("a bird runs").json()["translatedText"] == "ein Vogel läuft"
    assert server.http.get(f"/jobs/{job}/result").status_code == 409
    assert server.http.post(f"/jobs/{job}/cancel").json()["state"] == "cancelled"
    first, *_, last = rows(server, job)
    assert (first["translation"], "cancelled" in last["error"]) == ("ein Hund läuft", True)


def test_too_many_open_jobs_get_429(server):
    jobs = [server.submit("a.txt", LONG[:55_000].encode(), beam=16).json()["id"] for _ in range(limits.MAX_OPEN_JOBS)]
    refused = server.submit("a.txt", b"a dog runs")
    for job in jobs:
        server.http.post(f"/jobs/{job}/cancel")
    assert refused.status_code == 429
    assert server.finish(server.submit("a.txt", b"a dog runs").json()["id"])["state"] == "done"


def test_a_job_goes_on_after_the_server_was_killed(home):
    with serving(home, "--model", "seeing") as server:
        job = server.submit("a.txt", LONG[:22_000].encode()).json()["id"]
        until(lambda: server.status(job)["done"])
        server.process.kill()
    with serving(home, "--model", "seeing", wait=False) as server:
        assert server.finish(job)["done"] == 2_000
        assert server.http.get(f"/jobs/{job}/result").text == "ein Hund läuft\n" * 2_000


def test_with_vlmt_up_the_workers_do_the_job(server, settings):
    settings = replace(settings, home=server.home, threads=1)
    for status in Jobs(settings).list():
        Jobs(settings).cancel(status.id)
    with running_cluster(settings):
        before = server.metric("vlmt_batch_items_sum")
        fresh = [("cat.jpg", photo("chelsea", "WEBP")), photos()[1]]
        server.finish(job := server.submit("a.csv", TABLE.encode(), fresh).json()["id"])
        assert [row["translation"] for row in rows(server, job)][:3] == [CAT, WOMAN, "ein Hund läuft"]
        assert server.metric("vlmt_batch_items_sum") == before
