"""Every route and access rule, quickly: the real app in this process, with the toy model and a fake detector."""

import asyncio
import json
import socket
import subprocess
import sys

import pytest
import uvicorn
from fastapi.responses import PlainTextResponse
from uvicorn.server import ServerState

from tests.client.server.harness import until, workbook
from tests.toy_world import MASKED, seen
from vlmt import Translation, services
from vlmt.server import limits
from vlmt.server.registry import ModelRegistry
from vlmt.server.serve import HeaderTimeoutProtocol
from vlmt_common.errors import VlmtError
from vlmt_common.jobs.client import Jobs
from vlmt_common.messages import ModelRef, Row, TranslateWork
from vlmt_common.pipelines.base import JobInput
from vlmt_common.senses import Choice

FORM = {"q": MASKED, "source": "en", "target": "de"}
OPEN_ROUTES = {"/health", "/languages"}


def test_the_server_describes_itself(http):
    assert http.get("/health").json() == {"status": "ok"}
    assert [(each["code"], each["targets"]) for each in http.get("/languages").json()] == [("en", ["de"]), ("de", [])]
    assert {"name": "toy", "default": True, "uses_photos": True}.items() <= http.get("/models").json()[0].items()
    assert 'route="/health"' in http.get("/metrics").text
    assert "frame-ancestors 'none'" in http.get("/").headers["Content-Security-Policy"]
    assert http.get("/page/..%2Fapp.py").status_code == 404


def test_a_text_is_translated_with_its_upload_whose_record_is_not_stored(http, vlmt):
    http.post("/photos", files={"photos": ("kept.jpg", b"dog")}).raise_for_status()
    answer = http.post("/translate", data=FORM | {"target": "deu"}, files={"photo": ("a.jpg", b"cat")}).json()
    assert (answer["translatedText"], answer["warning"]) == (seen("cat"), None)
    assert (vlmt("store", "list").stdout, vlmt("store", "prune").stdout) == ("kept.jpg\n", "0 records removed\n")
    assert "1 ids, 1 records, 0 faults" in vlmt("store", "verify").stdout


def test_photos_get_ids_by_the_rules_of_ingest(http, settings):
    def ingest(*photos, **fields):
        answer = http.post("/photos", data=fields, files=[("photos", each) for each in photos])
        assert "vlmt-request" not in answer.text
        report = answer.json()
        return report["stored"], report["skipped"], [each["image"] for each in report["failed"]], report["ids"]

    assert ingest(("a\\1.jpg", b"cat"), ("a/1.jpg", b"dog"), ("bad", b"x")) == (1, 0, ["a/1.jpg", "bad"], ["a/1.jpg"])
    assert ingest(("a/1.jpg", b"cat")) == (0, 1, [], ["a/1.jpg"])
    assert ingest(("a/1.jpg", b"dog")) == (0, 0, ["a/1.jpg"], [])
    assert ingest(("a/1.jpg", b"dog"), replace="true") == (1, 0, [], ["a/1.jpg"])
    assert http.get("/photos/a/1.jpg").json()["regions"][0]["class"] == "dog"
    assert http.get("/photos/2.jpg").status_code == 404
    assert http.post("/translate", json=FORM | {"image": "a/1.jpg"}).json()["translatedText"] == seen("dog")
    explained = http.post("/explain", json=FORM | {"image": "a/1.jpg"}).json()
    assert (explained["translation"], explained["regions"][0]["class"]) == (seen("dog"), "dog")


def test_an_uploaded_job_is_done_here_and_opens_no_path_that_it_names(http, settings, tmp_path):
    (private := tmp_path / "private.jpg").write_bytes(b"dog")
    table = f"source,image\n{MASKED},1.jpg\n{MASKED},{private}\n"
    files = [("file", ("a.csv", table.encode())), ("photos", ("all/1.jpg", b"cat"))]
    job = http.post("/jobs", data={"target": "de"}, files=files).headers["Location"]
    status = until(lambda: (found := http.get(job).json())["finished"] and found)
    assert (status["done"], status["failed"], status["messages"]) == (1, 1, [])
    first, second = map(json.loads, http.get(f"{job}/result?format=jsonl").text.splitlines())
    assert (first["translation"], "No such file" in second["error"]) == (seen("cat"), True)
    assert http.post(f"{job}/cancel").json()["state"] == "done"
    assert http.get("/jobs/0123456789ab").status_code == 404


def test_a_job_asks_for_a_photo_column_that_it_cannot_find(http):
    files = [("file", ("a.csv", f"source,Picture\n{MASKED},1.jpg\n".encode())), ("photos", ("1.jpg", b"cat"))]
    refused = http.post("/jobs", data={"target": "de"}, files=files)
    assert (refused.status_code, "`image_column`, perhaps 'Picture'" in refused.json()["error"]) == (400, True)
    assert http.post("/jobs", data={"target": "de", "image_column": "Picture"}, files=files).status_code == 202


def test_a_job_tells_of_the_sheets_that_it_leaves_out(http):
    book = workbook({"One": [["source"], [MASKED]], "Two": [["source"], [MASKED]]})
    job = http.post("/jobs", data={"target": "de"}, files={"file": ("a.xlsx", book)}).json()
    assert "only 'One' is read" in job["messages"][0]


def test_two_uploads_of_one_name_do_not_fall_back_on_a_stored_photo(http):
    http.post("/photos", files={"photos": ("1.jpg", b"dog")}).raise_for_status()
    files = [("file", ("a.csv", f"source,image\n{MASKED},1.jpg\n".encode())), *[("photos", ("1.jpg", b"cat"))] * 2]
    job = http.post("/jobs", data={"target": "de"}, files=files).headers["Location"]
    status = until(lambda: (found := http.get(job).json())["finished"] and found)
    assert "unclear which upload" in status["failures"][0]


@pytest.mark.parametrize("text", ["the cat sits in São Paulo. Photo by Jo Doe.", "the dog sits. " * 42, "42"])
def test_explain_gives_the_translation_of_translate(http, text):
    fields = FORM | {"q": text, "image": "a.jpg"}
    http.post("/photos", files={"photos": ("a.jpg", b"cat")})
    explained, translated = (http.post(route, json=fields).json() for route in ("/explain", "/translate"))
    assert (explained["translation"], explained["flags"]) == (translated["translatedText"], translated["flags"])
    assert (explained["attention"] is not None) == ("Paulo" in text)


def test_the_options_for_senses_reach_the_translator(http, monkeypatch):
    choice = Choice(
        word="bat", occurrence=1, sense="club", translation="Schläger", by="user", confidence=None, rivals=()
    )
    asked = []

    def translate(settings, work, rows, photos):
        asked.append((work.options.senses, work.options.guess_gender, work.options.explain))
        return [Translation(text="ein Schläger", score=0, choices=(choice,)) for _ in rows]

    monkeypatch.setattr(services, "translate", translate)
    fields = FORM | {"explain": True, "guess_gender": False}
    for route in ("/translate", "/explain"):
        for how in ({"json": fields | {"senses": {"bat": "club"}}}, {"data": fields | {"senses": '{"bat": "club"}'}}):
            assert http.post(route, **how).json()["choices"] == [choice.model_dump(mode="json")]
    assert asked == [({"bat": "club"}, False, True)] * 4
    assert http.post("/translate", data=fields | {"senses": "{"}).status_code == 400


@pytest.mark.parametrize(
    ("asked", "chosen"),
    [("zh-Hant", "zh-Hant"), ("zh_TW", "zh-Hant"), ("zh", "zh-Hans"), ("pt-BR", "pt_BR"), ("pt", "pt"), ("deu", "de")],
)
def test_a_script_or_a_region_chooses_its_model(settings, asked, chosen):
    codes = ("zh-Hans", "zh-Hant", "pt", "pt_BR", "de", "sr-Latn")
    registry = ModelRegistry(settings, tuple(ModelRef(name=x, backbone=x, target_language=x) for x in codes))
    assert registry.choose(None, "en", asked).name == chosen
    with pytest.raises(VlmtError, match="not supported"):
        registry.choose(None, "en", "sr-Cyrl")


def test_a_request_gets_the_usage_of_its_region_or_else_the_servers(settings):
    registry = ModelRegistry.of(settings, [], ["de-CH", "fr"])
    chosen = [registry.choose(None, "en", each).language for each in ("de", "de-AT", "fr", "fr_CA")]
    assert chosen == ["de-CH", "de-AT", "fr", "fr-CA"]
    with pytest.raises(VlmtError, match="formality"):
        registry.choose(None, "en", "de-informal")


def test_serve_keeps_the_region_of_a_target(settings, monkeypatch):
    monkeypatch.setattr(
        services, "resolve_model", lambda *asked: ModelRef(name="m", backbone="m", target_language=asked[3])
    )
    assert [each.target_language for each in ModelRegistry.of(settings, [], ["pt", "pt_BR"]).loaded] == ["pt", "pt_BR"]


@pytest.mark.parametrize(("early", "status"), [(True, 200), (False, 401)])
def test_a_key_in_a_field_must_come_before_a_large_file(serve, early, status):
    parts = [("api_key", (None, "s3cret")), ("photo", ("a.jpg", b"cat " * (limits.MAX_BYTES_BEFORE_KEY // 4 + 1)))]
    assert serve("s3cret").post("/translate", data=FORM, files=parts if early else parts[::-1]).status_code == status


@pytest.mark.parametrize("sent", [b"", b"GET /health HTTP/1.1\r\nHo", b"GET / HTTP/1.1\r\nHost: a\r\n\r\nGET"])
def test_a_connection_that_stops_in_its_headers_is_closed(monkeypatch, sent):
    monkeypatch.setattr(limits, "HEADER_SECONDS", 0.05)

    async def closed():
        config = uvicorn.Config(PlainTextResponse("ok"), lifespan="off", log_config=None, timeout_keep_alive=0.05)
        ours, theirs = socket.socketpair()
        protocol = HeaderTimeoutProtocol(config, ServerState(), {})
        await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, theirs)
        reader, writer = await asyncio.open_connection(sock=ours)
        writer.write(sent)
        await asyncio.wait_for(reader.read(), 30)
        writer.close()
        return reader.at_eof()

    assert asyncio.run(closed())


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://localhost"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_without_a_key_only_this_machines_own_pages_are_served(http, headers, status):
    assert [http.get(path, headers=headers).status_code for path in ("/models", "/")] == [status] * 2


def test_with_a_key_every_route_but_the_open_ones_checks_it(serve):
    http = serve("s3cret")
    routes = [
        (method, path) for path, methods in http.get("/openapi.json").json()["paths"].items() for method in methods
    ]

    def let_in(refusal, **how):
        return {path for method, path in routes if http.request(method, path, **how).status_code != refusal}

    assert let_in(401) == let_in(403, headers={"Authorization": "Bearer s3cre"}) == OPEN_ROUTES
    for how in ({"headers": {"Authorization": "Bearer s3cret"}}, {"params": {"api_key": "s3cret"}}):
        assert let_in(401, **how) == let_in(403, **how) == {path for _, path in routes}
    assert http.post("/translate", json=FORM | {"api_key": "s3cret"}).status_code == 200


DEADLY_SERVER = """
import os, sys, time
from vlmt import Translation, services
from vlmt.server.engine import Engine
from vlmt.server.registry import ModelRegistry
from vlmt.server.upload_jobs import UploadJobs
from vlmt_common.settings import Settings

def translate(settings, work, rows, photos):
    return [os._exit(9) if row.source == "CRASH" else Translation(text=row.source.upper(), score=0) for row in rows]

services.translate, settings = translate, Settings.load()
uploads = UploadJobs(Engine(settings, ModelRegistry(settings, ())))
while uploads.open_jobs():
    time.sleep(0.01)
"""


def test_a_row_that_kills_the_server_fails_alone_after_its_restarts(settings):
    work = TranslateWork(model=ModelRef(name="m", backbone="m", target_language="de"))
    job = Jobs(settings).submit(JobInput(work, [Row(source=text) for text in ("a", "CRASH", "b")]))
    (folder := settings.home / "uploads/0").mkdir(parents=True)
    (folder / f"job-{job}").touch()
    statuses = [subprocess.run([sys.executable, "-c", DEADLY_SERVER], timeout=120).returncode for _ in range(6)]
    first, deadly, last = (translation for _, translation in Jobs(settings).result(job))
    assert (statuses, first.text, last.text, "died" in deadly.error) == ([9] * 5 + [0], "A", "B", True)
