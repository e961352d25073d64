"""Errors that reach a user as one sentence, without a traceback."""

from typing import Literal

from pydantic import ValidationError

Surface = Literal["command", "python", "http"]


class VlmtError(Exception):
    """Something the user can put right. The message gives the cause and the remedy."""

    def worded(self, surface: Surface) -> str:
        return str(self)


class FieldError(VlmtError):
    """One whose remedy is to set a field, which the command line, Python and HTTP each spell their own way."""

    def __init__(self, before: str, field: str, value: str = "", after: str = ".") -> None:
        super().__init__(before, field, value, after)
        self.field = field

    def __str__(self) -> str:
        return self.worded("python")

    def worded(self, surface: Surface) -> str:
        before, field, value, after = self.args
        return f"{before} {spelled_field(field, value, surface)}{after}"


class NoModelError(VlmtError):
    """No model can be had for a pair of languages, which need not stop the work on others."""


class DamagedRecordError(VlmtError):
    """A stored record fails its checksum or is cut short."""


class StoreWriteError(VlmtError):
    """The feature store could not be written, usually because the disk is full."""


class HttpError(VlmtError):
    """One that the server answers with another status than 400."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class StaleTaskError(Exception):
    """The task's work is done, cancelled or superseded, or cannot be reported: drop it."""


def spelled_field(field: str, value: str, surface: Surface) -> str:
    option = "--column" if field == "columns" else f"--{field.replace('_', '-')}"
    spelled = {
        "command": f"{option} {value}",
        "python": f"{field}={value!r}" if value else f"'{field}'",
        "http": f"`{field}` {value}",
    }
    return spelled[surface].rstrip()


def summarise(error: ValidationError) -> str:
    """Pydantic's findings on one line: ``lora.rank: Input should be greater than 0``."""
    return "; ".join(f"{'.'.join(map(str, each['loc'])) or 'content'}: {each['msg']}" for each in error.errors())
