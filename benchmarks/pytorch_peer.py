"""Times the kernels of one list beside eager PyTorch, and prints JSON lines as main.cpp does."""

import argparse
import ctypes
import json
import math
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from command import report
from turns import Call, time_in_turns

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
ENOUGH_SECONDS = 0.2  # A contestant takes no more turns once their times add up to this.
MOST_FLOPS = 2e9  # Without hardware for them, PyTorch takes seconds over larger 16-bit convolutions.


class Context(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("threads", ctypes.c_int))


def in_format(tensor: Any, last: bool) -> Any:
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if last else tensor.contiguous()


def pointer(tensor: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(None if tensor is None else tensor.data_ptr())


class Layer:
    """Reads a problem's canonical text, and makes data for it."""

    def __init__(self, text: str) -> None:
        self.op, *pairs = text.split()
        self.keys = dict(pair.split("=") for pair in pairs)
        self.last = self.keys.get("layout") == "channels_last"
        dtype = TYPES[self.keys.get("dtype", "f32")]
        self.input = torch.randn(self.numbers("input")).to(dtype)
        entries = [entry.split(":") for entry in self.keys.get("padding", "0").split(",")]
        self.padding = [(int(ends[0]), int(ends[-1])) for ends in entries]
        self.padding[:0] = [(0, 0)] * (self.input.dim() - 2 - len(self.padding)) * (self.op == "pad_grad")
        self.flops = 0
        if self.op == "pad_grad":
            self.source = torch.randn(self.pad(self.input).shape).to(dtype)
            return
        self.padding *= (self.input.dim() - 2) // len(self.padding)
        self.source = self.input
        self.weight = torch.randn(self.numbers("weight")).to(dtype)
        channels = self.weight.shape[0] if self.op == "conv" else self.weight.shape[1]
        self.bias = torch.randn(channels).to(dtype) if "bias" in self.keys else None
        strided = (
            self.convolve(self.input.to("meta"), self.weight.to("meta"), None)
            if self.op == "conv"
            else self.input
        )
        self.flops = 2 * self.weight.numel() * strided.numel() // strided.shape[1]

    def numbers(self, key: str, default: str = "1") -> list[int]:
        return [int(number) for number in self.keys.get(key, default).replace("x", ",").split(",")]

    def pad(self, tensor: Any) -> Any:
        mode = self.keys.get("mode") or self.keys.get("padding_mode", "constant")
        return functional.pad(tensor, [end for ends in reversed(self.padding) for end in ends], mode)

    def convolve(self, tensor: Any, weight: Any, bias: Any) -> Any:
        padding = [begin for begin, _ in self.padding]
        if "padding_mode" in self.keys or any(begin != end for begin, end in self.padding):
            tensor, padding = self.pad(tensor), [0]
        stride, dilation, extra = (
            self.numbers("stride"),
            self.numbers("dilation"),
            self.numbers("output_padding", "0"),
        )
        return torch.convolution(
            tensor,
            weight,
            bias,
            stride,
            padding,
            dilation,
            self.op != "conv",
            extra,
            self.numbers("groups")[0],
        )

    def pytorch(self, last: bool) -> Call:
        source = in_format(self.source, last)
        if self.op != "pad_grad":
            weight = in_format(self.weight, last)
            return lambda: self.convolve(source, weight, self.bias)
        leaf = in_format(self.input, last).detach().requires_grad_()
        padded = self.pad(leaf)
        # The gradient of a constant pad may be a view, which a kernel that follows would have to copy.
        return lambda: in_format(torch.autograd.grad(padded, leaf, source, retain_graph=True)[0], last)

    def expected(self) -> Any:
        if self.op != "pad_grad":
            return self.convolve(
                self.input.float(), self.weight.float(), None if self.bias is None else self.bias.float()
            )
        leaf = self.input.float().detach().requires_grad_()
        return torch.autograd.grad(self.pad(leaf), leaf, self.source.float())[0]

    def tilewright(self, library: ctypes.CDLL, name: str, context: Context) -> Call:
        """Returns a call of our kernel. Raises unless its result agrees with PyTorch's in f32."""
        expected = self.expected()
        result = in_format(torch.full(expected.shape, math.nan, dtype=self.input.dtype), self.last)
        tensors = [in_format(self.source, self.last), result]
        if self.op != "pad_grad":
            size = getattr(library, f"{name}_packed_size")
            size.restype = ctypes.c_size_t
            tensors.insert(1, torch.empty(size(), dtype=torch.uint8))
            getattr(library, f"{name}_pack")(
                pointer(self.weight), pointer(self.bias), pointer(tensors[1]), None
            )
        function = getattr(library, name)
        arguments = (*map(pointer, tensors), ctypes.byref(context))
        function(*arguments)
        slack = 4e-4 * float(expected.square().mean().sqrt())
        torch.testing.assert_close(result.float(), expected, atol=slack, rtol=torch.finfo(result.dtype).eps)
        return lambda: (function(*arguments), tensors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list")
    parser.add_argument("--tool", required=True)
    parser.add_argument("--threads", required=True)
    parser.add_argument("--rounds", type=int, required=True)
    arguments = parser.parse_args()

    planned = json.loads(
        subprocess.check_output([arguments.tool, "plan", "--list", arguments.list, "--json"])
    )
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call(
            [arguments.tool, "build", "--list", arguments.list, "-n", "timed", "-o", folder, "--shared", "-q"]
        )
        library = ctypes.CDLL(str(Path(folder, "libtimed.so")))
    for entry in planned["problems"]:
        layer = Layer(entry["problem"])
        if layer.flops > MOST_FLOPS:
            continue
        context = Context(ctypes.sizeof(Context))
        calls = [layer.tilewright(library, f"timed_{entry['name']}", context)]
        calls += map(layer.pytorch, [layer.last] if layer.op == "pad_grad" else [False, True])
        for threads in map(int, arguments.threads.split(",")):
            torch.set_num_threads(threads)
            context.threads = threads
            ours, *theirs = time_in_turns(calls, arguments.rounds, ENOUGH_SECONDS)
            report(entry["name"], threads, min(theirs), {"cpu": {"seconds": ours}}, peer=torch.__version__)


if __name__ == "__main__":
    main()
