"""How kernels are compiled and cached. No other module uses Numba's private API."""

import hashlib
import json
import logging
import os
import pickle
import sys
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding
from numba.core import caching, codegen, compiler, runtime, serialize
from numba.extending import register_jitable
from numba.misc import appdirs

from shiftseg.runtime import head_start, kernel_cache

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


def _folder() -> Path:
    return Path(os.environ.get("SHIFTSEG_CACHE") or appdirs.user_cache_dir("shiftseg", False))


class _Cache(caching.NullCache):  # type: ignore[misc]
    """Makes Numba keep one function's machine code in the files of `kernel_cache`."""

    def __init__(self, function: Any) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._recipe = function.__module__, function.__name__, getattr(function, "constants", {})
        # Sources are hashed now, because an upgrade may replace them before anything is compiled.
        self._sources = kernel_cache.source_hashes(function.__module__)

    def _path(self, signature: Any, target: Any) -> Path:
        versions = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
        key = self._name, self._sources, str(signature), target.magic_tuple(), versions
        return _folder() / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:40]}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = kernel_cache.load(self._path(signature, context.codegen()))
        recipe = json.dumps([*self._recipe, str(signature)])
        logging.getLogger(__name__).debug(recipe)  # `benchmarks/list_kernels.py` collects these.
        if stored is None:
            _say_compiling()
            head_start.compiling(recipe, _folder())
            return None
        # Only Numba's runtime is started. Its own cache would load the whole compiler here, which
        # takes longer than segmenting a photo.
        runtime.rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:
            stored = serialize.dumps(compiled._reduce())
            kernel_cache.save(self._path(signature, compiled.codegen), stored)


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The code of one function, which is optimised only if it is a kernel.

    Numba would optimise each helper and make machine code of it, though it is only ever
    inlined. It would also optimise the long wrapper that unpacks a kernel's arguments.
    """

    _is_kernel = False

    def add_ir_module(self, module: Any) -> None:
        if module.name == "wrapper":
            self._is_kernel = True
            for function in module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        if not self._is_kernel:
            return
        # Reference counting must be pruned early, or it would keep loops from being vectorised.
        tidy = binding.create_new_module_pass_manager()
        tidy.add_always_inliner_pass()
        tidy.add_sroa_pass()
        tidy.add_simplify_cfg_pass()
        tidy.add_instruction_combine_pass()
        tidy.add_simplify_cfg_pass()
        tidy.add_refprune_pass()
        tidy.run(self._final_module, self._codegen._pass_builder())
        for function in self._final_module.functions:  # Kernels run 2% slower without this pass.
            if function.name.startswith("_ZN8shiftseg") and not function.is_declaration:
                simplify, builder = self._codegen._function_pass_manager()
                simplify.run(function, builder)
        full, builder = self._codegen._module_pass_manager()
        full.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        if self._is_kernel:
            super()._finalize_final_module()
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """A helper has no machine code, so Numba must not write its environment's address there."""
        return self._codegen if self._is_kernel else SimpleNamespace(set_env=lambda *_: None)


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    """Makes Numba use a `_Library` for a kernel, and one for each helper that the kernel calls."""

    def compile_extra(self, function: Any) -> Any:
        # Numba's lock on compiling is held, so no other code meets the changed class.
        target = self.state.targetctx.codegen()
        usual, target._library_class = target._library_class, _Library
        try:
            return super().compile_extra(function)
        finally:
            target._library_class = usual


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, pipeline_class=_Compiler, **_POLICY)(function)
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

    This is how one source becomes many kernels. `names` holds the new globals: the constants of one
    filter, and for a GPU also the primitives of `thread_lanes`.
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

    entry: Any = copy(template)
    entry.constants = names
    return compile_entry(entry)


@cache
def bound(template: Callable[..., Any], **constants: int) -> Any:
    """The kernel that `bind` makes for the CPU. It is made once for each set of constants."""
    return bind(template, constants)
