"""The `palpa` program."""

import gc

from edge.entry import run


def main() -> None:
    # At Python 3.11's threshold of 700, importing Numba or SciPy sets off full collections that
    # free nothing. This is Python 3.13's own.
    gc.set_threshold(2000)
    try:
        run("host_tools.cli.app")
    finally:
        gc.freeze()  # Or exiting would search every module for cycles.
