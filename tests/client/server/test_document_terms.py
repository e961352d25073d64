"""A job's terms and glossary, through their routes."""

import pytest

from tests.client.server.test_documents import ended, translated, upload
from vlmt import Translation, services
from vlmt.formats import read_glossary
from vlmt.formats.glossary import write_glossary

TEXT = "The hoodie is warm.\nA hoodie has a pocket.\nThe pocket is deep.\nI like the hoodie.\n"


@pytest.fixture
def asked(monkeypatch):
    """What a translator has been given, which shouts all but its glossary's terms."""
    sources = []

    def translate(settings, work, rows, photos):
        sources.extend(row.source for row in rows)
        texts = [row.source.upper() for row in rows]
        for term, fixed in work.options.glossary.items():
            texts = [text.replace(term.upper(), fixed) for text in texts]
        return [Translation(text=text, score=0) for text in texts]

    monkeypatch.setattr(services, "translate", translate)
    return sources


def changed(http, document, terms):
    assert http.post(f"{document}/terms", json={"terms": terms}).status_code == 202
    assert ended(http, document)["state"] == "done"
    return http.get(f"{document}/result").text.splitlines()


def test_a_term_has_its_sentences_translated_again_but_not_the_corrected_ones(http, asked, settings):
    first = translated(http, document := upload(http, "a.txt", TEXT.encode()))
    [row] = http.get(f"{document}/rows", params={"q": "I like"}).json()["rows"]
    http.post(f"{document}/rows/{row['id']}", json={"translation": "Ich mag ihn."}).raise_for_status()
    asked.clear()
    lines = changed(http, document, {" hoodie ": "Pulli"})
    assert lines == ["THE Pulli IS WARM.", "A Pulli HAS A POCKET.", "THE POCKET IS DEEP.", "Ich mag ihn."]
    assert asked == TEXT.splitlines()[:2]
    assert changed(http, document, {"hoodie": None, "pocket": ""})[1] == "A HOODIE HAS A pocket."
    assert [each["submitted_at"] for each in http.get("/documents").json()] == [first["submitted_at"]]
    http.delete(document)
    assert list(settings.jobs.glob("*/ledger.sqlite")) == []


def test_the_downloaded_glossary_serves_the_next_file_in_any_encoding(http, asked):
    translated(http, document := upload(http, "a.txt", TEXT.encode()))
    changed(http, document, {"hoodie": "Pülli, warm", "-pocket": "=Tasche"})
    other = upload(http, "b.txt", "A hoodie café -pocket.".encode("cp1252"))
    glossary = {"glossary": ("glossary.csv", http.get(f"{document}/glossary").content)}
    http.post(f"{other}/start", data={"targets": "de", "encoding": "cp1252"}, files=glossary).raise_for_status()
    ended(http, other)
    assert http.get(f"{other}/result").content.decode("cp1252") == "A Pülli, warm CAFÉ =Tasche."


def test_a_term_of_one_language_has_no_effect_in_another(tmp_path):
    glossaries = {"de": {"hoodie": "Pulli", "Luma": "Luma"}, "fr": {"Luma": "Luma"}}
    write_glossary(path := tmp_path / "glossary.csv", glossaries)
    assert {language: read_glossary(path, None, language) for language in glossaries} == glossaries


@pytest.mark.slow
def test_the_files_terms_are_listed_with_what_the_glossary_has(http, asked):
    translated(http, document := upload(http, "a.txt", TEXT.encode()))
    changed(http, document, {"pocket": "Tasche", "Luma": ""})
    found = http.get(f"{document}/terms", params={"top": 2}).json()
    assert [(each["source"], each["translation"], each["suggestion"], each["count"]) for each in found["terms"]] == [
        ("Luma", "Luma", "", None),
        ("hoodie", None, "HOODIE", 3),
        ("pocket", "Tasche", "POCKET", 2),
    ]
    asked.clear()
    assert (http.get(f"{document}/terms", params={"top": 2}).json(), found["has_more"], asked) == (found, True, [])


@pytest.mark.parametrize(
    ("body", "words"),
    [({"terms": {" ": "x"}}, "is empty"), ({"terms": {"a": "b"}, "language": "fr"}, "translated into de")],
)
def test_a_mistake_changes_nothing(http, asked, body, words):
    document = upload(http, "a.txt", TEXT.encode())
    assert http.post(f"{document}/terms", json=body).status_code == 409
    status, answer = translated(http, document), http.post(f"{document}/terms", json=body)
    assert (answer.status_code, words in answer.json()["error"], http.get(document).json()) == (400, True, status)
