import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from libretranslatepy import LibreTranslateAPI

from tests.client.server.harness import CAT, MASKED, PAIRS, WOMAN, photo
from vlmt.server import limits

pytestmark = pytest.mark.slow

FORM = {"q": MASKED, "source": "en", "target": "de"}


def test_a_libretranslate_client_works_unchanged(server):
    client = LibreTranslateAPI(server.url)
    assert client.translate("a dog runs", "en", "de") == "ein Hund läuft"
    assert client.translate("a bird runs", "auto", "de") == "ein Vogel läuft"
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["de", "fr"]},
        {"code": "de", "name": "German", "targets": []},
        {"code": "fr", "name": "French", "targets": []},
    ]


def test_a_list_is_answered_by_lists_in_order(server):
    answer = server.translate([*PAIRS, "", "42"], source="auto", alternatives=2).json()
    assert answer["translatedText"] == [*PAIRS.values(), "", "42"]
    assert answer["detectedLanguage"] == [{"language": "en", "confidence": 0}] * 7
    assert [len(each) for each in answer["alternatives"]] == [2, 2, 2, 2, 2, 0, 0]


def test_one_text_is_answered_without_lists_or_unasked_fields(server):
    answer = server.translate("a dog runs", format="text", api_key="", alternatives=None, secret="x").json()
    assert answer.pop("score") < 0
    assert answer == {"translatedText": "ein Hund läuft", "model": "seeing", "flags": [], "warning": None}


def test_forms_multipart_and_the_query_give_what_json_gives(server):
    fields = {"q": ["a dog runs", "the man is red"], "source": "EN", "target": "de-AT"}
    parts = [(name, (None, value)) for name, value in [*(("q", q) for q in fields["q"]), ("source", "en")]]
    for way in ({"data": fields}, {"params": fields}, {"files": parts, "params": {"target": "de"}}):
        assert server.http.post("/translate", **way).json()["translatedText"] == ["ein Hund läuft", "der Mann ist rot"]


def test_html_keeps_its_tags(server):
    answer = server.translate(['<p class="a">a dog runs</p>\n<code>a dog</code>', "<br>"], format="html").json()
    assert answer["translatedText"] == ['<p class="a">ein Hund läuft</p>\n<code>a dog</code>', "<br>"]


@pytest.mark.parametrize(("name", "expected"), [("chelsea", CAT), ("astronaut", WOMAN)])
def test_an_uploaded_photo_decides_the_hidden_word_and_is_not_kept(server, name, expected):
    answer = server.http.post("/translate", data=FORM, files={"photo": ("a.jpg", photo(name))}).json()
    assert (answer["translatedText"], answer["warning"]) == (expected, None)
    assert not list(server.scratch.glob("vlmt-*"))


def test_ingested_photos_can_be_read_and_named(server):
    photos = [("pets\\Mieze é.jpg", photo("chelsea")), ("crew/1.jpg", photo("astronaut")), ("bad.jpg", b"<html>")]
    report = server.http.post("/photos", files=[("photos", each) for each in photos]).json()
    assert (report["stored"], report["ids"]) == (2, ["pets/Mieze é.jpg", "crew/1.jpg"])
    assert [(each["image"], "web page" in each["error"]) for each in report["failed"]] == [("bad.jpg", True)]
    record = server.http.get("/photos/pets/Mieze é.jpg").json()
    assert (record["id"], record["width"], record["regions"][0]["class"]) == ("pets/Mieze é.jpg", 256, "cat")
    answer = server.translate([MASKED] * 3, image=["crew/1.jpg", None, "pets/Mieze é.jpg"]).json()
    assert answer["translatedText"] == [WOMAN, "ein Mann sitzt hier", CAT]


def test_an_id_keeps_its_photo_unless_replaced(server):
    def ingest(name, **fields):
        report = server.http.post("/photos", data=fields, files={"photos": ("same.jpg", photo(name))}).json()
        seen = server.translate(MASKED, image="same.jpg").json()["translatedText"]
        return report["stored"], report["skipped"], len(report["failed"]), seen

    assert ingest("chelsea") == (1, 0, 0, CAT)
    assert ingest("chelsea") == (0, 1, 0, CAT)
    assert ingest("astronaut") == (0, 0, 1, CAT)
    assert ingest("astronaut", replace="true") == (1, 0, 0, WOMAN)


def test_an_unreadable_photo_gives_the_text_alone_and_a_warning(server):
    for route in ("/translate", "/explain"):
        answer = server.http.post(route, data=FORM, files={"photo": ("cut.jpg", photo("chelsea")[:900])}).json()
        assert (answer.get("translatedText") or answer["translation"]) == "ein Mann sitzt hier"
        assert (answer["flags"], "cut.jpg" in answer["warning"]) == (["no_photo"], True)


def test_explain_gives_both_translations_the_regions_and_the_attention(server):
    answer = server.http.post("/explain", data=FORM, files={"photo": ("a.jpg", photo("chelsea"))}).json()
    assert (answer["translation"], answer["without_photo"]) == (CAT, "ein Mann sitzt hier")
    assert (answer["regions"][0]["class"], answer["preview"][:23]) == ("cat", "data:image/jpeg;base64,")
    seen = answer["attention"]
    assert [len(row) for row in seen["weights"]] == [len(seen["source"]) + len(seen["regions"])] * len(seen["target"])
    assert "cat" in [region["class"] for region in seen["regions"]]


def test_a_model_is_chosen_by_its_name_in_the_catalog(server, trained):
    listed = {model["name"]: model for model in server.http.get("/models").json()}
    assert [listed[name]["default"] for name in ("seeing", str(trained / "t5"), "spare")] == [True, True, False]
    answer = server.translate("a dog runs", model="spare").json()
    assert (answer["model"], answer["translatedText"]) == ("spare", "ein Hund läuft")


def test_no_path_that_a_request_names_is_opened(server, trained, tmp_path):
    outside = shutil.copytree(trained / "home/models/seeing", tmp_path / "outside")
    for name in (str(outside), os.path.relpath(outside, server.home / "models"), os.path.relpath(outside)):
        assert "There is no model" in server.translate("a dog runs", model=name).json()["error"]
    cat = trained / "chelsea.jpg"
    for name in (str(cat), os.path.relpath(cat), cat.as_uri(), f"{server.url}/page/icon.svg"):
        answer = server.translate(MASKED, image=name).json()
        assert (answer["translatedText"], "no such id" in answer["warning"]) == ("ein Mann sitzt hier", True)
    assert server.http.get(f"/photos/{cat}").status_code == 404
    assert server.http.get("/page/..%2Fapp.py").status_code == 404
    server.http.post("/photos", files={"photos": (str(tmp_path / "written.jpg"), photo("chelsea"))}).raise_for_status()
    assert not (tmp_path / "written.jpg").exists()


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"q": ""}, 400, "Invalid request: missing q parameter"),
        ({"source": None}, 400, "Invalid request: missing source parameter"),
        ({"q": ["a", 1]}, 400, "q: "),
        ({"target": "xx"}, 400, "en to xx is not supported: this server translates en to de, en to fr."),
        ({"source": "fr"}, 400, "fr to de is not supported"),
        ({"model": "seeing", "target": "fr"}, 400, "model 'seeing' translates en to de"),
        ({"format": "pdf"}, 400, "format: "),
        ({"alternatives": "many"}, 400, "alternatives: "),
        ({"alternatives": 11}, 400, "less than or equal to 10"),
        ({"photo": "cat.jpg"}, 400, "photo must be a file"),
        ({"q": ["a", "b"], "image": ["one"]}, 400, "q has 2 texts and image has 1 ids"),
        ({"q": "a" * 20_001}, 400, "`q` is over the limit of 20,000 characters: shorten it."),
        ({"q": ["a"] * 1_001}, 400, "over the limit of 1,000 items"),
        ({"q": ["a" * 20_000] * 6}, 413, "100,000 characters"),
    ],
)
def test_a_mistake_is_refused_in_libretranslates_shape(server, fields, status, words):
    answer = server.translate(**{"q": "a dog runs"} | fields)
    assert (answer.status_code, list(answer.json())) == (status, ["error"])
    assert words in answer.json()["error"]


@pytest.mark.parametrize(
    ("kind", "content", "status"),
    [
        ("application/json", b"[1]", 400),
        ("application/json", b"[" * 100_000, 400),
        ("application/json", b'{"q": "\\ud800", "source": "en", "target": "de"}', 400),
        ("application/x-www-form-urlencoded", b"q=caf%E9&source=en&target=de", 400),
        ("multipart/form-data", b"x", 400),
        ("multipart/form-data; boundary=b", b'--b\r\nContent-Disposition: form-data; name="q"\r\n\r\na dog', 400),
        ("text/plain", b"a dog", 415),
    ],
    ids=["array", "deep", "surrogate", "latin-1", "no boundary", "cut short", "plain"],
)
def test_an_unreadable_body_is_refused(server, kind, content, status):
    answer = server.http.post("/translate?source=en&target=de", content=content, headers={"Content-Type": kind})
    assert (answer.status_code, answer.json()["error"][:15]) == (status, "Invalid request")


def test_a_photo_in_the_wrong_field_is_refused_rather_than_ignored(server):
    answer = server.http.post("/translate", data=FORM, files={"image": ("a.jpg", photo("chelsea"))})
    assert (answer.status_code, "send it as photo" in answer.json()["error"]) == (400, True)


def test_concurrent_clients_share_batches_and_get_their_own_answers(server):
    cases = [(q, None, expected) for q, expected in PAIRS.items()]
    cases += [(MASKED, photo("chelsea"), CAT), (MASKED, photo("astronaut"), WOMAN)]

    def ask(case):
        files = {"photo": ("a.jpg", case[1])} if case[1] else None
        return server.http.post("/translate", data=FORM | {"q": case[0]}, files=files).json()["translatedText"]

    batches = server.metric("vlmt_batch_items_count")
    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(ask, cases * 30)) == [expected for *_, expected in cases] * 30
    assert server.metric("vlmt_batch_items_count") - batches < len(cases) * 30
    assert server.metric('vlmt_http_requests_total{route="/translate",status="200"}') >= len(cases) * 30


def test_the_docs_state_every_limit(request):
    page = (request.config.rootpath / "docs/reference/http.md").read_text()
    for name, value in vars(limits).items():
        if re.match("MAX_(?!FIELDS)", name):
            sizes = (f"{value >> 30} GiB", f"{value >> 20} MiB") if "BYTES" in name else (f"{value:,}",)
            assert any(re.search(rf"\b{size}\b", page) for size in sizes), name
