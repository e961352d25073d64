"""Review in a real browser, against the real app in this process with a stand-in for the model."""

import socket
import threading

import httpx
import pytest
import uvicorn
from playwright.sync_api import expect
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

from tests.client.server.harness import photo, until
from tests.client.server.test_documents import translated, upload
from tests.client.server.test_firefox import firefox  # noqa: F401
from tests.client.server.test_review import CARE, sent, shout, table  # noqa: F401
from tests.tiny import toy_record
from vlmt import Translation, services
from vlmt.server.app import create_app
from vlmt.server.engine import Engine
from vlmt.server.registry import ModelRegistry
from vlmt_common.senses import Choice
from vlmt_common.settings import Settings

# ruff: noqa: F811
pytestmark = pytest.mark.slow

SHOP = table(
    ["sku", "Name", "Description", "Picture"],
    ["A-1", "Trail Hat", f'<p>Look. A <a href="/x">zork</a> &amp; a <b>big</b> brim.</p><p>{CARE}</p>', "1.jpg"],
    ["B-2", "Wool Scarf", f"A green scarf. {CARE}", "2.jpg"],
)


class Site:
    """It can go down, and come back on its port."""

    def __init__(self):
        self.port = 0

    def start(self):
        settings = Settings.load()
        engine = Engine(settings, ModelRegistry.of(settings, ["toy"], []))
        engine.loading.result()
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        self.server = uvicorn.Server(uvicorn.Config(create_app(engine, None), log_config=None))
        self.thread = threading.Thread(target=self.server.run, args=([listener],))
        self.thread.start()
        until(lambda: self.server.started)
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)

    def stop(self):
        self.http.close()
        self.server.should_exit = True
        self.thread.join()

    def job(self, content=SHOP, name="shop.csv", encoding="utf-8", **fields):
        photos = [("1.jpg", photo("astronaut")), ("2.jpg", photo("chelsea"))]
        path = upload(self.http, name, content.encode(encoding), *photos * (content is SHOP))
        translated(self.http, path, encoding=encoding, **fields)
        return path

    def result(self, path):
        return self.http.get(f"{path}/result").raise_for_status().text


@pytest.fixture
def site(sent, monkeypatch):
    monkeypatch.setattr(services, "extract", lambda _settings, _space, images: [toy_record("cat")] * len(images))
    (site := Site()).start()
    yield site
    site.stop()


def review(page, site, name="shop.csv"):
    page.goto(site.url)
    page.get_by_role("button", name=f"Review: {name}").click()


def row_of(page, words):
    return page.locator("#rows li", has=page.locator(".source", has_text=words))


def correct(page, words, text):
    row_of(page, words).get_by_role("textbox").fill(text)
    page.keyboard.press("Enter")


def test_a_row_reads_as_in_a_translators_tool_at_any_width(page, site, axe):
    site.job()
    review(page, site)
    row = row_of(page, "zork")
    expect(row.locator(".product")).to_have_text("Trail Hat")
    expect(row.locator(".original p").last).to_have_text(f"Look. A ‹a›zork‹/a› & a ‹b›big‹/b› brim. {CARE}")
    expect(row.locator(".source .tag")).to_have_text(["‹a›", "‹/a›", "‹b›", "‹/b›"])
    expect(row.locator(".editor mark")).to_have_text("Quorzblatz")
    expect(row.get_by_alt_text("Photo 1.jpg")).to_have_js_property("naturalWidth", 320)
    expect(row_of(page, CARE)).to_contain_text("A correction changes 2 places")
    expect(page.locator("#review-left")).to_have_text("0 of 6 sentences reviewed. 6 left, 1 of them to check.")
    for scheme, width in (("light", 1200), ("dark", 320)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 700})
        assert (axe(page), page.evaluate("document.documentElement.scrollWidth")) == ([], width)
        editor = row.get_by_role("textbox")
        assert editor.evaluate("each => each.scrollHeight - each.clientHeight") <= 1

    page.get_by_label("Find").fill("b-2")
    expect(row_of(page, CARE).locator(".product")).to_have_text("Wool Scarf")
    expect(row_of(page, CARE).get_by_alt_text("Photo 2.jpg")).to_be_visible()
    page.locator("#review-column").select_option("Name")
    expect(page.locator("#rows .source")).to_have_text(["Wool Scarf"])


def test_approving_correcting_and_reverting_by_keyboard(page, site):
    job = site.job()
    review(page, site)
    row_of(page, "zork").get_by_role("textbox").focus()
    page.keyboard.press("Control+Enter")
    expect(row_of(page, "zork")).to_contain_text("Approved")
    page.keyboard.press("Control+A")
    page.keyboard.type("Nein")
    page.keyboard.press("Escape")
    expect(row_of(page, CARE).get_by_role("textbox")).to_have_value(shout(CARE))
    page.keyboard.press("Control+A")
    page.keyboard.type("Kalt.\n")
    expect(row_of(page, CARE)).to_contain_text("Saved in 2 places")
    expect(page.locator("#review-left")).to_have_text("2 of 6 sentences reviewed. 4 left, 0 of them to check.")
    assert site.result(job).count("Kalt.") == 2

    for key in ("Alt+ArrowUp", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(row_of(page, CARE)).to_contain_text("Reverted")
    expect(row_of(page, CARE).get_by_role("textbox")).to_have_value(shout(CARE))
    assert "Kalt." not in site.result(job)


def test_a_refused_correction_stays_with_its_reason_and_holds_up_the_download(page, site):
    job = site.job(encoding="cp1252")
    review(page, site)
    row, asked = row_of(page, "zork"), []
    correct(page, "zork", "‹a›Hut‹/a› ‹b›ő‹/b›")
    expect(row.locator(".refusal")).to_contain_text("'ő', which the file's encoding")
    row.get_by_role("textbox").focus()
    for key in ("End", "Backspace", "Backspace", "Enter"):
        page.keyboard.press(key)
    expect(row.locator(".refusal")).to_contain_text("has lost the tag ‹/b›")
    expect(row.locator(".saved")).to_have_text("Not saved")
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    page.get_by_role("button", name="Download German").click()
    expect(page.locator("#jobs")).to_contain_text("Not downloaded")
    assert "1 correction" in asked[0]

    page.get_by_label("Find").fill("scarf")
    expect(row).to_have_count(0)
    page.get_by_role("button", name="Show unsaved").click()
    expect(row.get_by_role("textbox")).to_be_focused()
    for key in ("End", "x", "Control+,", "Enter"):
        page.keyboard.press(key)
    expect(row.locator(".saved")).to_have_text("Saved")
    expect(page.locator("#unsaved")).to_be_hidden()
    assert '<a href=""/x"">Hut</a> <b>x</b>' in site.result(job)


@pytest.mark.parametrize(("button", "kept"), [("Keep mine", "Meins."), ("Take theirs", "Deins.")])
def test_two_reviewers_at_once(page, browser, site, axe, button, kept):
    job = site.job()
    with browser.new_context() as context:
        other = context.new_page()
        review(page, site)
        review(other, site)
        expect(row_of(page, CARE)).to_be_visible()
        page.route("**/rows?row=*&row=*", lambda route: route.abort())  # so that only the save can tell
        correct(other, CARE, "Deins.")
        expect(row_of(other, CARE)).to_contain_text("Saved")
        correct(page, CARE, "Meins.")
        expect(row_of(page, CARE).locator(".their-text:visible")).to_have_text("Deins.")
        expect(row_of(page, CARE).locator(".saved")).to_have_text("Not saved")
        assert ("Meins." in site.result(job), axe(page)) == (False, [])
        page.get_by_role("button", name=button).press("Enter")
        expect(row_of(page, CARE)).to_have_class("segment reviewed")
        for each in (page, other):
            expect(row_of(each, CARE).get_by_role("textbox")).to_have_value(kept)
        assert site.result(job).count(kept) == 2


def test_typed_text_outlasts_a_reload_and_a_server_that_is_down(page, site):
    job, warnings = site.job(), []
    review(page, site)
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    row_of(page, CARE).get_by_role("textbox").fill("Halb fert")
    page.reload()
    expect(row_of(page, CARE).get_by_role("textbox")).to_have_value("Halb fert")
    assert (warnings, "Halb" in site.result(job)) == (["beforeunload"], False)

    site.stop()
    correct(page, CARE, "Fertig.")
    correct(page, "Look.", "Schau.")
    expect(row_of(page, CARE)).to_contain_text("Not saved yet: trying again")
    expect(page.locator("#unsaved")).to_contain_text("2 corrections not saved")
    site.start()
    for words in (CARE, "Look."):
        expect(row_of(page, words).locator(".saved")).to_contain_text("Saved")
    page.reload()
    assert (len(warnings), site.result(job).count("Fertig."), "Schau." in site.result(job)) == (1, 2, True)


def test_next_skips_no_row_after_a_search_a_correction_and_a_download(page, site):
    site.job("".join(f"An odd dog {number}.\n" for number in range(60)), "a.txt")
    review(page, site, "a.txt")
    page.locator("#review-show").select_option("show=flagged")
    with page.expect_response("**/rows?*q=*"):
        page.get_by_label("Find").fill("ÖDD ")
    correct(page, "dog 3.", "Hund.")
    expect(page.locator("#review-left")).to_contain_text("59 left")
    with page.expect_download():
        page.get_by_role("button", name="Download German").click()
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#rows .source")).to_have_text([f"An odd dog {number}." for number in range(25, 50)])
    page.reload()
    expect(page.locator("#range")).to_have_text("25 to 49 of 59")
    page.get_by_role("button", name="Previous").click()
    expect(page.locator("#range")).to_have_text("1 to 24 of 59")


def test_another_sense_is_chosen_read_and_saved(page, site, axe, monkeypatch):
    nouns = {"flying bat": "Fledermaus", "baseball bat": "Schläger"}

    def translate(_settings, work, rows, photos):
        sense = work.options.senses.get("bat#1", "flying bat")
        choice = Choice(word="bat", sense=sense, translation=nouns[sense], by="text", confidence=0.6)
        return [Translation(text=row.source.replace("bat", nouns[sense]), score=0, choices=[choice]) for row in rows]

    monkeypatch.setattr(services, "translate", translate)
    monkeypatch.setattr(services, "uses_lexicon", lambda model: True)
    job = site.job(table(["source"], ["<p>A <b>bat</b> is here.</p>"]))
    review(page, site)
    expect(page.locator("#rows summary")).to_have_text("bat: Fledermaus")
    page.locator("#rows summary").press("Enter")
    assert axe(page) == []
    page.get_by_role("button", name="baseball bat").press("Enter")
    expect(page.locator("#rows textarea")).to_have_value("A ‹b›Schläger‹/b› is here.")
    assert "Fledermaus" in site.result(job)
    page.keyboard.press("Enter")
    expect(page.locator("#rows .saved")).to_have_text("Saved")
    assert "<p>A <b>Schläger</b> is here.</p>" in site.result(job)
    page.reload()
    expect(page.locator("#rows summary")).to_have_text("bat: Schläger")


def test_a_term_that_is_added_changes_the_sentences_that_nobody_has_corrected(page, site, monkeypatch, axe):
    def translate(_settings, work, rows, photos):
        word = work.options.glossary.get("scarf", "Tuch")
        return [Translation(text=row.source.replace("scarf", word), score=0) for row in rows]

    monkeypatch.setattr(services, "translate", translate)
    job = site.job("A red scarf.\nA blue scarf.\n", "a.txt")
    review(page, site, "a.txt")
    correct(page, "blue", "Ein blauer Shawl.")
    row_of(page, "red").locator(".source").evaluate(
        "each => getSelection().setBaseAndExtent(each.firstChild, 6, each.firstChild, 11)"
    )
    row_of(page, "red").get_by_role("button", name="Add a term").click()
    expect(page.get_by_label("In the source")).to_have_value("scarf")
    assert axe(page) == []
    page.get_by_label("In the translation").fill("Schal")
    page.keyboard.press("Enter")
    expect(row_of(page, "red").get_by_role("textbox")).to_have_value("A red Schal.")
    assert site.result(job) == "A red Schal.\nEin blauer Shawl.\n"


def test_review_in_firefox(firefox, site):
    def find(selector, text=""):
        return until(lambda: [x for x in firefox.find_elements(By.CSS_SELECTOR, selector) if text in x.text])[0]

    job = site.job()
    firefox.get(site.url)
    find("#jobs button", "Review").click()
    find("#rows .source .tag", "‹/b›")
    editor = find("#rows textarea")
    editor.send_keys(Keys.CONTROL, "a")
    editor.send_keys("Ein sehr langer Satz. " * 9, Keys.ENTER)
    find("#rows .refusal", "lost the tag ‹a›")
    assert editor.get_property("scrollHeight") <= editor.get_property("clientHeight") + 1
    for keys in (Keys.CONTROL + "a", Keys.DELETE, *[Keys.CONTROL + ",", "x"] * 4, Keys.ENTER):
        editor.send_keys(keys)
    find("#rows .saved", "Saved")
    firefox.switch_to.active_element.send_keys(Keys.CONTROL, Keys.ENTER)
    find("#rows .saved", "Approved in 2 places")
    assert '<a href=""/x"">x</a>x<b>x</b>x' in site.result(job)

    firefox.switch_to.active_element.send_keys(Keys.END, " halb")
    firefox.refresh()
    find("#rows .saved", "Changed")
    find("#rows .revert", "Revert").click()
    find("#rows .saved", "Reverted")
    find("#find").send_keys("GRUNER")
    find("#range", "1 to 1 of 1")
    assert "Quorzblatz" in site.result(job)
