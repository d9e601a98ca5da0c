"""Commands for collecting presses, amending them, caring for the gel and copying the store."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from edge.entry import new_app
from host_tools.cli.broker import LOCAL, Bench, Broker, Ca, Credentials, Json, reach

app = new_app()

PlanSource = Annotated[
    str | None, typer.Argument(metavar="[PLAN]", help="'paper', or a CSV with label and group.")
]
Press = Annotated[str, typer.Argument(help="Its number, as the history shows it, or its id.")]
Reason = Annotated[str, typer.Option(help="Why. It is kept with the press.")]


@app.command()
def plan(
    source: PlanSource = None,
    skip: Annotated[bool, typer.Option("--skip", help="Pass over the next step.")] = False,
    pause: Annotated[bool, typer.Option("--pause", help="Stop labelling presses.")] = False,
    broker: Broker = LOCAL,
    bench: Bench = None,
    credentials: Credentials = None,
    ca: Ca = None,
) -> None:
    """Start or resume a collection plan, or show its next step.

    Example: palpa plan paper
    """
    if (source is not None) + skip + pause > 1:
        raise typer.BadParameter("Give only one of PLAN, --skip and --pause.")
    from edge.mqtt.care import PlanStatus
    from host_tools.viewer.terminal import plan_line, say

    action = "skip" if skip else "pause" if pause else "plan" if source else None
    arguments = _plan_arguments(source)
    with reach(broker, bench, credentials, ca) as (link, name):
        now = link.obey(name, action, **arguments)["plan"] if action else link.status(name).plan
    say(plan_line(PlanStatus.model_validate(now) if now else None))


@app.command()
def collect(
    source: PlanSource = None,
    broker: Broker = LOCAL,
    bench: Bench = None,
    credentials: Credentials = None,
    ca: Ca = None,
) -> None:
    """Work through a plan in the terminal: the next phantom, the press, and its verdict.

    Example: palpa collect plan.csv
    """
    from host_tools.bench.address import parse_broker
    from host_tools.bench.link import BenchError
    from host_tools.viewer import collect as guide
    from host_tools.viewer.watch import Watch

    arguments = _plan_arguments(source)
    with reach(broker, bench, credentials, ca) as (link, name):
        if source:
            link.obey(name, "plan", **arguments)
        elif link.status(name).plan is None:
            raise BenchError(f"{name} runs no plan. Name one, as in: palpa collect paper")
    watch = Watch(parse_broker(broker, credentials, ca), name)
    with suppress(KeyboardInterrupt), watch.link:
        guide.collect(watch, watch.link.find_bench())


@app.command()
def retake(
    press: Annotated[str | None, typer.Argument(help="Its number; by default the latest.")] = None,
    reason: Reason = "retaken",
    broker: Broker = LOCAL,
    bench: Bench = None,
    credentials: Credentials = None,
    ca: Ca = None,
) -> None:
    """Void a press, so that the plan asks for its step again.

    Example: palpa retake --reason "the phantom slipped"
    """
    _amend((broker, bench, credentials, ca), "retake", press, reason=reason)


@app.command()
def void(
    press: Press,
    reason: Reason,
    undo: Annotated[bool, typer.Option("--undo", help="Restore a voided press.")] = False,
    broker: Broker = LOCAL,
    bench: Bench = None,
    credentials: Credentials = None,
    ca: Ca = None,
) -> None:
    """Leave a press out of datasets. Nothing is deleted.

    Example: palpa void 17 --reason "dust on the gel"
    """
    _amend((broker, bench, credentials, ca), "restore" if undo else "void", press, reason=reason)


@app.command()
def relabel(
    press: Press,
    label: Annotated[str, typer.Argument(help="The class that was really pressed.")],
    reason: Reason,
    group: Annotated[str | None, typer.Option(help="Its geometry, if that differs too.")] = None,
    broker: Broker = LOCAL,
    bench: Bench = None,
    credentials: Credentials = None,
    ca: Ca = None,
) -> None:
    """Give a press another label. The old one stays in its history.

    Example: palpa relabel 17 G --group G03 --reason "mounted the wrong phantom"
    """
    where = (broker, bench, credentials, ca)
    _amend(where, "relabel", press, label=label, group=group, reason=reason)


@app.command()
def gel(
    swap: Annotated[bool, typer.Option("--swap", help="Record that a new gel is fitted.")] = False,
    name: Annotated[str | None, typer.Option(help="The new gel's name, such as its batch.")] = None,
    broker: Broker = LOCAL,
    bench: Bench = None,
    credentials: Credentials = None,
    ca: Ca = None,
) -> None:
    """Show the gel's presses and drift, or record a swap.

    Example: palpa gel --swap --name batch-7
    """
    if name and not swap:
        raise typer.BadParameter("--name goes with --swap.")
    from edge.mqtt.care import GelStatus
    from host_tools.viewer.terminal import gel_line, say

    with reach(broker, bench, credentials, ca) as (link, chosen):
        now = link.obey(chosen, "gel", name=name)["gel"] if swap else link.status(chosen).gel
    say(gel_line(GelStatus.model_validate(now)) if now else f"{chosen} reports no gel.")


@app.command()
def pull(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new folder, or an earlier copy.")
    ],
    free: Annotated[
        bool, typer.Option("--free", help="Then delete the bench's pictures of verified presses.")
    ] = False,
    broker: Broker = LOCAL,
    bench: Bench = None,
    credentials: Credentials = None,
    ca: Ca = None,
) -> None:
    """Copy a bench's new presses and amendments. The copy is a dataset.

    Example: palpa pull bench-copy --free
    """
    from host_tools.bench.link import BenchError
    from host_tools.bench.pull import Pull
    from host_tools.bench.wording import counted

    with reach(broker, bench, credentials, ca) as (link, name):
        done = Pull(link, name, folder).run(free=free)
    typer.echo(
        f"{folder}: {counted(len(done.copied))} copied, {len(done.amended)} amended, "
        f"{len(done.unchanged)} already here."
    )
    if done.elsewhere:
        typer.echo(f"{len(done.elsewhere)} were freed earlier, and their pictures are not here.")
    if free:
        typer.echo(f"Freed {len(done.freed)} on {name}, which keeps its latest and any unsent.")
    troubles = [f"{press} was not copied. {why}." for press, why in done.unreadable.items()]
    if done.differing:
        troubles.append(
            f"{folder / 'presses'}: these differ from the bench's, and were neither replaced nor "
            f"freed: {', '.join(done.differing)}. Move their folders aside and pull again."
        )
    if troubles:
        raise BenchError(" ".join(troubles))


@app.command()
def dataset(
    path: Annotated[
        Path, typer.Argument(metavar="DATASET", help="A copy of a store, a CSV or class folders.")
    ],
    as_json: Json = False,
) -> None:
    """Summarise a dataset, and show what is left out or still missing.

    Example: palpa dataset bench-copy
    """
    from dataclasses import asdict

    from host_tools.bench.summary import summarise, summary_lines
    from host_tools.viewer.terminal import say

    summary = summarise(path)
    for line in [json.dumps(asdict(summary))] if as_json else summary_lines(summary):
        say(line)


def _plan_arguments(source: str | None) -> dict[str, Any]:
    if not source:
        return {}
    from host_tools.bench.plans import load_plan

    return load_plan(source).model_dump()


def _amend(
    where: tuple[str, str | None, Path | None, Path | None],
    action: str,
    press: str | None,
    **arguments: str | None,
) -> None:
    from edge.mqtt.care import PlanStatus
    from edge.store.amendments import Entry
    from host_tools.viewer.terminal import entry_line, plan_line, say

    chosen = None if press is None else _number_or_id(press)
    with reach(*where) as (link, name):
        reply = link.obey(name, action, press=chosen, **arguments)
    say(entry_line(Entry.model_validate(reply["entry"])))
    if reply["plan"]:
        say(plan_line(PlanStatus.model_validate(reply["plan"])))


def _number_or_id(press: str) -> int | str:
    from edge.store.record import is_press_id

    if is_press_id(press):
        return press
    if not (number := press.removeprefix("#")).isdecimal():
        raise typer.BadParameter(f"{press!r} is not a press. Give its number, as in 17.")
    return int(number)
