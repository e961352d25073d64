"""A shop's export goes in with no column named, and what comes out meets the rules of that shop's importer."""

import re
from collections import defaultdict

import pytest

from tests.client.formats.test_shopify_translations import TRANSLATIONS
from tests.client.localization.sheets import edit, load, save
from vlmt import Client, services
from vlmt.formats import open_document
from vlmt_common.messages import Translation

SYNONYMS = {"Purple": "Lila", "Violet": "lila", "X-Large": "Large", "Large": "Large", "Hats": "Hüte", "Caps": "Hüte"}
MAGENTO = [
    ["sku", "store_view_code", "categories", "name", "base_image", "additional_attributes", "configurable_variations"],
    ["T-1", "", "", "Red tee", "no_selection", "color=Red", ""],
    ["T", "", r"Default Category/Men/Tops\/Tees,Default Category/Sale", "Tee", "/t/t.jpg", "", "sku=T-1,color=Red"],
]


@pytest.fixture
def rows(toy, monkeypatch):
    """Those that reach a model which merges synonyms, adds separators, and never says a thing the same way twice."""
    seen = []

    def translate(_settings, work, rows, photos):
        first = len(seen)
        seen.extend(rows)
        texts = (SYNONYMS.get(row.source) or f"{row.source}, x/y {n}" for n, row in enumerate(rows, first))
        return [Translation(text=text, score=-0.1) for text in texts]

    monkeypatch.setattr(services, "translate", translate)
    return seen


def table(path):
    header, *rows = load(path)
    return [dict(zip(header, row, strict=True)) for row in rows]


def items(cell):
    return [each.strip() for each in re.split(r"(?<!\\),", cell) if each.strip()]


def assert_one_to_one(pairs):
    pairs = set(pairs)
    assert len(pairs) == len({source for source, _ in pairs})


def changed_columns(before, after):
    return {name for old, new in zip(before, after, strict=True) for name in old if old[name] != new[name]}


def check_shopify(before, after):
    text = r"Title|Body \(HTML\)|Type|Tags|Option\d (Name|Value)|Image Alt Text"
    assert all(re.fullmatch(text, name) for name in changed_columns(before, after))
    variants = defaultdict(list)
    for old, new in zip(before, after, strict=True):
        assert new.get("Tags", "").count(",") == old.get("Tags", "").count(",")
        if old.get("Option1 Value") == "Default Title":
            assert (new["Option1 Name"], new["Option1 Value"]) == ("Title", "Default Title")
        variants[new["Handle"]] += filter(None, [new.get("Option1 Value", "").lower()])
    assert all(len(values) == len(set(values)) for values in variants.values())
    for column in {"Type", "Tags", "Option1 Name"} & before[0].keys():
        assert_one_to_one((old[column], new[column]) for old, new in zip(before, after, strict=True))


def check_woocommerce(before, after):
    assert not changed_columns(before, after) & {"ID", "Type", "SKU", "Parent", "Images"}
    parents, names = {row["SKU"]: row for row in after}, []
    for old, new in zip(before, after, strict=True):
        assert new.get("Description", "").count("\\n") == old.get("Description", "").count("\\n")
        for column in (name for name in old if re.fullmatch(r"Categories|Tags|Attribute \d value\(s\)", name)):
            assert len(set(items(new[column]))) == len(items(old[column]))
            for paths in zip(items(old[column]), items(new[column]), strict=True):
                levels = zip(*(path.split(" > ") for path in paths), strict=True)
                names += [*levels] * (column == "Categories")
            if new["Parent"] and column.startswith("Attribute"):
                parent, name = parents[new["Parent"]], column.replace("value(s)", "name")
                assert new[name] == parent[name] and new[column] in items(parent[column])
    assert_one_to_one(names)


def check_magento(before, after):
    assert changed_columns(before, after) <= {"name", "description", "categories"}


def check_translations(before, after):
    assert changed_columns(before, after) <= {"Locale", "Translated content"}
    assert [bool(row["Translated content"]) for row in after] == [row["Field"] != "handle" for row in after]


@pytest.mark.parametrize(
    ("name", "shop", "check"),
    [
        ("inputs/shops/shopify-products.csv", "Shopify", check_shopify),
        ("inputs/shops/options.csv", "Shopify", check_shopify),
        ("inputs/shops/propagate.csv", "Shopify", check_shopify),
        ("products/shopify-apparel.csv", "Shopify", check_shopify),
        ("inputs/shops/shopify-translations.csv", "Shopify", check_translations),
        ("inputs/shops/woocommerce.csv", "WooCommerce", check_woocommerce),
        ("inputs/shops/woocommerce-variations.csv", "WooCommerce", check_woocommerce),
        ("products/luma/products.csv", "Magento", check_magento),
    ],
)
def test_an_export_can_be_imported_again(shared, rows, vlmt, tmp_path, name, shop, check):
    source = shared / name
    result = vlmt("localize", source, "--to", "de", "--model", "toy", "-o", tmp_path / "out")
    assert f"{source.name} is {shop}'s export" in result.stderr
    before, after = table(source), table(tmp_path / "out/de" / source.name)
    assert before != after
    check(before, after)


def test_a_value_goes_with_its_options_name_which_is_part_of_its_key(rows, localize, tmp_path):
    lines = [["a", "Color", "Light"], ["a", "", "Navy"], ["b", "Weight", "Light"], ["c", "Color", "Light"]]
    localize(save(tmp_path / "a.csv", [["Handle", "Option1 Name", "Option1 Value"], *lines]))
    values = [(row.source, row.context) for row in rows if row.kind == "option"]
    assert values == [("Light", "Color"), ("Navy", "Color"), ("Light", "Weight")]
    assert [row.source for row in rows if row.kind == "label"] == ["Color", "Weight"]


def test_values_with_one_translation_are_set_apart_everywhere_until_one_is_corrected(rows, localize, tmp_path):
    header = ["Type", "SKU", "Name", "Parent", "Categories", "Attribute 1 name", "Attribute 1 value(s)"]
    parent = ["variable", "t", "", "", "A > Hats, A > Caps", "Color", "Purple, Violet, X-Large, Large, 10.5"]
    file = save(tmp_path / "a.csv", [header, ["variation", "v", "", "t", "", "Color", "Violet"], parent])
    output = tmp_path / "out/de/a.csv"
    localize(file)
    variation, parent = load(output)[1:]
    assert (variation[-1], parent[-1]) == ("lila", "Lila (Purple), lila, Large (X-Large), Large, 10.5")
    assert re.findall("Hüte[^,]*", parent[4]) == ["Hüte", "Hüte (Caps)"]
    flagged = [row["source"] for row in table(tmp_path / "out/review.csv") if "same_as_sibling" in row["flags"]]
    assert sorted(flagged) == ["Caps", "Purple", "X-Large"]
    edit(output, ",lila\r", ",Violett\r")
    localize(file)
    assert [row[-1].partition(", L")[0] for row in load(output)[1:]] == ["Violett", "Lila, Violett"]


def test_the_latest_correction_of_a_category_serves_all_its_places(rows, localize, tmp_path):
    file = save(tmp_path / "a.csv", [["Handle", "Title", "Type"], *([each, "", "Outdoor"] for each in "abc")])
    output = tmp_path / "out/de/a.csv"
    localize(file)
    for place, text in ((1, "Draußen"), (3, "Freizeit")):
        lines = load(output)
        lines[place][2] = text
        save(output, lines)
        localize(file)
        assert [line[2] for line in load(output)[1:]] == [text] * 3


def test_an_item_taken_out_of_an_output_is_no_correction_of_its_neighbour(sent, localize, tmp_path):
    file = save(tmp_path / "a.csv", [["Handle", "Title", "Tags"], ["a", "", "wool, warm, color:red, sale"]])
    localize(file)
    assert load(tmp_path / "out/de/a.csv")[1][2] == "de WOOL, de WARM, color:red, de SALE"
    edit(tmp_path / "out/de/a.csv", "de WARM, ", "")
    assert "changes beside its translations" in localize(file, status=1)[-1][0]["error"]
    assert not Client().history()


def test_magento_keeps_its_root_and_a_child_has_its_parents_photo(sent, localize, tmp_path):
    file = save(tmp_path / "a.csv", MAGENTO)
    assert {segment.photo for segment in open_document(file).segments()} == {"/t/t.jpg"}
    localize(file)
    before, after = table(file), table(tmp_path / "out/de/a.csv")
    check_magento(before, after)
    assert after[1]["categories"] == r"Default Category/de MEN/de TOPS\/TEES,Default Category/de SALE"


def test_shopifys_newer_headers_with_variants_photos_and_linked_options(tmp_path):
    header = ["Title", "URL handle", "Option1 name", "Option1 value", "Option1 Linked To", "Product image URL"]
    lines = [
        ["Cap", "cap", "Color", "red", "product.metafields.shopify.color-pattern", "cap.jpg", ""],
        ["", "cap", "", "blue", "", "", ""],
        ["Bat", "bat", "Color", "Red", "", "bat.jpg", "red.jpg"],
        ["", "Bat", "", "Blue", "", "side.jpg", ""],
    ]
    document = open_document(save(tmp_path / "a.csv", [[*header, "Variant image URL"], *lines]))
    values = [each for each in document.segments() if each.kind == "option" and each.translation is None]
    assert [(each.text, each.photo, each.product) for each in values] == [
        ("Red", "red.jpg", "Bat"),
        ("Blue", "bat.jpg", "Bat"),
    ]


def test_a_named_column_still_chooses_and_is_cut_as_its_shop_does(sent, tmp_path):
    file = save(tmp_path / "a.csv", MAGENTO)
    report = Client().localize(file, to="de", output=tmp_path / "out", model="toy", columns="categories")
    assert sent == ["Men", "Tops/Tees", "Sale"]
    assert report.exports == ["a.csv is Magento's export of products. Translated: categories. Photos: base_image."]


def test_a_column_source_still_comes_first(sent, localize, tmp_path):
    localize(save(tmp_path / "a.csv", [["handle", "title", "source"], ["a", "Cap", "A cap"]]))
    assert sent == ["A cap"]


def test_a_filled_translation_serves_its_term_and_can_be_corrected(sent, localize, tmp_path):
    cells = [("product_type", "Hat", "Hut"), ("product_type", "Hat", ""), ("title", "Cap", "")]
    lines = (["PRODUCT", n, field, "de", "", "", *texts] for n, (field, *texts) in enumerate(cells))
    file, output = save(tmp_path / "a.csv", [TRANSLATIONS, *lines]), tmp_path / "out/de/a.csv"
    localize(file)
    assert ([line[-1] for line in load(output)[1:]], sent) == (["Hut", "Hut", "de CAP"], ["Cap"])
    edit(output, "de CAP", "Kappe")
    localize(file)
    assert [(each.source, each.text) for each in Client().history()] == [("Cap", "Kappe")]
    assert load(output)[3][-1] == "Kappe"
