"""How kernels are compiled and cached. No other module uses Numba's private API."""

import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, codegen, compiler, runtime, serialize
from numba.extending import register_jitable
from numba.misc import appdirs

from shiftseg.runtime import kernel_cache

Function = TypeVar("Function", bound=Callable[..., Any])

# fastmath stays off, so that sums keep their order and results do not depend on the optimiser.
_POLICY = {"error_model": "numpy", "no_cfunc_wrapper": True}


def cpu_features() -> str:
    """The processor's features that kernels are compiled for, as in "+avx2,-avx512f"."""
    chosen = numba.config.CPU_FEATURES
    return str(codegen.get_host_cpu_features() if chosen is None else chosen)


@cache
def _say_compiling() -> None:
    logging.getLogger("shiftseg").info("Compiling for this processor. Later runs skip this step.")


class _Cache(caching.NullCache):  # type: ignore[misc]
    """Makes Numba keep one function's machine code in the files of `kernel_cache`."""

    def __init__(self, function: Any) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        # Sources are hashed now, because an upgrade may replace them before anything is compiled.
        self._sources = kernel_cache.source_hashes(function.__module__)

    def _path(self, signature: Any, target: Any) -> Path:
        versions = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
        key = self._name, self._sources, str(signature), target.magic_tuple(), versions
        folder = os.environ.get("SHIFTSEG_CACHE") or appdirs.user_cache_dir("shiftseg", False)
        return Path(folder, f"{hashlib.sha256(repr(key).encode()).hexdigest()[:40]}.kernel")

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = kernel_cache.load(self._path(signature, context.codegen()))
        if stored is None:
            _say_compiling()
            return None
        # Numba would load its whole compiler here, which takes longer than segmenting a photo.
        runtime.rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:
            stored = serialize.dumps(compiled._reduce())
            kernel_cache.save(self._path(signature, compiled.codegen), stored)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_POLICY)(function)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Let kernels call this helper at no cost.

    It does no reference counting, so it may use arrays that it is given but not make or return one.
    """
    return cast(Function, register_jitable(forceinline=True, _nrt=False, **_POLICY)(function))


def with_globals(function: Any, names: Mapping[str, Any], suffix: str) -> FunctionType:
    """A copy of a plain function that sees these globals in place of its module's."""
    twin = FunctionType(function.__code__, {**function.__globals__, **names})
    twin.__qualname__ = function.__qualname__ + suffix
    return twin


def bind(
    template: Callable[..., Any],
    names: Mapping[str, Any],
    compile_entry: Callable[[Any], Any] = kernel,
    compile_helper: Callable[[Any], Any] = inline,
) -> Any:
    """Compile a plain function, and the plain functions that it calls, with some globals replaced.

    This is how one source becomes many kernels: `names` holds the constants of one filter, and on
    a GPU also that device's lane primitives.
    """
    # Kernels with different constants need different names, in the cache and in the linker.
    suffix = "".join(f"_{value:d}" for value in names.values() if isinstance(value, int))
    helpers: dict[Any, Any] = {}

    def copy(function: Any) -> FunctionType:
        twin = with_globals(function, names, suffix)
        for name in function.__code__.co_names:
            called = twin.__globals__.get(name)
            if isinstance(called, FunctionType) and called is not function:  # exp2 calls math.exp2
                if called not in helpers:
                    helpers[called] = compile_helper(copy(called))
                twin.__globals__[name] = helpers[called]
        return twin

    return compile_entry(copy(template))


@cache
def bound(template: Callable[..., Any], **constants: int) -> Any:
    """The kernel that `bind` makes for the CPU. It is made once for each set of constants."""
    return bind(template, constants)
