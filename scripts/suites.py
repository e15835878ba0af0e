"""Describes the suites that the benchmark runs, and the measurements that it gets back."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any


class Kind(Enum):
    """Says what a suite's kernels are compared with, which decides where the page shows them."""

    NETWORKS = auto()
    NETWORKS_IN_BF16 = auto()
    DEPLOYED = auto()
    WEB = auto()
    INT8 = auto()
    BANDS = auto()
    SIMULATED = auto()
    ONEDNN = auto()
    ONEDNN_IN_BF16 = auto()
    ONEDNN_WITH_REORDERS = auto()
    COPY = auto()
    OWN = auto()
    PYTORCH = auto()
    SEARCHES = auto()
    TUNED = auto()
    WHOLE_MODELS = auto()
    OVERHEAD = auto()


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    kind: Kind
    workloads: tuple[str, ...]  # These are files of layers, or the names of whole models.
    keys: str = ""  # These are added to each layer's line. For whole models, they are the script's flags.
    variants: tuple[str, ...] = ("cpu",)
    op: str = "conv"  # The workloads' convolutions are run as this op.
    every: int = 1  # The suite takes one layer in this many.
    script: str = ""  # This file of benchmarks/ times its whole models. A suite of layers has none.


LAST = "layout=channels_last"
NARROW = ("f16", "bf16")
MODELS = ("conv2d.txt", "conv3d.txt", "conv_transpose.txt")
AUTOSCHEDULERS = ("adams2019", "mullapudi2016")
PADS = ("pad_grad.txt",)
GROUPS = {
    "volumes": ("dynunet", "segresnet", "basicunet", "wan_decoder"),
    "dense": ("resnet18", "resnet50", "image_decoder", "vocoder"),
    "light": ("mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0", "convnext_tiny"),
}
NETWORKS = sum(GROUPS.values(), ())
DEPLOYED = (
    *("piper", "kokoro", "silero_vad", "whisper_encoder", "wav2vec2", "minilm", "magika"),
    *("ocr_detector", "ocr_reader", "dinov2", "detr", "raft", "image_decoder"),
    *("yolo11_any_size", "yolo10_top_k", "yolo8_with_nms", "ssdlite"),
)
ENCODERS = ("encoder_128", "encoder_256_narrow", "encoder_512", "encoder_1024_narrow", "encoder_2048")
TRAINING = (
    *("dynunet_training", "segresnet_training", "basicunet_training"),
    *("unet_training", "unet_training_zero_background"),
)
INFERENCE = ("trained_resnet18", *NETWORKS)


def convolutions(name: str, workload: str, op: str = "conv") -> Suite:
    title = workload + f" as {op}" * (op != "conv")
    return Suite(name, title, Kind.ONEDNN, (workload,), LAST, ("cpu", "strict", "rejected"), op)


CONVOLUTIONS = [
    convolutions("conv2d", "conv2d.txt"),
    convolutions("conv3d", "conv3d.txt"),
    convolutions("transpose", "conv_transpose.txt"),
    convolutions("grad2d", "conv2d.txt", "conv_grad_input"),
    convolutions("grad3d", "conv3d.txt", "conv_grad_input"),
    convolutions("weight2d", "conv2d.txt", "conv_grad_weight"),
    convolutions("weight3d", "conv3d.txt", "conv_grad_weight"),
]
FORWARD = CONVOLUTIONS[:3]

SUITES = [
    Suite("networks", "networks", Kind.NETWORKS, NETWORKS, script="networks.py"),
    Suite(
        "networks_bf16",
        "networks in bf16",
        Kind.NETWORKS_IN_BF16,
        NETWORKS,
        "--dtype=bf16",
        script="networks.py",
    ),
    Suite("deployed", "deployed models", Kind.DEPLOYED, DEPLOYED, script="deployed.py"),
    Suite("encoders", "encoders", Kind.DEPLOYED, ENCODERS, script="deployed.py"),
    Suite("web", "networks in Chromium", Kind.WEB, NETWORKS, script="web.py"),
    Suite("int8", "networks in int8", Kind.INT8, (*NETWORKS, "minilm"), script="quantised.py"),
    Suite("bands", "bands", Kind.BANDS, ("upscaler", "unet", "labels"), script="bands.py"),
    Suite("streams", "streams", Kind.BANDS, ("wavenet", "piper_decoder"), script="bands.py"),
    Suite("more_cores", "simulated", Kind.SIMULATED, NETWORKS, "--simulate=8,16,64", script="networks.py"),
    *CONVOLUTIONS,
    *(
        replace(
            suite,
            name=f"bf16_{suite.name}",
            kind=Kind.ONEDNN_IN_BF16,
            keys=f"{LAST} dtype=bf16",
            variants=("cpu",),
        )
        for suite in FORWARD
    ),
    *(
        replace(suite, name=f"first_{suite.name}", kind=Kind.ONEDNN_WITH_REORDERS, keys="", variants=("cpu",))
        for suite in FORWARD
    ),
    *(
        Suite(
            f"pad_{dtype}_{layout}",
            f"pad_grad.txt, {dtype}, channels_{layout}",
            Kind.COPY,
            PADS,
            f"dtype={dtype} layout=channels_{layout}",
        )
        for layout in ("first", "last")
        for dtype in ("f32", *NARROW)
    ),
    Suite(
        "table",
        "conv2d_table.txt",
        Kind.OWN,
        ("conv2d_table.txt",),
        LAST,
        ("cpu", "strict", "ascend", "table"),
        every=4,
    ),
    Suite(
        "variants",
        "layers",
        Kind.OWN,
        MODELS,
        LAST,
        ("cpu", "strict", "f16", "open_extents", "open_all", "ascend", "plain"),
        every=3,
    ),
    Suite("torch_conv", "convolutions", Kind.PYTORCH, MODELS, LAST),
    Suite("torch_pad", "pad gradients", Kind.PYTORCH, PADS),
    Suite("searches", "searches", Kind.SEARCHES, MODELS, LAST, ("cpu", "tuned", *AUTOSCHEDULERS), every=5),
    Suite("planner", "held_out.txt", Kind.TUNED, ("held_out.txt",), "", ("cpu", "tuned")),
    Suite("training", "training", Kind.WHOLE_MODELS, TRAINING, script="models.py"),
    Suite("inference", "inference", Kind.WHOLE_MODELS, INFERENCE, "", ("cpu", "frozen"), script="models.py"),
    Suite("overhead", "overhead", Kind.OVERHEAD, ("tiny_layer",), script="overhead.py"),
]


@dataclass(frozen=True)
class Measurement:
    """Holds a line that a program of benchmarks/ printed, for one layer at one thread count."""

    record: dict[str, Any]

    @property
    def threads(self) -> int:
        return int(self.record["threads"])

    def has(self, schedule: str) -> bool:
        return schedule in self.record["schedules"]

    def figure(self, key: str, schedule: str = "cpu") -> float:
        return float(self.record["schedules"][schedule][key])

    def speed(self, schedule: str = "cpu") -> float:
        """Returns the schedule's speed as a multiple of the peer's."""
        return float(self.record["peer_seconds"]) / self.figure("seconds", schedule)

    @property
    def peer_fell_back(self) -> bool:
        """Tells whether oneDNN used its reference code or a general matrix product, for lack of a kernel."""
        return not {"ref", "gemm"}.isdisjoint(self.record["peer"].split(":"))

    def summary(self) -> str:
        speeds = "  ".join(f"{name} {self.speed(name):.2f}x" for name in self.record["schedules"])
        milliseconds = 1e3 * self.figure("seconds")
        return f"{self.record['name']:<20} threads={self.threads:<3} {milliseconds:9.3f} ms  {speeds}"
