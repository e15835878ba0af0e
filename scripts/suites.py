"""What the benchmark runs, and what it gets back."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    workload: str
    keys: str  # Added to each line of the workload.
    schedules: tuple[str, ...] = ("cpu",)
    as_gradient: bool = False

    @property
    def is_pad(self) -> bool:
        return self.workload.startswith("pad")


LAST = "layout=channels_last"
CHIP = ("cpu", "strict", "ascend")
TABLE = (*CHIP, "table")

SUITES = [
    Suite("conv2d", "conv2d.txt", "conv2d.txt", LAST, TABLE),
    Suite("conv3d", "conv3d.txt", "conv3d.txt", LAST, CHIP),
    Suite("table", "conv2d_table.txt", "conv2d_table.txt", LAST, TABLE),
    Suite("grad2d", "conv2d.txt as conv_grad_input", "conv2d.txt", LAST, CHIP, as_gradient=True),
    Suite("grad3d", "conv3d.txt as conv_grad_input", "conv3d.txt", LAST, CHIP, as_gradient=True),
    Suite("transpose", "conv_transpose.txt", "conv_transpose.txt", LAST, CHIP),
    *(
        Suite(
            f"pad_{dtype}_{layout}",
            f"pad_grad.txt, {dtype}, channels_{layout}",
            "pad_grad.txt",
            f"dtype={dtype} layout=channels_{layout}",
            ("cpu", "ascend") if dtype == "f32" else ("cpu",),
        )
        for layout in ("first", "last")
        for dtype in ("f32", "f16", "bf16")
    ),
]


@dataclass(frozen=True)
class Measurement:
    """One layer at one thread count: a line that benchmarks/main.cpp printed."""

    record: dict[str, Any]

    @property
    def threads(self) -> int:
        return int(self.record["threads"])

    def has(self, schedule: str) -> bool:
        return schedule in self.record["schedules"]

    def figure(self, key: str, schedule: str = "cpu") -> float:
        return float(self.record["schedules"][schedule][key])

    def speed(self, schedule: str = "cpu") -> float:
        """As a multiple of the peer's."""
        return float(self.record["peer_seconds"]) / self.figure("seconds", schedule)

    def strict_speed(self) -> float:
        """A pad has no other kind of arithmetic."""
        return self.speed("strict" if self.has("strict") else "cpu")

    def summary(self) -> str:
        speeds = "  ".join(f"{name} {self.speed(name):.2f}x" for name in self.record["schedules"])
        milliseconds = 1e3 * self.figure("seconds")
        return f"{self.record['name']:<20} threads={self.threads:<3} {milliseconds:9.3f} ms  {speeds}"
