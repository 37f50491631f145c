"""Figures beside their targets."""

import operator
import sys

_COMPARISONS = {"<": operator.lt, ">=": operator.ge}


class Report:
    def __init__(self) -> None:
        self._missed = False

    def note(self, name: str, value: float, unit: str = "") -> None:
        print(f"{name:58}{value:10.1f} {unit}", flush=True)

    def check(self, name: str, value: float, unit: str, comparison: str, target: float) -> None:
        met = _COMPARISONS[comparison](value, target)
        self._missed |= not met
        self.note(name, value, f"{unit:6} target {comparison} {target:g}: {'met' if met else 'MISSED'}")

    def finish(self) -> None:
        sys.exit(self._missed)
