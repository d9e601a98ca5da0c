"""Commands that watch a bench, drive it and deploy to it."""

import json
import math
import threading
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from edge.entry import new_app
from host_tools.cli import collection
from host_tools.cli.broker import LOCAL, Bench, Broker, Ca, Credentials, Json, reach

app = new_app()


@app.command()
def watch(
    as_json: Json = False,
    count: Annotated[int | None, typer.Option(min=1, help="Exit after this many results.")] = None,
    broker: Broker = LOCAL,
    bench: Bench = None,
    credentials: Credentials = None,
    ca: Ca = None,
) -> None:
    """Print each new result, of one bench or of all, until Ctrl-C.

    Example: palpa watch --broker mqtt://localhost:1883 --json
    """
    from host_tools.bench.address import parse_broker
    from host_tools.viewer.terminal import print_result, say
    from host_tools.viewer.watch import Watch

    events = Watch(parse_broker(broker, credentials, ca), bench)
    printed = 0
    # Ctrl-C is how a watch ends, unless a script is counting on its results.
    with nullcontext() if count else suppress(KeyboardInterrupt), events.link:
        for event in events:
            if isinstance(event, str):
                say(event, err=True)
                continue
            print_result(event, as_json)
            if (printed := printed + 1) == count:
                return


@app.command()
def view(
    host: Annotated[
        str, typer.Option(help="Beyond loopback, the page needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8642,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="PALPA_TOKEN", help="A lasting token, in place of a new one each time."
        ),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    broker: Broker = LOCAL,
    bench: Bench = None,
    credentials: Credentials = None,
    ca: Ca = None,
) -> None:
    """Serve the live page: gel, force, results, history and controls.

    Example: palpa view --broker mqtts://pi.local:8883 --credentials operator.toml --ca ca.crt
    """
    from host_tools.bench.address import parse_broker
    from host_tools.viewer.server import open_browser, serve

    settings = parse_broker(broker, credentials, ca)
    with (
        suppress(KeyboardInterrupt),
        serve(settings, bench, host=host, port=port, token=token) as url,
    ):
        typer.echo(f"The viewer is at {url} until you press Ctrl-C.")
        if browser:
            open_browser(url)
        threading.Event().wait()


@app.command()
def send(
    action: Annotated[
        str, typer.Argument(help="press, stop, reset, retract, home, jog, teach, rollback, ...")
    ],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[NAME=VALUE]...")] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="With press: print its result once the stage is back.")
    ] = False,
    as_json: Json = False,
    broker: Broker = LOCAL,
    bench: Bench = None,
    credentials: Credentials = None,
    ca: Ca = None,
) -> None:
    """Send one command, once, and print its reply. Without --bench, stop stops every bench.

    Examples: palpa send press --wait; palpa send jog mm=-0.5
    """
    action = action.lower()
    fields = dict(map(_argument, arguments or []))
    if wait and (action != "press" or fields):
        raise typer.BadParameter("--wait goes with press, which takes no arguments.")
    from host_tools.bench.address import parse_broker
    from host_tools.bench.link import BenchError, Link
    from host_tools.bench.pressing import press_and_wait
    from host_tools.viewer.terminal import print_result, say

    settings = parse_broker(broker, credentials, ca)
    if wait:
        try:
            print_result(press_and_wait(settings, bench), as_json)
        except KeyboardInterrupt:
            say("A press that has begun goes on. To halt it: palpa send stop", err=True)
            raise
        return
    with Link(settings, bench) as link:
        if action == "stop":
            replies = link.stop_all()
        else:
            name = link.find_bench()
            replies = {name: link.command(name, action, fields)}
    for name, reply in replies.items():
        if as_json:
            typer.echo(reply.encode().decode())
        elif reply.ok:
            extra = f" {json.dumps(reply.model_extra)}" if reply.model_extra else ""
            say(f"{name}: {action}: ok{extra}")
    if refusals := [f"{name}: {reply.error}" for name, reply in replies.items() if not reply.ok]:
        raise BenchError(" ".join(refusals))


@app.command()
def deploy(
    model: Annotated[Path, typer.Argument(help="A file from palpa export or recalibrate.")],
    broker: Broker = LOCAL,
    bench: Bench = None,
    credentials: Credentials = None,
    ca: Ca = None,
) -> None:
    """Send a model to a bench, which checks it and takes it up between presses.

    Example: palpa deploy model.tflite
    """
    from host_tools.bench import deploy as deployment
    from host_tools.viewer.terminal import say

    data = deployment.checked_model(model)
    with reach(broker, bench, credentials, ca) as (link, name):
        say(f"{name} now uses model {deployment.deploy(link, name, data)}.")


@app.command()
def rollback(
    broker: Broker = LOCAL, bench: Bench = None, credentials: Credentials = None, ca: Ca = None
) -> None:
    """Go back to the model that a bench used before its last deployment.

    Example: palpa rollback --bench bench-1
    """
    from host_tools.viewer.terminal import say

    with reach(broker, bench, credentials, ca) as (link, name):
        model_id = link.obey(name, "rollback")["model"]
    say(f"{name} now uses {f'model {model_id}' if model_id else 'no model, and only records'}.")


app.add_typer(collection.app)


def _argument(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals or name in ("", "id", "action", "expires"):
        raise typer.BadParameter(f"{text!r} is not an argument. Write NAME=VALUE, as in mm=0.5.")
    if name in ("label", "group", "name", "reason"):
        return name, value
    # JSON has no .5 or +0.5.
    for parse in (json.loads, float):
        with suppress(ValueError):
            parsed = parse(value)
            # NaN would be sent as null, which tells teach to forget the contact.
            if not isinstance(parsed, float) or math.isfinite(parsed):
                return name, parsed
    return name, value
