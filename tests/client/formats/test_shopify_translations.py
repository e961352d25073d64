import openpyxl
import pytest

from tests.client.localization.sheets import load, save
from vlmt.formats import open_document

TRANSLATIONS = [
    "Type",
    "Identification",
    "Field",
    "Locale",
    "Market",
    "Status",
    "Default content",
    "Translated content",
]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_only_empty_translations_of_the_target_are_filled(files, suffix):
    rich = '{"type":"root","children":[{"type":"text","value":"%s"}]}'
    cases = [
        ("PRODUCT", "title", "de", "Cap", None, "CAP"),
        ("PRODUCT", "title", "fr", "Cap", "", ""),
        ("PRODUCT", "body_html", "de", "- Soft", "", "- SOFT"),
        ("PRODUCT", "meta_title", "de", "USB", "", "USB"),
        ("PRODUCT", "product_type", "de", "Hat", "Hut", "Hut"),
        ("PRODUCT", "handle", "de", "cap", "", ""),
        ("PRODUCT_OPTION_VALUE", "name", "de", "Default Title", "", ""),
        ("METAFIELD", "value", "de", '["wool","silk"]', "", '["WOOL","SILK"]'),
        ("METAFIELD", "value", "de", rich % "Soft", "", rich % "SOFT"),
        ("METAFIELD", "value", "de", '{"value":2,"unit":"kg"}', "", ""),
        ("ONLINE_STORE_THEME", "a.link", "de", "shopify://collections/all", "", ""),
        ("EMAIL_TEMPLATE", "body_html", "de", "{% if a %}Hi{% endif %}", "", ""),
    ]
    lines = [
        [type, f"'{n}", field, locale, "", "", source, old]
        for n, (type, field, locale, source, old, _) in enumerate(cases)
    ]
    lines, path = [TRANSLATIONS, lines[0][:-1], *lines[1:]], files.folder / f"a.{suffix}"
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    book.save(path) if suffix == "xlsx" else save(path, lines)
    files.written(open_document(path, language="de-CH"))
    after = load(files.output) if suffix == "csv" else list(openpyxl.load_workbook(files.output).active.values)
    assert [(line[6], line[7] or "") for line in after[1:]] == [(case[3], case[5]) for case in cases]


def test_translations_for_another_locale_are_taken_over_and_none_of_them_stays(files):
    lines = [
        ["PRODUCT", "1", "title", "de", "", "outdated", "Cap", "Hut"],
        ["PRODUCT", "1", "handle", "de", "", "", "cap", "hut"],
    ]
    document = open_document(save(files.folder / "a.csv", [TRANSLATIONS, *lines]), language="fr")
    files.written(document)
    assert [line[3:] for line in load(files.output)[1:]] == [["fr", "", "", "Cap", "CAP"], ["fr", "", "", "cap", ""]]
    assert "no rows for 'fr'" in document.warnings[0]
