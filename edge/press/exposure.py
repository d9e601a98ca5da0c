"""When to take the frame, and whether the force was right for it."""

from edge.config import PressConfig
from edge.press.readings import Trace

_PATIENCE_S = 2.0
EXPOSURE_S = 0.06
"""From the start of an exposure to the last row of a rolling shutter."""


def has_settled(trace: Trace, stopped_s: float, press: PressConfig) -> bool:
    """A hand goes on turning after the signal, so the force must be steady, or long overdue."""
    since_s = trace.readings[-1].time_s - press.settle_s
    if since_s < stopped_s:
        return False
    return trace.spread_n(since_s) <= press.tolerance_n / 2 or since_s > stopped_s + _PATIENCE_S


def force_objection(trace: Trace, exposed_s: float, press: PressConfig) -> str | None:
    """Why the press must be taken again, if it must."""
    force_n = trace.force_at(exposed_s)
    if abs(force_n - press.target_n) > press.tolerance_n:
        return (
            f"The force was {force_n:.2f} N at the exposure, and must be within "
            f"{press.tolerance_n:.2f} N of {press.target_n:g} N."
        )
    if trace.spread_n(exposed_s, exposed_s + EXPOSURE_S) > press.tolerance_n:
        return "The force was changing during the exposure. Hold the stage still."
    return None
