"""A row of the table: one figure of vercd's, what it is compared with, and the target."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any, Literal

from .home import Trial
from .reading import Reading

Unit = Literal["s", "files/s", "B/s", "B", "count"]
Rule = Literal["at most", "under", "at least", "over"]


@dataclass(frozen=True)
class Target:
    """A bound on the ratio of vercd's figure to the other one."""

    rule: Rule
    bound: float

    @property
    def is_ceiling(self) -> bool:
        return self.rule in ("at most", "under")

    def is_met(self, ratio: float) -> bool:
        if ratio == self.bound:
            return self.rule in ("at most", "at least")
        return (ratio < self.bound) == self.is_ceiling


@dataclass
class Row:
    work: str
    unit: Unit
    repeats: list[float]
    against: str
    other: float | None  # None for a peer that was left out
    target: Target | None
    is_speedup: bool = False  # the ratio is the other's time over vercd's
    notes: list[str] = field(default_factory=list)
    requests: int | None = None
    log_requests: int | None = None
    memory: int | None = None

    @property
    def value(self) -> float:
        return median(self.repeats)

    @property
    def ratio(self) -> float | None:
        if self.other is None:
            return None
        return self.other / self.value if self.is_speedup else self.value / self.other

    def with_costs(self, trials: Sequence[Trial[object]]) -> "Row":
        """Adds the median requests and the peak memory, and says if time ran out."""
        if traffic := [trial.traffic for trial in trials if trial.traffic]:
            self.requests = round(median(each.requests for each in traffic))
            self.log_requests = round(median(each.log_requests for each in traffic))
        self.memory = max(trial.memory for trial in trials)
        if any(isinstance(trial.result, Reading) and trial.result.is_sample for trial in trials):
            self.notes.append("vercd ran out of time, so its figure is from a sample")
        return self

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Row":
        target = fields.pop("target")
        return Row(**fields, target=target and Target(**target))


def format_number(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def format_figure(value: float, unit: Unit) -> str:
    if unit == "s":
        return f"{format_number(value)} s" if value >= 1 else f"{format_number(value * 1000)} ms"
    if unit in ("B", "B/s"):
        power = max((power for power in range(4) if value >= 1024**power), default=0)
        return f"{format_number(value / 1024**power)} {('', 'Ki', 'Mi', 'Gi')[power]}{unit}"
    return format_number(value) + ("" if unit == "count" else f" {unit}")
