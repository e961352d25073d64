"""A list of compiled kernels, which all threads run in one call, as a CUDA graph does on a GPU.

A decoding step is some 250 operations, most of a few microseconds. Called from Python, one by one, they would take
longer to start than to run, and could not be shared among cores. The caller passes torch in, since this package does
not import it.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from vlmt_common.compute import simd
from vlmt_common.compute.compiled import Integers, Kernel, kernel

SPARE_ROWS = 5  # after a temporary's last, which a product's tile may read

_WORDS = 16  # of a step: the kernel's address, and room for its own arguments
_LEAST_COST = 250_000  # of a thread's part of a step, in multiplications: several times what handing it over takes
_MEMORY_ROWS = 8  # with fewer, a product takes as long as reading its weights
_SPINS = 2000  # before a waiting thread offers its core
# What the threads of one call share. Each counter has a cache line of its own.
_ROWS, _PARTS, _STEPS, _TAKEN, _DONE, _HEADER = 0, 1, 2, 16, 32, 48


@dataclass(frozen=True)
class Variable:
    """What the caller gives under this name: a tensor or a number. Otherwise it is a temporary [rows, width]."""

    name: str
    width: int = 0
    dtype: str = "float32"


@dataclass
class _Run:
    """Kernels that follow each other, and then what torch is to do."""

    words: list[int] = field(default_factory=lambda: [0] * _HEADER)
    holes: dict[int, int] = field(default_factory=dict)  # for each word that is a variable, the number of that
    cost: int = 0
    then: tuple[Callable[..., object], tuple[Variable, ...]] | None = None


class Program:
    """It is built once. Any number of threads may then call it at once."""

    def __init__(self, torch: ModuleType) -> None:
        self._torch, self._runs = torch, [_Run()]
        self._variables: dict[Variable, int] = {}
        self._constants: list[Any] = []  # kept alive for their addresses
        self._tables: list[tuple[Integers, Integers, Integers]] = []

    def add(self, step: Kernel, *arguments: Any, cost: int = 0) -> None:
        """The arguments are numbers, arrays and variables. ``cost`` is a row's, in multiplications."""
        if len(arguments) >= _WORDS:  # they would run into the next step's address
            raise TypeError(f"'{step.name}' has {len(arguments)} arguments, and a step has room for {_WORDS - 1}.")
        run, end = self._runs[-1], len(self._runs[-1].words) + _WORDS
        run.words.append(step.address)
        run.cost += cost
        for argument, dtype in zip(arguments, step.dtypes[3:], strict=True):
            if isinstance(argument, Variable):
                _check(step.name, argument.dtype, dtype or "int")
                run.holes[len(run.words)] = self._variables.setdefault(argument, len(self._variables))
                argument = 0
            elif dtype:
                _check(step.name, argument.dtype, dtype, argument.flags.c_contiguous)
                self._constants.append(argument)
                argument = argument.ctypes.data
            run.words.append(int(argument))
        run.words += [0] * (end - len(run.words))

    def call(self, function: Callable[..., object], *variables: Variable) -> None:
        """A step in torch, for what has no kernel. It gets the variables as tensors."""
        for each in variables:
            self._variables.setdefault(each, len(self._variables))
        self._runs[-1].then = function, variables
        self._runs.append(_Run())

    def __call__(self, rows: int, **given: Any) -> None:
        self._tables = self._tables or [
            (np.array(run.words), np.array([*run.holes], int), np.array([*run.holes.values()], int))
            for run in self._runs
        ]
        values = [self._value(each, rows, given.get(each.name)) for each in self._variables]
        addresses = np.array([each if isinstance(each, int) else each.data_ptr() for each in values])
        for run, (words, holes, numbers) in zip(self._runs, self._tables, strict=True):
            if steps := (len(words) - _HEADER) // _WORDS:
                words = words.copy()
                words[holes] = addresses[numbers]
                self._start(words, rows, steps, run.cost * max(rows, _MEMORY_ROWS) // (steps * _LEAST_COST))
            if run.then:
                run.then[0](*(values[self._variables[each]][:rows] for each in run.then[1]))

    def _value(self, variable: Variable, rows: int, given: Any) -> Any:
        if variable.dtype == "int":
            return int(given)
        dtype = getattr(self._torch, variable.dtype)
        if given is None and variable.width:
            return self._torch.empty(rows + SPARE_ROWS, variable.width, dtype=dtype)
        _check(variable.name, given.dtype, dtype, given.is_contiguous())
        if variable.width and given.shape != (rows, variable.width):  # the kernels check no index
            raise RuntimeError(f"'{variable.name}' must be {rows} by {variable.width}, not {list(given.shape)}.")
        return given

    def _start(self, words: Integers, rows: int, steps: int, useful_threads: int) -> None:
        """It borrows torch's OpenMP threads. They spin between its operations, and would take the cores from others."""
        threads, parallel = self._torch.get_num_threads(), _openmp(self._torch)
        parts = max(min(threads, useful_threads), 1) if parallel else 1
        words[_ROWS], words[_PARTS], words[_STEPS] = rows, parts, steps
        work, data = ctypes.c_void_p(_work.address), ctypes.c_void_p(words.ctypes.data)
        if parallel and parts > 1:
            parallel(work, data, threads, 0)
        else:
            _Entry(_work.address)(data)


def _check(name: str, found: object, wanted: object, is_contiguous: bool = True) -> None:
    if found != wanted or not is_contiguous:
        raise TypeError(f"'{name}' takes contiguous {wanted}, and was given {found}.")


_Entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@cache
def _openmp(torch: ModuleType) -> Callable[..., object] | None:
    """GNU's entry point, which LLVM's and Intel's runtimes have too."""
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


@intrinsic
def _increment(_context: Any, counter: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", values[0], ir.IntType(64)(1), "acq_rel")

    return types.int64(counter), generate


@intrinsic
def _read(_context: Any, counter: Any) -> Any:
    return types.int64(counter), lambda _context, builder, _signature, at: builder.load_atomic(at[0], "acquire", 8)


@intrinsic
def _run_step(_context: Any, step: Any, _rows: Any, _part: Any, _parts: Any) -> Any:
    """Every argument is a word, and C lets a function ignore those that it does not take."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        address, *own = (builder.load(cgutils.gep(builder, values[0], index)) for index in range(_WORDS))
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * (3 + len(own)))
        builder.call(builder.inttoptr(address, kind.as_pointer()), [*values[1:], *own])

    return types.void(step, *[types.int64] * 3), generate


_sched_yield = types.ExternalFunction("sched_yield", types.intc())


@kernel
def _work(words: Integers) -> None:
    """Take the next part of a step, and do it once all earlier steps are done. No thread has to turn up."""
    rows, parts = words[_ROWS], words[_PARTS]
    while True:
        step, part = divmod(_increment(simd.at(words, _TAKEN)), parts)
        if step >= words[_STEPS]:
            return
        spins = 0
        while _read(simd.at(words, _DONE)) < step * parts:
            spins += 1
            if spins > _SPINS:
                _sched_yield()
        _run_step(simd.at(words, _HEADER + step * _WORDS), rows, part, parts)
        _increment(simd.at(words, _DONE))
