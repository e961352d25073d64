"""A language model's key, which stays in the environment and goes only to the address that it was set for.

``VLMT_LLM_URL`` names that address. Without it, the address is the one that a command with the same key was given. A
job shows that by a slow hash of the two, so a worker never sends its key where someone without the key has pointed.
"""

from __future__ import annotations

import hashlib
import os
from functools import lru_cache
from urllib.parse import urlsplit

from vlmt_common.errors import FieldError, VlmtError


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url := url.strip().removesuffix("/").removesuffix("/chat/completions"))
        is_plain = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_plain = False
    if not is_plain:
        raise FieldError(
            "The language model's address is no http or https one: give one such as", "llm", "http://127.0.0.1:8080/v1"
        )
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise VlmtError("The language model's address has a password or a query: put its key in VLMT_LLM_KEY instead.")
    return url if parts.path else f"{url}/v1"


def proof(url: str) -> str | None:
    """That this process's key, if it has one, is meant for this address."""
    key, meant = _key(), os.environ.get("VLMT_LLM_URL")
    return _slow_hash(key, url) if key and (not meant or checked_url(meant) == url) else None


def key_for(url: str, given_proof: str | None) -> str | None:
    own = proof(url)
    return _key() if own and (own == given_proof or os.environ.get("VLMT_LLM_URL")) else None


def _key() -> str:
    key = os.environ.get("VLMT_LLM_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise VlmtError("VLMT_LLM_KEY cannot be sent in a header: set it to the key alone, on one line.")
    return key


@lru_cache(maxsize=8)
def _slow_hash(key: str, url: str) -> str:
    return hashlib.scrypt(key.encode(), salt=url.encode(), n=1 << 14, r=8, p=1, dklen=16).hex()
