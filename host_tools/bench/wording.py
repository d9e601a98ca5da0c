"""Results, steps and amendments in plain words, for the page and the terminal alike."""

from collections.abc import Sequence
from typing import NamedTuple

from edge.kudo import Pattern, kudo_patterns
from edge.mqtt.care import GelStatus, PlanStatus, Step
from edge.mqtt.messages import Result
from edge.store.amendments import Amendment

_NAMES_IN_A_HEADLINE = 4


class Finding(NamedTuple):
    verdict: str
    tone: str
    headline: str
    explanation: str


def finding(result: Result) -> Finding:
    patterns = patterns_of(result)
    reason = result.reason or ""
    match result.verdict:
        case "confident":
            label = result.label or ""
            kind = f"{pattern_kind(patterns[label]).capitalize()} pattern. " if patterns else ""
            # An unverified answer must not wear the mark of one that can be believed.
            mark = ("Unverified", "warn") if result.unverified else ("Confident", "good")
            confidence = f"Confidence {percent(result.confidence)}."
            return Finding(*mark, full_name(label, patterns), kind + confidence)
        case "uncertain":
            names = [
                patterns[label].name.capitalize() if patterns else label
                for label in result.prediction_set or []
            ]
            advice = "The model cannot choose between these."
            if result.neoplastic is not None:
                advice += f" Probability of a neoplastic pattern: {percent(result.neoplastic)}."
            return Finding("Uncertain", "doubt", _either(names), advice)
        case "unfamiliar":
            advice = f"{reason} Do not rely on the probabilities.".strip()
            return Finding("Unfamiliar", "odd", "No known class fits", advice)
        case "retake":
            return Finding("Retake", "again", "Press again", reason)
        case "unclassified":
            return Finding("Unclassified", "quiet", "Recorded", reason)


def caution(result: Result) -> str:
    if result.unverified and result.probabilities:
        return f"Confidence unverified. {result.unverified} Recalibrate the model."
    return ""


def patterns_of(result: Result) -> dict[str, Pattern]:
    named = [result.label or ""] if result.verdict == "confident" else []
    return kudo_patterns([*(result.probabilities or {}), *(result.prediction_set or []), *named])


def full_name(label: str, patterns: dict[str, Pattern]) -> str:
    return patterns[label].full_name if label in patterns else label


def pattern_kind(pattern: Pattern) -> str:
    return "neoplastic" if pattern.neoplastic else "non-neoplastic"


def printable(text: str) -> str:
    """Text from a broker, without the control characters that a terminal would obey."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def counted(presses: int, kind: str = "") -> str:
    """As in "1 press" or "2,400 labelled presses"."""
    return " ".join(filter(None, [f"{presses:,}", kind, "press" if presses == 1 else "presses"]))


def percent(probability: float | None) -> str:
    """Never 100% or 0%: rounding must not turn a probability into a certainty."""
    if probability is None:
        return ""
    if probability > 0.999:
        return ">99.9%"
    return "<0.1%" if probability < 0.001 else f"{probability:.1%}"


def newtons(force_n: float | None) -> str:
    return "unknown" if force_n is None else f"{force_n:.2f} N"


def age(seconds: float) -> str:
    for unit, length_s, least in (("days", 86400, 2), ("h", 3600, 1), ("min", 60, 1), ("s", 1, 2)):
        if seconds >= least * length_s:
            return f"{seconds // length_s:.0f} {unit} ago"
    return "just now"


def step_name(step: Step, labels: list[str]) -> str:
    """`labels` are all those of its plan."""
    return full_name(step.label, kudo_patterns(labels))


def step_text(step: Step, labels: list[str]) -> str:
    facts = ", ".join(f"{name.lower()} {value}" for name, value in step_facts(step))
    return f"step {step.number}: {step_name(step, labels)}, {facts}"


def step_facts(step: Step) -> list[tuple[str, str]]:
    """What the operator must mount, besides the class."""
    return [("Group", step.group)] + [
        ("Angle", f"{value}°")
        if name == "angle_deg"
        else (name.replace("_", " ").capitalize(), value)
        for name, value in step.details.items()
    ]


def plan_progress(plan: PlanStatus) -> str:
    return f"{plan.done} of {plan.total} done" + (f", {plan.skipped} skipped" * bool(plan.skipped))


def gel_summary(gel: GelStatus) -> str:
    presses = f"{gel.id}, {counted(gel.presses)}"
    if gel.drift is None:
        return presses
    return f"{presses}, drift {gel.drift:.1f}% (limit {gel.drift_limit:g}%)"


def amendment_text(amendment: Amendment) -> str:
    group = f" in group {amendment.group}" if amendment.group else ""
    what = {
        "void": "voided",
        "restore": "restored",
        "relabel": f"relabelled {amendment.label}{group}",
    }
    return f"{what[amendment.action]} ({amendment.reason})"


def _either(names: Sequence[str]) -> str:
    if len(names) > _NAMES_IN_A_HEADLINE:
        return f"One of {len(names)} classes"
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
