"""Downloads from a local server that breaks off, changes its file or ignores ranges."""

import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from vlmt_common.errors import VlmtError
from vlmt_translator.backbones import describe_backbone, download, fairseq_files

CONTENT = random.Random(0).randbytes(100_000)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, start = self.server, 0
        if server.ranges and self.headers["Range"] and self.headers["If-Range"] == server.version:
            start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        server.starts.append(start)
        # Each step of the script is an error's status, or a slice: how much is sent before the connection closes.
        step = server.script.pop(0) if server.script else slice(None)
        if isinstance(step, int) or start >= len(server.content):
            self.send_error(step if isinstance(step, int) else 416)
            return
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(server.content) - start))
        self.send_header("ETag", server.version)
        self.end_headers()
        self.wfile.write(server.content[start:][step])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "_PAUSES", (0, 0, 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.version, server.ranges, server.script, server.starts = CONTENT, '"1"', True, [], []
        server.url = f"http://127.0.0.1:{server.server_port}/model.tar.gz"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def interrupted(server, tmp_path):
    """The path of a download that failed after 40,000 bytes."""
    server.script = [slice(40_000), 503, 503, 503]
    with pytest.raises(VlmtError, match=r"503.*run the command again to resume"):
        download.download(server.url, tmp_path / "file")
    assert not (tmp_path / "file").exists()
    server.starts.clear()
    return tmp_path / "file"


def test_a_connection_may_break_any_number_of_times_while_it_gets_further(server, tmp_path):
    server.script = [slice(10_001)] * 6
    download.download(server.url, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == CONTENT
    assert server.starts == list(range(0, 70_000, 10_000))
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_later_call_fetches_only_the_rest(server, interrupted):
    download.download(server.url, interrupted)
    assert (interrupted.read_bytes(), server.starts) == (CONTENT, [39_999])


@pytest.mark.parametrize(
    "change",
    [{"version": '"2"', "content": CONTENT[::-1]}, {"ranges": False}, {"content": CONTENT[:500]}],
    ids=["new file", "no ranges", "shorter than the part"],
)
def test_it_starts_afresh_when_the_part_is_of_no_use(server, interrupted, change):
    vars(server).update(change)
    download.download(server.url, interrupted)
    assert interrupted.read_bytes() == server.content


def test_it_gives_up_on_a_server_that_always_breaks_off_at_one_place(server, tmp_path):
    server.ranges, server.script = False, [slice(1000)] * 50
    with pytest.raises(VlmtError, match="closed after 1000 of 100000 bytes"):
        download.download(server.url, tmp_path / "file")
    assert len(server.starts) == 4


def test_a_missing_file_is_asked_for_once(server, tmp_path):
    server.script = [404]
    with pytest.raises(VlmtError, match="404"):
        download.download(server.url, tmp_path / "file")
    assert len(server.starts) == 1


@pytest.fixture
def published(server, tmp_path, monkeypatch):
    (tmp_path / "wmt").mkdir()
    (tmp_path / "wmt/model.pt").write_bytes(CONTENT)
    shutil.make_archive(tmp_path / "wmt", "gztar", tmp_path, "wmt")
    server.content = (tmp_path / "wmt.tar.gz").read_bytes()
    monkeypatch.setitem(fairseq_files.PUBLISHED, "wmt19.en-de", fairseq_files.Published(server.url, "en", "de"))
    return "wmt19.en-de"


def test_a_published_model_is_described_without_a_download(server, published):
    ref = describe_backbone(published, None, None)
    assert (ref.backbone, ref.runtime, ref.source_language, ref.target_language) == (published, "fairseq", "en", "de")
    with pytest.raises(VlmtError, match=r"wmt19\.en-de does not translate into 'fr', only into de"):
        describe_backbone(published, None, "fr")
    assert not server.starts


def test_a_published_model_is_downloaded_once_however_many_want_it(server, published, cache):
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(fairseq_files.find, [published] * 3))
    assert {files.checkpoint.read_bytes() for files in found} == {CONTENT}
    assert server.starts == [0]
    assert not list(cache.glob("*.tar*"))


def test_a_damaged_download_is_thrown_away(server, published):
    whole = server.content
    server.content = whole[:50_000] + bytes([whole[50_000] ^ 1]) + whole[50_001:]
    with pytest.raises(VlmtError, match="was damaged: run the command again"):
        fairseq_files.find(published)
    server.content = whole
    assert fairseq_files.find(published).checkpoint.read_bytes() == CONTENT
