"""Retake the page's picture for the docs, from a running ``vlmt serve``.

Usage: python scripts/screenshot.py http://127.0.0.1:5000 docs/images/page.png
"""

import argparse
import shutil
from pathlib import Path

import skimage.data
from playwright.sync_api import sync_playwright


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("output")
    parser.add_argument("--photo", default="astronaut.png", help="the file name of one of scikit-image's sample photos")
    parser.add_argument("--caption", default="A person in a <mask> jacket.")
    parser.add_argument("--width", type=int, default=1100)
    given = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": given.width, "height": 600}, reduced_motion="reduce")
        page.set_default_timeout(120_000)
        page.goto(given.url)
        page.wait_for_selector("#model option", state="attached")
        page.set_input_files("#photo", Path(skimage.data.data_dir, given.photo))
        page.fill("#caption", given.caption)
        page.click("#translate")
        page.wait_for_selector("#attention")
        page.screenshot(path=given.output, full_page=True)


if __name__ == "__main__":
    main()
