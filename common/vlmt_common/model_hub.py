"""Why a download from the model hub failed, as a sentence. Both services fetch their weights there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from vlmt_common.errors import VlmtError

# To someone who is not logged in, the hub answers 401 for a name that it does not have.
_ABSENT = (HTTPStatus.UNAUTHORIZED, HTTPStatus.NOT_FOUND)


class DownloadError(VlmtError):
    """The hub could not be reached, refused, or broke off. The model may well exist."""


class NoSuchModelError(VlmtError):
    """The hub answered that it has no such model."""


@contextmanager
def downloading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the errors of the hub's HTTP client and of Xet come through, and share no class
        causes = list(_causes(error))
        statuses = (getattr(getattr(each, "response", None), "status_code", None) for each in causes)
        status = next(filter(None, statuses), None)
        start = f"'{name}' is no model or folder here, and could not be downloaded from the model hub"
        if status in _ABSENT or type(error).__name__ == "HFValidationError":
            raise NoSuchModelError(f"{start}: check the name ('vlmt models' lists yours).") from error
        if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
            raise DownloadError(
                f"{start}, as HF_HUB_OFFLINE is set: unset it, or copy the model into HF_HOME."
            ) from error
        reason = f"it answered {status}" if status else str(causes[-1]).partition("\n")[0].rstrip(".")
        raise DownloadError(f"{start} ({reason}): check the connection, and run the command again.") from error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
