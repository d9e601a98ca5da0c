"""The demo command."""

import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from edge.entry import new_app

app = new_app()

_DEFAULT_PRESSES = 8
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@app.command()
def demo(
    presses: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Exit after this many presses.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open the page.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one result a line.")] = False,
    seed: Annotated[int, typer.Option(min=0, metavar="S", help="Another gel and phantoms.")] = 0,
) -> None:
    """Press simulated phantoms and show the results. Needs no hardware and no broker.

    It presses 8 phantoms that the model has never seen. In a terminal it then stays, so that you
    can use the page's buttons, until Ctrl-C.

    Example: palpa demo --presses 3 --no-browser
    """
    from host_tools.demo import open_demo
    from host_tools.viewer.server import open_browser
    from host_tools.viewer.terminal import print_result

    count = presses or _DEFAULT_PRESSES
    stays = presses is None and sys.stdout.isatty()
    for number in _ENDING_SIGNALS:
        signal.signal(number, _interrupt_once)
    with suppress(KeyboardInterrupt), open_demo(seed) as bench:
        typer.echo(f"Simulated bench. Watch it at {bench.url}", err=True)
        if not no_browser:
            open_browser(bench.url)
        while count > 0 or stays:
            result, phantom = bench.next_press(by_itself=count > 0)
            print_result(result, as_json)
            if not as_json:
                typer.echo(f"    It was: {phantom}")
            count -= 1
            if count == 0 and stays:
                typer.echo(f"Press more at {bench.url}, or leave with Ctrl-C.", err=True)


def _interrupt_once(*_: object) -> None:
    """A second Ctrl-C would take the broker and the store from a daemon that is still ending."""
    for number in _ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
