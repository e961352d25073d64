"""Machine translation that looks at the photo. The names here are the public API; see docs/reference/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vlmt.api import Caption, Client, Job, score
    from vlmt_common.errors import VlmtError
    from vlmt_common.messages import Translation
    from vlmt_common.senses import Choice
    from vlmt_common.store.record import Record

__all__ = ["Caption", "Choice", "Client", "Job", "Record", "Translation", "VlmtError", "score"]


def __getattr__(name: str) -> Any:
    # Imported on first use, since every command passes through this file.
    if name in __all__:
        return getattr(import_module("vlmt.api"), name)
    raise AttributeError(f"module 'vlmt' has no attribute '{name}'")
