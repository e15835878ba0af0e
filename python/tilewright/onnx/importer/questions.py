"""The questions that a model asks about its run-time sizes, such as whether an axis can be squeezed.

A network has one form, so each gets one answer. If the model cannot run with the usual answers, the importer
goes back and tries others.
"""

from collections.abc import Mapping, Sequence

from .points import Point
from .sizes import Size


class Questions:
    def __init__(self, typical: Mapping[str, int] | None = None, reversed_ones: Sequence[int] = ()) -> None:
        """`reversed_ones` lists the questions that get the unusual answer, by the order of their asking."""
        self._typical, self._reversed = Point(typical or {}), list(reversed_ones)
        self.answers: dict[Size, bool] = {}

    def answer(self, size: Size, usually: bool | None) -> bool:
        """Says whether the size is positive."""
        if size not in self.answers:
            usual = self._typical.is_positive(size) if usually is None else usually
            self.answers[size] = usual != (len(self.answers) in self._reversed)
        return self.answers[size]

    def next_to_reverse(self, asked: int) -> list[int]:
        """Returns the `reversed_ones` to try after a fault that came once so many were asked, if any."""
        latest = max(set(range(asked)).difference(self._reversed), default=None)
        return [] if latest is None else [*(one for one in self._reversed if one < latest), latest]
