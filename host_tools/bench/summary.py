"""What a dataset holds, what it leaves out, and what its plans still lack."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edge.manifest import Sample
from edge.store.amendments import Entry
from edge.store.plans import Plan, read_plans
from edge.store.samples import is_store, open_store, read_entries, to_samples
from host_tools.bench.wording import counted, step_text
from host_tools.datasets.loading import load_dataset

_STEPS_SHOWN = 10


@dataclass(frozen=True)
class PlanSummary:
    total: int
    missing: dict[int, str]
    """Each step that has no usable press here, in words."""


@dataclass(frozen=True)
class Summary:
    presses: int
    simulated: int
    classes: dict[str, dict[str, int]]
    """The presses and groups of each."""
    gels: dict[str, int]
    left_out: dict[str, int] = field(default_factory=dict)
    plans: dict[str, PlanSummary] = field(default_factory=dict)


def summarise(path: Path) -> Summary:
    if not is_store(path):
        return _summarise_samples(load_dataset(path))
    archive = open_store(path)
    entries = read_entries(archive)
    summary = _summarise_samples(to_samples(archive, entries, labelled=True))
    reasons = Counter(filter(None, map(_why_left_out, entries)))
    reasons["freed before this copy was made"] = len(archive.press_ids()) - len(entries)
    summary.left_out.update(+reasons)
    plans = read_plans(archive.root)
    for file_name, plan in plans.items():
        rivals = any(each.name == plan.name and each.steps != plan.steps for each in plans.values())
        summary.plans[file_name if rivals else plan.name] = _missing(plan, entries)
    return summary


def summary_lines(summary: Summary) -> Iterator[str]:
    simulated = f", {summary.simulated:,} of them simulated" * bool(summary.simulated)
    yield f"{counted(summary.presses, 'labelled')}{simulated}."
    if summary.classes:
        width = max(len(name) for name in ["Class", *summary.classes])
        yield f"  {'Class':<{width}}  Presses  Groups"
        for name, counts in summary.classes.items():
            yield f"  {name:<{width}}  {counts['presses']:>7}  {counts['groups']:>6}"
    for title, counts in (("Gels", summary.gels), ("Left out", summary.left_out)):
        if counts:
            yield f"{title}: {', '.join(f'{name} ({count})' for name, count in counts.items())}."
    for name, plan in summary.plans.items():
        yield f"Plan {name}: {plan.total - len(plan.missing)} of {plan.total} steps are here."
        for text in list(plan.missing.values())[:_STEPS_SHOWN]:
            yield f"  Missing {text}"
        if len(plan.missing) > _STEPS_SHOWN:
            yield f"  And {len(plan.missing) - _STEPS_SHOWN} more, which --json lists."


def _summarise_samples(samples: Sequence[Sample]) -> Summary:
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for sample in samples:
        groups[sample.label].append(sample.group)
    return Summary(
        presses=len(samples),
        simulated=sum(sample.simulated for sample in samples),
        classes={
            label: {"presses": len(names), "groups": len(set(names))}
            for label, names in sorted(groups.items())
        },
        gels=dict(Counter(filter(None, (sample.details.get("gel") for sample in samples)))),
    )


def _why_left_out(entry: Entry) -> str:
    if entry.voided:
        return "voided"
    if not entry.usable:
        return "marked retake"
    return "" if entry.label else "unlabelled"


def _missing(plan: Plan, entries: Sequence[Entry]) -> PlanSummary:
    steps = (entry.answers for entry in entries)
    done = {step.number for step in steps if step and plan.asks_for(step)}
    labels = sorted({step.label for step in plan.steps})
    missing = {}
    for step in plan.steps:
        if step.number not in done:
            skipped = f" ({plan.skipped[step.number]})" if step.number in plan.skipped else ""
            missing[step.number] = step_text(step, labels) + skipped
    return PlanSummary(len(plan.steps), missing)
