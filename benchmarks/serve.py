"""Throughput and latency of ``vlmt serve`` on loopback, with every answer checked.

Usage: python benchmarks/serve.py [--clients 32] [--seconds 60] [--model NAME] [--precision float32]

It starts its own server in the usual VLMT_HOME. Each request is first answered alone, which gives its expected answer.
The clients run on the same cores as the server.
"""

import argparse
import http.client
import io
import json
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import product

import httpx
import skimage.data
from PIL import Image

# Model-written captions of about Multi30k's length.
WHO = ("A young woman in a red coat", "An old man with a hat", "A little boy", "A <mask> with a blue scarf")
DOING = ("is waiting", "is sitting on a wooden bench", "is eating an apple", "is playing with a dog")
WHERE = ("in the park.", "in front of a large building.", "near the river.", "on a busy street.")
PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")


@dataclass(frozen=True)
class Ask:
    kind: str
    body: bytes


@dataclass(frozen=True)
class Answer:
    status: int
    text: str | None
    score: float | None
    seconds: float


def asks() -> list[Ask]:
    """Every other caption uploads one of four photos, whose regions are in the store after the first time."""
    made = []
    for number, words in enumerate(product(WHO, DOING, WHERE)):
        fields = {"q": " ".join(words), "source": "en", "target": "de"}
        if number % 2:
            jpeg = io.BytesIO()
            Image.fromarray(getattr(skimage.data, PHOTOS[number // 4 % 4])()).save(jpeg, "JPEG")
            request = httpx.Request("POST", "/", data=fields, files={"photo": ("photo.jpg", jpeg.getvalue())})
        else:
            request = httpx.Request("POST", "/", json=fields)
        made.append(Ask(request.headers["Content-Type"], request.read()))
    return made


def send(connection: http.client.HTTPConnection, ask: Ask) -> Answer:
    start = time.perf_counter()
    connection.request("POST", "/translate", ask.body, {"Content-Type": ask.kind})
    response = connection.getresponse()
    answer = json.load(response)
    return Answer(response.status, answer.get("translatedText"), answer.get("score"), time.perf_counter() - start)


@contextmanager
def server(arguments: Sequence[str]) -> Iterator[str]:
    command = [sys.executable, "-m", "vlmt", "serve", "--port", "0", "--to", "de", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr:
                print(line, end="", file=sys.stderr)
                if found := re.search(r"serving at http://(\S+)", line):
                    yield found[1]
                    return
            sys.exit("The server did not start.")
        finally:
            process.terminate()


def load(address: str, expected: dict[Ask, Answer], clients: int, seconds: float) -> int:
    """Print one row, and return how many answers were wrong."""
    cases, start = list(expected), time.perf_counter()

    def client(seed: int) -> list[tuple[Ask, Answer]]:
        choose, answers = random.Random(seed).choice, []
        with closing(http.client.HTTPConnection(address)) as connection:
            while time.perf_counter() < start + seconds:
                ask = choose(cases)
                answers.append((ask, send(connection, ask)))
        return answers

    with ThreadPoolExecutor(clients) as pool:
        answers = [pair for found in pool.map(client, range(clients)) for pair in found]
    elapsed = time.perf_counter() - start
    served = [(expected[ask], answer) for ask, answer in answers if answer.status == 200]
    wrong = [(right, answer) for right, answer in served if answer.text != right.text]
    for right, answer in wrong[:5]:
        print(f"Expected {right.text!r}, got {answer.text!r}", file=sys.stderr)
    # The score would show another request's photo even where the words are the same.
    drift = max(abs(answer.score - right.score) for right, answer in served)
    cuts = statistics.quantiles((1000 * answer.seconds for _, answer in served), n=100, method="inclusive")
    print(
        f"| {clients} | {len(served)} | {len(wrong)} | {len(answers) - len(served)} | {drift:.0e} "
        f"| {len(served) / elapsed:.1f} | {cuts[49]:.0f} | {cuts[94]:.0f} | {cuts[98]:.0f} |",
        flush=True,
    )
    return len(wrong) + len(answers) - len(served)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--model")
    parser.add_argument("--precision", default="float32", help="at any other, a near-tie may depend on its batch")
    given = parser.parse_args()
    with server(["--precision", given.precision, *(["--model", given.model] if given.model else [])]) as address:
        with closing(http.client.HTTPConnection(address)) as connection:
            expected = {ask: send(connection, ask) for ask in asks()}
        print(f"{len(expected)} requests, with {len({each.text for each in expected.values()})} different answers.\n")
        print(
            "| Clients | Answers | Wrong | Refused | Largest score change | Answers/s | Median ms | 95% ms | 99% ms |"
        )
        print("|---|---|---|---|---|---|---|---|---|")
        faults = load(address, expected, 1, given.seconds / 4) + load(address, expected, given.clients, given.seconds)
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
