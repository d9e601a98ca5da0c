"""Results and plans as lines of text."""

import typer

from edge.mqtt.care import GelStatus, PlanStatus
from edge.mqtt.messages import Result, Status
from edge.store.amendments import Entry
from host_tools.bench import wording
from host_tools.bench.wording import printable

_COLOURS = {"good": "green", "warn": "yellow", "doubt": "yellow", "again": "red", "odd": "magenta"}


def say(text: str, *, err: bool = False) -> None:
    typer.echo(printable(text), err=err)


def print_result(result: Result, as_json: bool = False) -> None:
    if as_json:
        typer.echo(result.encode().decode())
        return
    verdict, tone, headline, explanation = wording.finding(result)
    if result.verdict == "confident":
        text = f"{headline}  {wording.percent(result.confidence)}"
    elif result.verdict == "uncertain":
        chances = result.probabilities or {}
        shares = (wording.percent(chances.get(label)) for label in result.prediction_set or [])
        text = f"{headline}  {' / '.join(shares)}"
    else:
        text = f"{headline}. {explanation}".strip()
    press = f"{result.bench} #{result.sequence:<4} {wording.newtons(result.force_n):>7}"
    notes = [text, "[simulated]" * result.simulated, wording.caution(result)]
    typer.echo(
        f"{result.time.astimezone():%H:%M:%S}  {printable(press)}  "
        + typer.style(f"{verdict:<13}", fg=_COLOURS.get(tone), bold=True)
        + printable("  ".join(filter(None, notes)))
    )


def entry_line(entry: Entry) -> str:
    changes = ", then ".join(map(wording.amendment_text, entry.amendments))
    return f"Press {entry.result.sequence}: {changes or 'never amended'}."


def plan_line(plan: PlanStatus | None) -> str:
    if plan is None:
        return "No plan is running, so presses get no label."
    start = f"Plan {plan.name}: {wording.plan_progress(plan)}."
    if plan.next is None:
        return f"{start} Nothing is left to press."
    return f"{start} Next is {wording.step_text(plan.next, plan.labels)}."


def gel_line(gel: GelStatus) -> str:
    doubt = f" Confidence is unverified. {gel.unverified}" if gel.unverified else ""
    return f"{wording.gel_summary(gel)}.{doubt}"


def condition_line(status: Status) -> str:
    """Changes only when there is something to tell: not with each phase of a press."""
    if status.state == "offline":
        return f"{status.bench} is offline."
    if status.fault:
        return f"{status.bench} has a fault: {status.fault}"
    return f"{status.bench}: {status.notice}" if status.notice else f"{status.bench} is online."
