"""The `palpa-edge` program."""

from edge.entry import run


def main() -> None:
    run("edge.daemon.app")
