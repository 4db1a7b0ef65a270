"""How kernels are compiled. No other module calls Numba's decorators."""

from collections.abc import Callable, Mapping
from functools import cache
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from shiftseg.runtime.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: sums keep their order, so results do not depend on the optimiser.
_POLICY = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_POLICY)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Let kernels call this helper at no cost.

    It counts no references, so it may use the arrays that it is given but not make or return one.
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
            if isinstance(called, FunctionType) and called is not function:  # as in math.exp2
                if called not in helpers:
                    helpers[called] = compile_helper(copy(called))
                twin.__globals__[name] = helpers[called]
        return twin

    return compile_entry(copy(template))


@cache
def bound(template: Callable[..., Any], **constants: int) -> Any:
    """`bind` for the CPU, once for each set of constants."""
    return bind(template, constants)
