"""Many prompts at once, each asked a second time if its answer is bad.

Good answers wait in the home's ``cache/llm/`` until their chunk is done, for a week at most, so a killed run asks again
only for those that were under way.
"""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vlmt_common.files import atomic_file
from vlmt_common.messages import LlmRef, Usage
from vlmt_common.value import fingerprint
from vlmt_translator.llm.checks import REASONING, Verdict, judge
from vlmt_translator.llm.prompt import Prompt
from vlmt_translator.llm.server import Reply, server_for
from vlmt_translator.text.user_terms import UserTerms

_TOKENS_FOR_REASONING = 8192
_KEPT_SECONDS = 7 * 24 * 3600


class Answer(NamedTuple):
    verdict: Verdict
    failure: str | None  # completes "The language model gave no usable answer, as ..."
    usage: Usage


class Asker:
    """A good reply waits in ``folder`` until ``finish``, so that a run that dies does not pay for it twice."""

    def __init__(self, ref: LlmRef, terms: UserTerms, folder: Path) -> None:
        self._ref, self._server, self._terms, self._folder = ref, server_for(ref), terms, folder
        self._files: list[Path] = []
        self._reasons = False  # the model thinks before it answers, which counts against its tokens

    def answers(self, prompts: Sequence[Prompt]) -> list[Answer]:
        pool = ThreadPoolExecutor(self._ref.requests)
        try:
            return list(pool.map(self._answer, prompts))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def finish(self) -> None:
        with suppress(OSError):
            old = [each for each in self._folder.glob("*.json") if each.stat().st_mtime < time.time() - _KEPT_SECONDS]
            for file in (*self._files, *old):
                file.unlink(missing_ok=True)

    def _answer(self, prompt: Prompt) -> Answer:
        file = self._folder / f"{fingerprint([self._ref.model, prompt.messages()])[:32]}.json"
        self._files.append(file)
        with suppress(OSError, ValueError):
            if not (verdict := judge(prompt, json.loads(file.read_bytes()), self._terms)).fault:
                return Answer(verdict, None, Usage())
        usage, earlier = Usage(), None
        for _ in range(2):
            tokens = _TOKENS_FOR_REASONING * self._reasons + 64 + len(prompt.shown.encode())
            reply = self._server.reply(prompt.messages(earlier), tokens)
            usage += reply.usage
            if reply.failure:
                return Answer(Verdict(), reply.failure, usage)
            self._reasons |= _was_still_reasoning(reply)
            verdict = Verdict(fault="was cut off") if reply.is_cut_off else judge(prompt, reply.text, self._terms)
            if not verdict.fault:
                with suppress(OSError):  # a home that cannot be written still translates
                    self._folder.mkdir(parents=True, exist_ok=True)
                    with atomic_file(file) as kept:
                        kept.write(json.dumps(reply.text).encode())
                return Answer(verdict, None, usage)
            earlier = REASONING.sub("", reply.text).strip(), verdict.fault
        return Answer(verdict, f"its reply {verdict.fault}", usage)


def _was_still_reasoning(reply: Reply) -> bool:
    return reply.is_cut_off and (not reply.text.strip() or "<think" in reply.text)
