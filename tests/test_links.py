"""Every link between pages, and every page that the source names, leads somewhere."""

import re
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
MARKDOWN = MarkdownIt().enable("table")


def git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=ROOT, encoding="utf-8").splitlines()


def tokens(page):
    return MARKDOWN.parse(page.read_text(encoding="utf-8"))


def links(page):
    """The relative ones, each as a file and an anchor."""
    for token in (child for block in tokens(page) for child in block.children or ()):
        address = urlsplit(token.attrGet("href") or token.attrGet("src") or "")
        if not address.scheme and (address.path or address.fragment):
            yield (page.parent / unquote(address.path)).resolve() if address.path else page, unquote(address.fragment)


def anchors(page):
    """As GitHub makes them of the headings."""
    found = tokens(page)
    headings = (found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(file, anchor):
    return file.exists() and (not anchor or anchor in anchors(file))


def test_every_relative_link_resolves():
    pages = [ROOT / name for name in git("ls-files", "--cached", "--others", "--exclude-standard", "*.md")]
    found = [(page, *link) for page in pages for link in links(page)]
    assert found
    assert [f"{page}: {file}#{anchor}" for page, file, anchor in found if not resolves(file, anchor)] == []


def test_every_page_that_the_source_names_exists():
    named = git("grep", "-IEoh", r"\bdocs/[[:alnum:]/_-]+\.(md|png)(#[[:alnum:]-]+)?")
    assert named
    assert [name for name in named if not resolves(ROOT / name.partition("#")[0], name.partition("#")[2])] == []
