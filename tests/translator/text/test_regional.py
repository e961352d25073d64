import io
import re

import pytest
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from vlmt import services
from vlmt_common.messages import ModelRef, Row, SearchOptions, TranslateWork, Translation
from vlmt_translator import service
from vlmt_translator.text.regional import in_regional_usage


def work_for(to, source="en", glossary=None):
    model = ModelRef(name="m", backbone="m", source_language=source, target_language=to[:2]).into(to)
    return TranslateWork(model=model, options=SearchOptions(glossary=glossary or {}))


def regional(to, text, translation=None, markup="auto", **options):
    made = Translation(text=translation or text, score=-1)
    [found] = in_regional_usage(work_for(to, **options), [Row(source=text, markup=markup)], [made])
    return found.text.replace("\xa0", "_").replace("’", "'")  # CLDR has had both apostrophes


@pytest.mark.parametrize("written", ["CHF 1,299.50", "CHF 1.299,50", "1 299,50 CHF", "1299,50 CHF"])
@pytest.mark.parametrize(
    ("to", "price"),
    [("de", "1.299,50_CHF"), ("de-CH", "CHF_1'299.50"), ("de-AT", "CHF_1.299,50"), ("fr", "1_299,50_CHF")],
)
def test_a_price_has_the_targets_format_however_the_model_wrote_it(written, to, price):
    assert regional(to, "Price: CHF 1,299.50.", f"Preis: {written}.") == f"Preis: {price}."


@pytest.mark.parametrize(
    ("to", "source", "made", "right"),
    [
        ("de", "Was $25, now $19.99", "War $25, jetzt $19.99", "War 25_$, jetzt 19,99_$"),
        ("de", "Only $19.99", "Nur 19.99 Dollar", "Nur 19,99 Dollar"),
        ("de", "Only US$19.99", "Nur US$19.99", "Nur 19,99_US$"),
        ("de", "It is 10.5 x 20.25 cm", "Es ist 10.5 x 20.25 cm", "Es ist 10,5 x 20,25 cm"),
        ("de", "A 3.5mm jack, 2.4 GHz", "Eine 3.5mm-Buchse, 2.4 GHz", "Eine 3,5mm-Buchse, 2,4 GHz"),
        ("de", "Up 12.5% in 1.5 hours", "Plus 12.5% in 1.5 Stunden", "Plus 12,5% in 1,5 Stunden"),
        ("de", "It cost $2.5 million", "Es kostete $2.5 Millionen", "Es kostete $2,5 Millionen"),
        ("de", "From $10-20 a day", "Von $10-20 am Tag", "Von $10-20 am Tag"),
        ("de", "Over 1,000,000 sold", "Über 1,000,000 verkauft", "Über 1.000.000 verkauft"),
        ("de-CH", "Rated 4.5 by 12000", "Note 4,5 von 12.000", "Note 4.5 von 12'000"),
        ("de-CH", "Only CHF 20 or CHF 30", "Nur 20 CHF oder 30 CHF", "Nur CHF_20 oder CHF_30"),
        ("es-MX", "Only 1,250.5 kg", "Solo 1.250,5 kg", "Solo 1,250.5 kg"),
        ("de-CH", "$1,299,000.50", "$1,299,000.50", "$_1'299'000.50"),
        ("hi", "Over 1,000,000 sold", "1,000,000 बिके", "10,00,000 बिके"),
    ],
)
def test_amounts_follow_the_target(to, source, made, right):
    assert regional(to, source, made) == right


def test_the_source_is_read_in_its_own_format():
    assert regional("en", "Nur 1.299,50 € für 2,5 kg", "Only 1.299,50 € for 2,5 kg", source="de") == (
        "Only €1,299.50 for 2.5 kg"
    )


@pytest.mark.parametrize(
    "text",
    [
        "USB 3.0 and Bluetooth 5.2 in the box, since 2024.",
        "See section 3.2, version 1.2.3, 10.0.0.1 or f/2.8 on 12.05.2024.",
        "USB 3.0 with 3.0 m of cable",
        "Either 1,500 or 1.500 kg",
        "Sizes 8,10,12 in the TOP 10 for PHP 8.1",
        "Hello $1, see `1,000.5 kg` at https://example.com/1,000.50",
        "Model AB1.5m or 10.5x20.5cm",
        "1,299.50",
    ],
)
def test_what_is_no_amount_or_is_in_doubt_stays(text):
    assert regional("de", text) == text


def test_markup_and_terms_stay():
    source = '<p style="margin:1.5 cm" id="groß">A large 1.5 cm <code>1.5 cm ß</code> Tank 2.5 kg</p>'
    made = source.replace("A large", "Ein großer")
    assert regional("de-CH", source, made, "html") == made.replace("großer", "grosser")
    assert regional("de", source, made, "html", glossary={"Tank 2.5 kg": ""}) == made.replace("er 1.5", "er 1,5")


@pytest.mark.parametrize("to", ["de-CH", "de-LI"])
def test_swiss_german_has_no_sharp_s_but_in_kept_text(to):
    source = "Ms. Weiß has large white feet, see https://example.com/maß"
    made = "Frau Weißs große weißliche Füße, GROßE, Fußbälle, siehe https://example.com/maß"
    right = "Frau Weißs grosse weissliche Füsse, GROSSE, Fußbälle, siehe https://example.com/maß"
    assert regional(to, source, made, glossary={"feet": "Fußbälle"}) == right
    assert regional("de-AT", source, made) == made


def test_ordinary_text_is_left_alone(shared):
    rows = [line.split("\t") for line in io.StringIO((shared / "text/train/tatoeba.tsv").read_text())]
    english, german = (rows[0].index(each) for each in ("en", "de"))
    for row in rows[1:]:
        if re.search(r"\d", row[german]) and not re.search(r"[$€£]|\d[.,]\d|\d{4}", row[english]):
            assert regional("de", row[english], row[german]) == row[german].replace("\xa0", "_").replace("’", "'")


@given(st.integers(0, 10**12), st.integers(1, 9), st.sampled_from(["de", "de-AT", "fr", "it", "pl", "en-IN", "ja"]))
def test_a_measure_is_written_as_babel_writes_it(whole, tenths, to):
    number = format_decimal(f"{whole}.{tenths}", locale=to.replace("-", "_"))
    wanted = re.sub("[\xa0\u202f]", "_", number).replace("’", "'")
    assert regional(to, f"Weight {whole:,}.{tenths} kg") == f"Weight {wanted} kg"


def test_the_service_gives_it_to_every_version_and_loads_one_model_for_all_regions(toy, settings, monkeypatch):
    made = Translation(text="groß", score=-1, alternatives=("gross", "süß"))
    monkeypatch.setattr(service, "translate_rows", lambda *_: [made])
    model = services.resolve_model(settings, "toy", None, None)
    [found] = service.translate(settings, TranslateWork(model=model.into("de-CH")), [Row(source="big")], [None])
    assert (found.text, found.alternatives) == ("gross", ("süss",))
    assert service.loaded_translator(settings, model.into("de-CH")) is service.loaded_translator(settings, model)
