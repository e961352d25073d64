"""An OpenAI-compatible server on loopback, which says what a test tells it to."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from vlmt_translator.llm.prompt import SENTENCE


class Failure(NamedTuple):
    status: int
    message: str = "No."
    headers: tuple = ()
    code: str | None = None


class CutOff(str):
    pass


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body | {"headers": self.headers})
        reply = self.server.answer(text_of(body).rpartition(SENTENCE)[2], body)
        if isinstance(reply, Failure):
            status, headers, content = (
                reply.status,
                reply.headers,
                {"error": {"message": reply.message, "code": reply.code}},
            )
        else:
            choice = {"message": {"content": reply}, "finish_reason": "length" if isinstance(reply, CutOff) else "stop"}
            status, headers, content = (
                200,
                (),
                {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 3}},
            )
        self.send_response(status)
        for header in (*headers, ("Content-Type", "application/json")):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


def text_of(request):
    content = request["messages"][-1]["content"]
    return content if isinstance(content, str) else content[-1]["text"]


@contextmanager
def serving(known):
    """It translates the ``known`` sentences. Its ``script`` comes first, a reply for each request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script, server.url = [], [], f"http://127.0.0.1:{server.server_port}/v1"
        server.answer = lambda sentence, _body: server.script.pop(0) if server.script else known.get(sentence, "OK")
        server.handle_error = lambda *_: None  # a client that has stopped waiting
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
