"""The base of every value that is stored as JSON or crosses a process boundary."""

import hashlib
import json
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from vlmt_common.errors import VlmtError, summarise


class Value(BaseModel):
    """Immutable, validated, and strict about unknown keys."""

    # Deferring the schemas keeps a command from paying for the values that it never uses.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class _Versioned(Value):
    model_config = ConfigDict(extra="ignore")
    format_version: int


V = TypeVar("V", bound=Value)


def fingerprint(content: object) -> str:
    """SHA-256 of plain JSON data, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def read_versioned(kind: type[V], text: str | bytes, newest: int, what: str) -> V:
    """Parse stored JSON, telling a newer ``format_version`` from damage."""
    try:
        found = _Versioned.model_validate_json(text).format_version
        if found > newest:
            raise VlmtError(f"{what} has format {found}, and this vlmt reads up to {newest}: upgrade vlmt.")
        return kind.model_validate_json(text)
    except ValidationError as error:
        raise VlmtError(f"{what} is damaged ({summarise(error)}): restore it from a copy.") from error
