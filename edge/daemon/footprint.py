"""Keeps the daemon's four processes small, however it is started."""

import ctypes
import os
import platform

_M_ARENA_MAX = -8  # from glibc's malloc.h


def keep_small() -> None:
    """Call it before NumPy or OpenCV is imported, and before any thread starts."""
    # Idle thread pools would cost memory, and compete with the control loop.
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")
    # With a heap for each thread, each would keep its own spare frames. glibc reads the variable
    # only as a process starts, so it serves the children, and this process needs the call.
    os.environ["MALLOC_ARENA_MAX"] = "1"
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
