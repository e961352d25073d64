"""The page's two main ways in a second browser. test_page.py has the details, in Chromium."""

import shutil

import openpyxl
import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

from tests.client.server.harness import CAT, MASKED, photo, until, workbook
from tests.conftest import unavailable

pytestmark = pytest.mark.slow


@pytest.fixture
def firefox(tmp_path):
    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and driver):
        unavailable("Firefox or geckodriver is not on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        yield browser


def test_a_caption_and_a_workbook_with_an_edit(firefox, server, tmp_path):
    def find(selector, text=""):
        return until(lambda: [x for x in firefox.find_elements(By.CSS_SELECTOR, selector) if text in x.text])[0]

    (cat := tmp_path / "cat.jpg").write_bytes(photo("chelsea"))
    rows = [["Nr", "Product Title", "Picture"], [1, MASKED, "cat.jpg"], [2, "the man is red", "lost.jpg"]]
    (book := tmp_path / "fox.xlsx").write_bytes(workbook({"List": rows}))
    firefox.get(server.url)
    find("#notice", "seeing")
    find("#photo").send_keys(str(cat))
    find("#caption").send_keys(MASKED, Keys.ENTER)
    find("#with", CAT)

    find("#file").send_keys(str(book))
    find("#photos").send_keys(str(cat))
    find("#file-state", "1 of 2 photos matched")
    find("#start").click()
    find("#jobs > li:first-child .name", "fox.xlsx")
    find("#jobs > li:first-child button", "Review").click()
    find("#rows textarea[aria-label$=B3]").send_keys(Keys.END, " und grün", Keys.ENTER)
    find("#rows .saved", "Saved")
    find("#jobs > li:first-child button", "Download German").click()
    saved = tmp_path / "fox.de.xlsx"
    until(lambda: saved.exists() and saved.stat().st_size and not list(tmp_path.glob("*.part")))
    cells = [cell.value for cell in openpyxl.load_workbook(saved).active["B"]]
    assert cells == ["Product Title", CAT, "der Mann ist rot und grün"]
