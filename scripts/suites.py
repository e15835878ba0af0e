"""What the benchmark runs, and what it gets back."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any


class Kind(Enum):
    """What a suite's kernels are timed beside, and so where the page shows them."""

    ONEDNN = auto()
    ONEDNN_WITH_REORDERS = auto()
    COPY = auto()
    STATIC = auto()
    PYTORCH = auto()
    SEARCHES = auto()
    WHOLE_MODELS = auto()


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    kind: Kind
    workloads: tuple[str, ...]  # Files; or the cases of benchmarks/models.py.
    keys: str  # Added to each line of the workloads; or the flags of benchmarks/models.py.
    variants: tuple[str, ...] = ("cpu",)
    op: str = "conv"  # What the workloads' convolutions run as.
    every: int = 1  # Takes one layer in so many.


LAST = "layout=channels_last"
CHIP = ("cpu", "strict", "ascend")
NARROW = ("f16", "bf16")
MODELS = ("conv2d.txt", "conv3d.txt", "conv_transpose.txt")
PADS = ("pad_grad.txt",)


def convolutions(name: str, workload: str, variants: tuple[str, ...], op: str = "conv") -> Suite:
    title = workload + f" as {op}" * (op != "conv")
    return Suite(
        name, title, Kind.ONEDNN, (workload,), LAST, variants + ("rejected",) * (name in HEADLINES), op
    )


# The page leads with these suites, which also time Winograd with every tile rejected.
HEADLINES = ("conv2d", "conv3d", "grad3d", "weight3d", "transpose")

CONVOLUTIONS = [
    convolutions("conv2d", "conv2d.txt", (*CHIP, "table", *NARROW, "strict_bf16")),
    convolutions("conv3d", "conv3d.txt", (*CHIP, *NARROW, "strict_bf16")),
    convolutions("table", "conv2d_table.txt", (*CHIP, "table")),
    convolutions("grad2d", "conv2d.txt", CHIP, "conv_grad_input"),
    convolutions("grad3d", "conv3d.txt", CHIP, "conv_grad_input"),
    convolutions("weight2d", "conv2d.txt", ("cpu", "strict"), "conv_grad_weight"),
    convolutions("weight3d", "conv3d.txt", ("cpu", "strict"), "conv_grad_weight"),
    convolutions("transpose", "conv_transpose.txt", (*CHIP, *NARROW, "strict_bf16")),
]

SUITES = [
    *CONVOLUTIONS,
    *(
        replace(suite, name=f"first_{suite.name}", kind=Kind.ONEDNN_WITH_REORDERS, keys="", variants=("cpu",))
        for suite in CONVOLUTIONS
        if suite.name not in ("grad2d", "weight2d", "weight3d")
    ),
    *(
        Suite(
            f"pad_{dtype}_{layout}",
            f"pad_grad.txt, {dtype}, channels_{layout}",
            Kind.COPY,
            PADS,
            f"dtype={dtype} layout=channels_{layout}",
            ("cpu", "ascend") if dtype == "f32" else ("cpu",),
        )
        for layout in ("first", "last")
        for dtype in ("f32", *NARROW)
    ),
    *(
        Suite(f"torch_{name}_{dtype}", f"{title}, {dtype}", Kind.PYTORCH, workloads, f"dtype={dtype} {keys}")
        for name, title, workloads, keys in (
            ("conv", "convolutions", MODELS, LAST),
            ("pad", "pad gradients", PADS, ""),
        )
        for dtype in ("f32", *NARROW)
    ),
    *(
        Suite(
            f"open_{name}",
            workload,
            Kind.STATIC,
            (workload,),
            LAST,
            ("cpu", "strict", "open_extents", "open_all"),
        )
        for name, workload in zip(("conv2d", "conv3d", "transpose", "pad"), (*MODELS, *PADS), strict=True)
    ),
    Suite("searches", "searches", Kind.SEARCHES, MODELS, LAST, every=5),
    Suite(
        "models",
        "f32",
        Kind.WHOLE_MODELS,
        ("resnet18_inference", "unet_inference", "unet_training", "unet_training_zero_background"),
        "",
    ),
    Suite(
        "models_monai",
        "f32",
        Kind.WHOLE_MODELS,
        ("dynunet_training", "segresnet_training", "basicunet_training"),
        "",
    ),
    Suite(
        "models_bf16",
        "bf16 on AVX2",
        Kind.WHOLE_MODELS,
        ("resnet18_inference", "small_unet_inference"),
        "--dtype=bf16 --only-avx2",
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
        return self.speed(self.strict)

    @property
    def strict(self) -> str:
        """A pad has no other kind of arithmetic."""
        return "strict" if self.has("strict") else "cpu"

    def summary(self) -> str:
        speeds = "  ".join(f"{name} {self.speed(name):.2f}x" for name in self.record["schedules"])
        milliseconds = 1e3 * self.figure("seconds")
        return f"{self.record['name']:<20} threads={self.threads:<3} {milliseconds:9.3f} ms  {speeds}"
