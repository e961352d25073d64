"""What a user does on the page."""

from playwright.sync_api import expect

HTML = '<img src=x onerror="window.ran=1"><b>dog</b>'
PHONE = {"width": 340, "height": 700}


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def visit(page, server):
    page.goto(server.url)
    expect(page.locator("#notice")).to_have_text("Model seeing: For <b>tests</b> only.")


def translate(page, caption):
    page.get_by_label("Caption", exact=True).fill(caption)
    page.get_by_role("button", name="Translate", exact=True).click()


def start(page):
    page.get_by_role("button", name="Translate the file").click()


def job_of(page, name):
    return page.locator("#jobs > li", has_text=name)


def download(page, name):
    with page.expect_download() as got:
        job_of(page, name).get_by_role("button", name="Download German").press("Enter")
    return got.value


def enter_key(page, key):
    page.get_by_label("API key").fill(key)
    page.get_by_label("API key").press("Enter")


def drop(page, selector, path):
    """A real file or folder, as the desktop hands it over."""
    page.locator(selector).scroll_into_view_if_needed()
    box, session = page.locator(selector).bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 20, "y": box["y"] + 20, "data": data})


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
