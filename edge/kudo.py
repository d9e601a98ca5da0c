"""The Kudo pit patterns of the paper's phantoms."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pattern:
    label: str
    name: str
    kudo_type: str
    neoplastic: bool

    @property
    def full_name(self) -> str:
        return f"{self.name.capitalize()} (Kudo {self.kudo_type})"


PATTERNS = (
    Pattern("A", "asteroid", "II", neoplastic=False),
    Pattern("G", "gyrus", "IV", neoplastic=True),
    Pattern("O", "oval", "III", neoplastic=True),
    Pattern("R", "round", "I", neoplastic=False),
)
_BY_SPELLING = {key.casefold(): each for each in PATTERNS for key in (each.label, each.name)}
_BY_SPELLING["tubular"] = _BY_SPELLING["oval"]


def kudo_patterns(classes: list[str]) -> dict[str, Pattern]:
    """Each class's pattern, or nothing unless all are Kudo's: "A" beside "B" is just a letter."""
    if all(name.casefold() in _BY_SPELLING for name in classes):
        return {name: _BY_SPELLING[name.casefold()] for name in classes}
    return {}
