"""Quantises a model with ONNX Runtime's quantiser, and says how much accuracy we may lose on it."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
from onnxruntime import quantization

# One rounding that falls the other way changes all that follows it, so two right results differ by about as
# much as each does from f32. It is their distances from f32 that can be compared.
MOST_ERROR_RATIO = 1.2


class Samples(quantization.CalibrationDataReader):
    def __init__(self, name: str, samples: Iterable[Any]) -> None:
        self.feeds = ({name: sample} for sample in samples)

    def get_next(self) -> Any:
        return next(self.feeds, None)


def end_weights_names(graph: onnx.GraphProto) -> None:
    """The quantiser numbers its copies of a shared bias, so one of val_11 may clash with val_119."""
    names = {weight.name: f"{weight.name}." for weight in graph.initializer}
    for weight in graph.initializer:
        weight.name = names[weight.name]
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]


def quantise(exact: Path, quantised: Path, samples: Iterable[Any]) -> None:
    """ONNX Runtime is fastest on x86 with u8 tensors, and i8 weights with a scale for each channel."""
    model = onnx.load(exact)
    end_weights_names(model.graph)
    with tempfile.TemporaryDirectory() as folder:
        # Its quantiser loses weights that are in a file of their own.
        onnx.save(model, simplified := Path(folder, "model.onnx"))
        quantization.quant_pre_process(simplified, simplified, skip_symbolic_shape=True)
        options = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8}
        quantization.quantize_static(
            simplified, quantised, Samples(model.graph.input[0].name, samples), **options
        )
