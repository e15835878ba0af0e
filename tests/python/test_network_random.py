"""Seeded random graphs against ONNX Runtime. Only a few run unless TILEWRIGHT_TEST_ALL is set."""

import os
import random

import numpy as np
import pytest

from onnx_models import assert_agrees, loaded, model_of, node


class RandomGraph:
    """Each node reads any earlier tensor, so values have several readers. Outputs come from anywhere."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.constants = [], {}
        self.axes = self.dice.randint(1, 3)
        shape = (self.dice.randint(1, 2), self.dice.choice((2, 4, 6, 16)), *self.several(2, 7))
        self.inputs = {name: self.numbers.standard_normal(shape, np.float32) for name in "xz"}
        self.shapes = dict.fromkeys(self.inputs, shape)
        makers = [self.convolution, self.binary] * 3 + [self.activation, self.norm] * 2
        makers += [
            self.pool,
            self.resize,
            self.concat,
            self.slice,
            self.shuffle,
            self.pad,
            self.linear,
            self.gate,
        ]
        for _ in range(self.dice.randint(6, 12)):
            names = list(self.shapes)
            self.dice.choice(makers)(self.dice.choice(names[-1:] * 2 * len(names) + names))
        names = list(self.shapes)[2:]
        outputs = dict.fromkeys([names[-1], *self.dice.sample(names, 2)])
        self.model = model_of(self.nodes, self.inputs, self.constants, outputs, opset=21)

    def several(self, least, most):
        return [self.dice.randint(least, most) for _ in range(self.axes)]

    def constant(self, value):
        self.constants[name := f"c{len(self.constants)}"] = value
        return name

    def weight(self, *shape, scale=1.0):
        """Weights of one shape are often shared."""
        shared = [
            name for name, one in self.constants.items() if one.shape == shape and one.dtype == np.float32
        ]
        if shared and self.dice.random() < 0.5:
            return self.dice.choice(shared)
        return self.constant(np.asarray(self.numbers.standard_normal(shape) * scale, np.float32))

    def integers(self, *values):
        return self.constant(np.int64(values))

    def add(self, op, inputs, shape=None, **attributes):
        """Only a tensor that is given a shape can be read by later nodes."""
        self.nodes.append(node(op, inputs, [name := f"t{len(self.nodes)}"], **attributes))
        if shape is not None:
            self.shapes[name] = tuple(shape)
        return name

    def convolution(self, x):
        batch, channels, *extents = self.shapes[x]
        groups = self.dice.choice([one for one in (1, 1, 2, channels) if channels % one == 0])
        outputs = self.dice.choice((channels, channels, 2 * groups))
        taps, stride = self.dice.choice((1, 3)), self.dice.choice((1, 1, 2))
        window, bias = [taps] * self.axes, [self.weight(outputs)] * self.dice.randint(0, 1)
        keys = {"group": groups, "strides": [stride] * self.axes, "pads": [taps // 2] * 2 * self.axes}
        scale = (channels // groups * taps**self.axes) ** -0.5
        if self.dice.random() < 0.25 and max(extents) < 9:
            inputs = [x, self.weight(channels, outputs // groups, *window, scale=scale), *bias]
            self.add(
                "ConvTranspose",
                inputs,
                (batch, outputs, *((one - 1) * stride + 1 for one in extents)),
                **keys,
            )
        else:
            inputs = [x, self.weight(outputs, channels // groups, *window, scale=scale), *bias]
            self.add("Conv", inputs, (batch, outputs, *((one - 1) // stride + 1 for one in extents)), **keys)

    def binary(self, x):
        shape = self.shapes[x]
        odd = [self.dice.choice((1, one)) for one in shape[self.dice.randint(0, len(shape)) :]]
        twin = self.dice.choice([name for name, one in self.shapes.items() if one == shape])
        other = self.dice.choice((twin, twin, self.weight(*odd), self.weight(shape[1], *[1] * self.axes)))
        self.add(
            self.dice.choice(("Add", "Add", "Mul", "Sub", "Max")), self.dice.sample([x, other], 2), shape
        )

    def activation(self, x):
        shape = self.shapes[x]
        op = self.dice.choice(
            ("Relu", "LeakyRelu", "Sigmoid", "Tanh", "Elu", "HardSwish", "Gelu", "PRelu", "Mul")
        )
        extra = {
            "PRelu": lambda: self.weight(shape[1], *[1] * self.axes),
            "Mul": lambda: self.add("Sigmoid", [x]),
        }
        self.add(op, [x, extra[op]()] if op in extra else [x], shape)

    def norm(self, x):
        shape = self.shapes[x]
        kind, vectors = self.dice.randint(0, 4), [self.weight(shape[1]) for _ in range(3)]
        if kind == 0:
            variance = self.add("Exp", [self.weight(shape[1])])
            self.add("BatchNormalization", [x, *vectors, variance], shape)
        elif kind == 1:
            self.add("InstanceNormalization", [x, *vectors[:2]], shape, epsilon=0.1)
        elif kind == 2:
            self.add("GroupNormalization", [x, *vectors[:2]], shape, epsilon=0.1, num_groups=2 - shape[1] % 2)
        elif kind == 3:
            self.add("LayerNormalization", [x, self.weight(shape[-1])], shape, epsilon=0.1)
        else:
            self.add(
                self.dice.choice(("Softmax", "LogSoftmax")), [x], shape, axis=self.dice.randrange(len(shape))
            )

    def pool(self, x):
        batch, channels, *extents = self.shapes[x]
        keys = {"kernel_shape": [3] * self.axes, "strides": [2] * self.axes, "pads": [1] * 2 * self.axes}
        shape = (batch, channels, *((one + 1) // 2 for one in extents))
        self.add(self.dice.choice(("MaxPool", "AveragePool")), [x], shape, **keys)

    def resize(self, x):
        shape = (*self.shapes[x][:2], *self.several(2, 9))
        keys = {
            "mode": self.dice.choice(("nearest", "linear")),
            "coordinate_transformation_mode": self.dice.choice(("half_pixel", "asymmetric", "align_corners")),
        }
        self.add("Resize", [x, "", "", self.integers(*shape)], shape, **keys)

    def concat(self, x):
        shape, axis = list(self.shapes[x]), self.dice.choice((1, 1, 0, self.axes + 1))
        rest = {name: (*one[:axis], *one[axis + 1 :]) for name, one in self.shapes.items()}
        parts = [
            x,
            *self.dice.choices([name for name in rest if rest[name] == rest[x]], k=self.dice.randint(1, 2)),
        ]
        shape[axis] = sum(self.shapes[part][axis] for part in parts)
        self.add("Concat", parts, shape, axis=axis)

    def slice(self, x):
        shape, axis = list(self.shapes[x]), self.dice.randrange(self.axes + 2)
        start, step = self.dice.randrange(shape[axis]), self.dice.choice((1, 1, 2, -1))
        shape[axis] = len(range(shape[axis])[start::step])
        self.add("Slice", [x, *map(self.integers, (start, 999 * step, axis, step))], shape)

    def shuffle(self, x):
        batch, channels, *extents = shape = self.shapes[x]
        groups = self.add("Reshape", [x, self.integers(batch, 2 - channels % 2, -1, *extents)])
        swapped = self.add("Transpose", [groups], perm=[0, 2, 1, *range(3, self.axes + 3)])
        self.add("Reshape", [swapped, self.integers(*shape)], shape)

    def pad(self, x):
        batch, channels, *extents = self.shapes[x]
        begins, ends = ([self.dice.randint(0, min(one - 1, 2)) for one in extents] for _ in range(2))
        shape = (batch, channels, *map(sum, zip(begins, extents, ends, strict=True)))
        mode = self.dice.choice(("constant", "reflect", "edge"))
        padded = self.add("Pad", [x, self.integers(0, 0, *begins, 0, 0, *ends)], shape, mode=mode)
        self.dice.choice((self.convolution, self.pool))(padded)

    def linear(self, x):
        """A layer over the channels, between two transposes; or a product of two activations."""
        shape, last = self.shapes[x], self.axes + 1
        if self.dice.random() < 0.3:
            flipped = self.add("Transpose", [x], perm=[*range(last - 1), last, last - 1])
            self.add("MatMul", [x, flipped], (*shape[:-1], shape[-2]))
            return
        rows = self.add("Transpose", [x], perm=[0, *range(2, last + 1), 1])
        product = self.add("MatMul", [rows, self.weight(shape[1], shape[1], scale=shape[1] ** -0.5)])
        along = self.dice.choice(((shape[1],), (shape[-1], 1)))
        result = self.add(
            "Tanh", [self.add(self.dice.choice(("Add", "Mul")), [product, self.weight(*along)])]
        )
        self.add("Transpose", [result], shape, perm=[0, last, *range(1, last)])

    def gate(self, x):
        axes = self.dice.choice((range(2, self.axes + 2), [1], [0, -1]))
        summary = self.add(
            self.dice.choice(("ReduceMean", "ReduceMax", "ReduceL2")), [x, self.integers(*axes)]
        )
        self.add("Mul", [x, self.add("Sigmoid", [summary])], self.shapes[x])


@pytest.mark.parametrize("seed", range(200 if os.environ.get("TILEWRIGHT_TEST_ALL") else 3))
def test_random_graph(seed, tmp_path):
    graph = RandomGraph(seed)
    assert_agrees(loaded(graph.model, tmp_path), graph.model, graph.inputs)
