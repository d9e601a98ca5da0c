"""How the inner loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Quick loading leans on Numba's internals, so it is used only where it was tried: on each minor
# version of this range, every kernel loads from its cache and gives the compiled one's answers.
LOADS_QUICKLY = (0, 61) <= numba.version_info.short <= (0, 68)


def kernel(function: F) -> F:
    """Compile on first use, keep the machine code on disk, and run without the GIL."""
    jit = partial(numba.njit, function, nogil=True, error_model="numpy")
    try:
        compiled: Any = jit(cache=True)
    except RuntimeError:  # Neither the install nor the home folder is writable.
        return cast(F, jit())
    if compiled is function:  # NUMBA_DISABLE_JIT is set.
        return function
    if LOADS_QUICKLY:
        _load_without_compiler(compiled._cache)
    return cast(F, compiled)


def _load_without_compiler(cache: Any) -> None:
    """Before it opens its cache, Numba imports all that it could compile, SciPy included.

    That takes as long as measuring 200 lesions, and cached code needs only the allocator. When the
    cache has nothing, the compiler still imports the rest by itself.
    """
    from numba.core.runtime.nrt import rtsys

    def load(signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with cache._guard_against_spurious_io_errors():
            return cache._load_overload(signature, context)

    cache.load_overload = load
