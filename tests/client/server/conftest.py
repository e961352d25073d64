import shutil
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

import vlmt
from tests.client.server.harness import CAT, DEADLINE_SECONDS, MASKED, PAIRS, WOMAN, photo, serving
from tests.conftest import unavailable
from tests.tiny import tiny_t5
from vlmt.server.app import create_app
from vlmt.server.engine import Engine
from vlmt.server.registry import ModelRegistry
from vlmt_common.settings import Settings

RECIPE = {
    "lora": None,
    "learning_rate": 0.01,
    "warmup_steps": 10,
    "epochs": 150,
    "validations": 1,
    "photo_dropout": 0,
    "stand_ins": 0,
    "masking": {"hide_sentences": 0},
}


@pytest.fixture
def serve(toy):
    """Starts the real app in this process, with the toy model and a fake detector."""

    def start(key=None):
        settings = Settings.load()
        engine = Engine(settings, ModelRegistry.of(settings, ["toy"], []))
        engine.loading.result()
        return stack.enter_context(TestClient(create_app(engine, key), "http://localhost"))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def http(serve):
    return serve()


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A home with a tiny model, 'seeing', that tells a cat from a woman by the real detector's features."""
    folder = tmp_path_factory.mktemp("trained")
    captions = [vlmt.Caption(source, None, target) for source, target in PAIRS.items()]
    captions.append(vlmt.Caption(MASKED, None, "ein Mann sitzt hier"))
    for name, target in (("chelsea", CAT), ("astronaut", WOMAN)):
        (path := folder / f"{name}.jpg").write_bytes(photo(name))
        path.with_suffix(".png").write_bytes(photo(name, "PNG"))  # so small a model knows only what it has seen
        captions += [vlmt.Caption(MASKED, each, target) for each in (path, path.with_suffix(".png"))]
        captions += [vlmt.Caption(source, path, translation) for source, translation in PAIRS.items()]
    client = vlmt.Client(folder / "home", precision="float32")
    start = {"to": "de", "backbone": tiny_t5(folder / "t5"), "overrides": RECIPE, "licence": "For <b>tests</b> only."}
    client.train(captions, captions, "seeing", **start)
    return folder


@pytest.fixture
def home(trained, settings):
    """The test's own home, with that model."""
    shutil.copytree(trained / "home/models", settings.models)
    return settings.home


@pytest.fixture(scope="session")
def server(trained, tmp_path_factory):
    """'seeing' for German, a bare backbone for French, and 'spare' in the catalog."""
    home = tmp_path_factory.mktemp("served")
    for name in ("seeing", "spare"):
        shutil.copytree(trained / "home/models/seeing", home / "models" / name)
    with serving(home, "--model", "seeing", "--model", trained / "t5", "--to", "fr") as running:
        yield running


@pytest.fixture(scope="session")
def keyed(trained):
    with serving(trained / "home", "--model", "seeing", VLMT_API_KEY="s3cret") as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("Chromium is not on PATH")
    expect.set_options(timeout=DEADLINE_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """It must ask only its own server, break no rule of its content policy, and raise nothing."""
    faults, urls = [], []
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(DEADLINE_SECONDS * 1000)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: urls.append(request.url))
        yield page
        assert page.evaluate("window.ran") is None
    assert faults == []
    assert [url for url in urls if not url.startswith((urls[0], "blob:", "data:"))] == []


@pytest.fixture
def axe(request):
    """Gives a page's violations of accessibility."""
    script = request.config.rootpath / ".env/axe/node_modules/axe-core/axe.min.js"
    if not script.exists():
        unavailable("axe-core is not installed: npm install --prefix .env/axe axe-core@4")

    def violations(page):
        page.evaluate(script.read_text())
        found = page.evaluate("axe.run()")["violations"]
        return [(each["id"], each["nodes"][0]["html"]) for each in found]

    return violations
