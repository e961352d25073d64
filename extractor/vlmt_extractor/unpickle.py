"""Reading other people's pickles, which may build arrays and plain containers and call nothing else."""

import codecs
import pickle
from collections import OrderedDict
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from vlmt_common.errors import VlmtError

# NumPy has moved these functions between its private modules, and pickles name them where they once were.
NUMPY_GLOBALS: dict[str, Any] = {"numpy.ndarray": np.ndarray, "numpy.dtype": np.dtype} | {
    f"numpy.{package}.{name}": reduced[0]
    for package in ("core", "_core")
    for name, reduced in (
        ("multiarray._reconstruct", np.empty(0).__reduce__()),
        ("multiarray.scalar", np.float32(0).__reduce__()),
        ("numeric._frombuffer", np.empty(1).__reduce_ex__(5)),
    )
}
_PLAIN: dict[str, Any] = {
    "collections.OrderedDict": OrderedDict,
    "_codecs.encode": codecs.encode,  # how protocol 2 spells bytes
    "__builtin__.bytes": lambda: b"",  # and empty bytes
}


def unpickle(file: IO[bytes], what: str, also: Mapping[str, Any] | None = None) -> Any:
    allowed = {**NUMPY_GLOBALS, **_PLAIN, **(also or {})}

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if (found := allowed.get(f"{module}.{name}")) is None:
                raise VlmtError(f"{what} asks to run {module}.{name}, which plain arrays never need: get another copy.")
            return found

    try:
        return Unpickler(file, encoding="latin1").load()  # latin1 keeps the bytes of Python 2's arrays
    except VlmtError:
        raise
    except Exception as error:  # a damaged pickle raises nearly any type
        raise VlmtError(f"{what} is damaged or cut short ({error}): get another copy.") from error
