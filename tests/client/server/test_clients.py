"""The requests that LibreTranslate's clients make, in the shape that their sources give them."""

import pytest

from vlmt import services
from vlmt_common.messages import Translation

KEY = "s3cret"
POST = "The dog sits here and the cat is in the house."
GERMAN, SPANISH = "Das ist ein sehr schöner Tag am Strand.", "El perro corre por la playa con los niños."


@pytest.fixture
def http(serve):
    return serve(KEY)


def translate(http, q, **fields):
    return http.post("/translate", json={"q": q, "source": "auto", "target": "de", "api_key": KEY} | fields)


def test_discourse_detects_then_checks_the_languages_and_sends_html_as_a_form(http):
    [found] = http.post("/detect", data={"q": POST, "api_key": KEY}).json()
    assert (found["language"], 50 <= found["confidence"] <= 100) == ("en", True)
    assert {found["language"], "de"} <= {each["code"] for each in http.get("/languages").json()}
    fields = {"q": "<p>the dog sits</p>", "source": found["language"], "target": "de", "format": "html", "api_key": KEY}
    plain = translate(http, "the dog sits").json()["translatedText"]
    assert http.post("/translate", data=fields).json()["translatedText"] == f"<p>{plain}</p>"


@pytest.mark.parametrize(("served", "asked"), [("nb", "no"), ("he", "iw"), ("zh-Hans", "zh"), ("pt-BR", "pt")])
def test_discourse_finds_a_language_under_its_own_code(serve, monkeypatch, served, asked):
    def resolve_model(*given):
        return real(*given).model_copy(update={"target_language": served})

    real = services.resolve_model
    monkeypatch.setattr(services, "resolve_model", resolve_model)
    monkeypatch.setattr(services, "translator", lambda *_: None)
    monkeypatch.setattr(services, "translate", lambda *_: [Translation(text="Done", score=0)])
    http = serve(KEY)
    assert {served, asked} <= {each["code"] for each in http.get("/languages").json()}
    assert translate(http, POST, source="en", target=asked).json()["translatedText"] == "Done"


def test_mastodon_sends_a_list_of_html_and_reads_each_ones_language(http):
    languages = http.get("/languages", headers={"Content-Type": "application/json"}).json()
    assert {each["code"]: each["targets"] for each in languages} == {"en": ["de"], "de": []}
    emoji = '<span translate="no">:blobcat:</span>'
    answer = translate(http, [f"<p>{POST} {emoji}</p>", "cat"], format="html").json()
    assert [each["language"] for each in answer["detectedLanguage"]] == ["en", "en"]
    assert (emoji in answer["translatedText"][0], POST in answer["translatedText"][0]) == (True, False)


def test_weblate_sends_a_list_as_json_and_once_sent_one_text_as_a_form(http):
    fields = {"api_key": KEY, "source": "en", "target": "de"}
    texts = ["the dog sits", "the cat runs here"]
    singly = [http.post("/translate", data=fields | {"q": text}).json()["translatedText"] for text in texts]
    assert http.post("/translate", json=fields | {"q": texts}).json()["translatedText"] == singly != texts


@pytest.mark.parametrize(
    ("q", "language", "is_sure"),
    [(SPANISH, "es", True), ([GERMAN, "ja"], "de", True), ("Guten Morgen", "de", False), ("12 :-)", "en", False)],
)
def test_detect_names_any_language_that_it_is_sure_of_and_else_one_of_the_servers(http, q, language, is_sure):
    [found] = http.post("/detect", json={"q": q, "api_key": KEY}).json()
    assert (found["language"], found["confidence"] >= 50) == (language, is_sure)


def test_auto_translates_only_what_is_in_a_source_language(http):
    answer = translate(http, [POST, GERMAN, SPANISH]).json()
    assert [each["language"] for each in answer["detectedLanguage"]] == ["en", "de", "es"]
    assert (answer["translatedText"][0] != POST, answer["translatedText"][1:]) == (True, [GERMAN, SPANISH])
    assert answer["flags"][1:] == [[], ["wrong_language"]]
    refused = translate(http, [SPANISH, "Sí"])
    assert (refused.status_code, refused.json()["error"][:25]) == (400, "es to de is not supported")


def test_a_file_is_translated_in_one_request_and_its_address_needs_no_key(http):
    fields, file = {"source": "auto", "target": "de", "api_key": KEY}, ("a b.html", b"<h1>the dog sits</h1>")
    url = http.post("/translate_file", data=fields, files={"file": file}).json()["translatedFileUrl"]
    assert http.get(url).text == f"<h1>{translate(http, 'the dog sits').json()['translatedText']}</h1>"
    refused = http.post("/translate_file", data=fields, files={"file": ("b.txt", SPANISH.encode())})
    assert (refused.status_code, refused.json()["error"][:25]) == (400, "es to de is not supported")

    other = http.post("/documents", files={"file": file}, params={"api_key": KEY}).json()["id"]
    assert http.get(f"/download_file/{other}").status_code == 404


def test_an_app_learns_without_a_key_that_it_needs_one(http):
    settings = http.get("/frontend/settings").json()
    assert (settings["keyRequired"], ".html" in settings["supportedFilesFormat"]) == (True, True)
    assert settings["language"]["target"] == {"code": "de", "name": "German"}
