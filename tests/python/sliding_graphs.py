"""Random graphs for bands and streams, whose axis 2 is the one that is cut.

The attributes are drawn with no thought of what can be cut. ONNX Runtime says whether a layer is valid, and
what shape it gives, so nothing here repeats the product's arithmetic.
"""

import random

import numpy as np

from onnx_models import imported, model_of, node, runtime_results

MOST_ELEMENTS = 5_000_000


class SlidingGraph:
    """With `is_open`, the length is left to run time. `may_not_stream` lists the excuses for a refusal."""

    def __init__(self, seed, is_open):
        self.dice, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.is_open, self.nodes, self.constants, self.excuses = is_open, [], {}, {}
        self.axes = self.dice.choice((1, 1, 2, 2, 3))
        self.length = 12 * self.dice.randint(4, 12) if is_open else self.dice.choice((3, 7, 24, 61, 96))
        others = [self.dice.randint(2, 6) for _ in range(self.axes - 1)]
        self.shape = [self.dice.choice((1, 1, 2)), self.dice.choice((1, 3, 4, 8)), "length", *others]
        # Only large rows are copied by several threads, or get the kernels that real models do.
        if seed % 4 == 1:
            self.shape = [(96, 3, 1)[self.axes - 1], 32, "length", *((), (40,), (9, 12))[self.axes - 1]]
        self.inputs = {"x": self.shape, "z": self.shape, "voice": [*self.shape[:2], *[1] * self.axes]}
        # Each has its shapes at two lengths, so that two tensors are joined only if they always fit.
        self.lengths = [self.length, self.length + 72 * is_open]
        self.shapes = {name: [self.sized(self.shape, one) for one in self.lengths] for name in "xz"}

        self.grow(self.convolution, "x")
        makers = [self.convolution, self.transposed, self.skip, self.skip, self.pool, self.pad, self.slice]
        makers += [self.resize, self.shuffle, self.concat, self.recurrent, self.by_rows, self.conditioned]
        for _ in range(self.dice.randint(2, 5)):
            names = list(self.shapes)
            maker = self.whole if self.dice.random() < 0.08 else self.dice.choice(makers)
            self.grow(maker, self.dice.choice(names[-1:] * 4 * len(names) + names))
        outputs = list(dict.fromkeys([list(self.shapes)[-1], self.dice.choice(list(self.shapes)[2:])]))
        if self.dice.random() < 0.3:
            outputs[0] = self.add(
                "Transpose", [outputs[0]], perm=self.dice.sample(range(self.axes + 2), self.axes + 2)
            )
        self.model = self.model_with(outputs)
        self.inputs = {one.name: self.inputs[one.name] for one in self.model.graph.input}
        self.may_not_stream = [
            why for one in self.model.graph.node if (why := self.excuses.get(one.output[0]))
        ]

    def sized(self, shape, length):
        return tuple(length if one == "length" else one for one in shape)

    def drawn_inputs(self, length, names=None):
        return {
            name: self.numbers.standard_normal(self.sized(self.inputs[name], length), np.float32)
            for name in names or self.inputs
        }

    def model_with(self, outputs):
        """It has only the nodes and the inputs that the outputs need."""
        needed, nodes = set(outputs), []
        for one in reversed(self.nodes):
            if not needed.isdisjoint(one.output):
                needed.update(one.input)
                nodes.insert(0, one)
        length = "length" if self.is_open else self.length
        inputs = {name: self.sized(shape, length) for name, shape in self.inputs.items() if name in needed}
        constants = {name: one for name, one in self.constants.items() if name in needed}
        return model_of(nodes, inputs, constants, outputs, opset=21)

    def grow(self, maker, x):
        """Tries the maker until it gives a layer that ONNX Runtime and the importer both take."""
        for _ in range(20):
            count, self.excuse = len(self.nodes), None
            try:
                name = maker(x, *self.shapes[x][0])
                model = self.model_with([name])
                names = [one.name for one in model.graph.input]
                results = [runtime_results(model, self.drawn_inputs(one, names))[0] for one in self.lengths]
                imported(model, self.typical_shapes(names))
            except Exception:
                results = []
            if results and all(0 < one.size < MOST_ELEMENTS and np.isfinite(one).all() for one in results):
                self.shapes[name] = [one.shape for one in results]
                self.excuses[name] = self.excuse
                return
            del self.nodes[count:]

    def typical_shapes(self, names):
        """Another input with a length shares the first one's."""
        length = f"?{self.length}" if self.is_open else self.length
        return {next(iter(names)): "x".join(map(str, self.sized(self.shape, length)))}

    def add(self, op, inputs, **attributes):
        self.nodes.append(node(op, inputs, [name := f"t{len(self.nodes)}"], **attributes))
        return name

    def constant(self, value):
        self.constants[name := f"c{len(self.constants)}"] = value
        return name

    def weight(self, *shape):
        return self.constant(np.float32(self.numbers.standard_normal(shape) / np.prod(shape[1:]) ** 0.5))

    def integers(self, *values):
        return self.constant(np.int64(values))

    def each(self, along, across):
        """One value for the axis that is cut, and one for each of the others."""
        return [self.dice.choice(along), *(self.dice.choice(across) for _ in range(self.axes - 1))]

    def window(self):
        keys = {
            "kernel_shape": self.each((1, 2, 3, 3, 4, 7), (1, 3)),
            "strides": self.each((1, 1, 1, 2, 3), (1, 1, 2)),
        }
        keys["dilations"] = self.each((1, 1, 1, 2, 5), (1,))
        if self.dice.random() < 0.1:
            self.excuse = "padding that follows from the length"
            return keys | {"auto_pad": self.dice.choice(("SAME_UPPER", "SAME_LOWER"))}
        return keys | {"pads": [*self.each((0, 1, 1, 2, 6), (0, 1)), *self.each((0, 0, 1, 2, 5), (0, 1))]}

    def activated(self, x):
        op = self.dice.choice(("Identity", "Relu", "Tanh", "LeakyRelu"))
        return self.add(op, [x])

    def convolution(self, x, _, channels, *extents):
        keys, groups = self.window(), self.dice.choice((1, 1, 1, channels))
        outputs = groups * self.dice.choice((1, 2, 8, channels, channels) if groups == 1 else (1, 2))
        weight = self.weight(outputs, channels // groups, *keys["kernel_shape"])
        return self.activated(self.add("Conv", [x, weight, self.weight(outputs)], group=groups, **keys))

    def transposed(self, x, _, channels, *extents):
        keys = self.window()
        keys["output_padding"] = [self.dice.randrange(one) for one in keys["strides"]]
        weight = self.weight(channels, outputs := self.dice.choice((1, 4)), *keys["kernel_shape"])
        return self.activated(self.add("ConvTranspose", [x, weight, self.weight(outputs)], **keys))

    def pool(self, x, *_):
        keys = self.window() | {"ceil_mode": self.dice.randint(0, 1)}
        if self.dice.random() < 0.5:
            return self.add("Tanh", [self.add("MaxPool", [x], **keys)])
        return self.add("AveragePool", [x], count_include_pad=self.dice.randint(0, 1), **keys)

    def skip(self, x, _, channels, *extents):
        """The other path is late, by a window or by a trip to a lower rate."""
        ones, zeros = [1] * (self.axes - 1), [0] * (self.axes - 1)
        if self.dice.random() < 0.5:
            taps, dilation = self.dice.choice((2, 3, 5)), self.dice.choice((1, 3, 9))
            before = self.dice.randint(0, reach := (taps - 1) * dilation)
            keys = {"dilations": [dilation, *ones], "pads": [before, *zeros, reach - before, *zeros]}
            other = self.add("Conv", [x, self.weight(channels, channels, taps, *ones)], **keys)
        else:
            window = [self.dice.choice((2, 3)), *ones]
            low = self.add("MaxPool", [x], kernel_shape=window, strides=window)
            other = self.add("ConvTranspose", [low, self.weight(channels, channels, *window)], strides=window)
        twin = self.dice.choice([name for name, one in self.shapes.items() if one == self.shapes[x]])
        return self.add(self.dice.choice(("Add", "Mul", "Max")), self.dice.sample([twin, other], 2))

    def pad(self, x, *_):
        mode = self.dice.choice(("constant", "constant", "reflect", "edge", "wrap"))
        self.excuse = "circular padding" if mode == "wrap" else None
        begins, ends = (self.each((-2, 0, 1, 2, 9), (0, 1)) for _ in range(2))
        value = self.constant(np.float32(self.dice.choice((0, 1.5))))
        padded = self.add("Pad", [x, self.integers(0, 0, *begins, 0, 0, *ends), value], mode=mode)
        if min(begins[0], ends[0]) < 0:
            self.excuse = "a pad that crops"
        return self.convolution(padded, *self.shapes[x][0]) if self.dice.random() < 0.5 else padded

    def slice(self, x, *_):
        start, end = self.dice.choice((0, 0, 1, 5, -9)), self.dice.choice((2**62, 2**62, -1, -4, 20))
        step = self.dice.choice((1, 1, 1, 2, 3, -1))
        self.excuse = (
            "a slice from the end, or to a fixed place" if start < 0 or end == 20 or step < 0 else None
        )
        ends = (end, start) if step < 0 else (start, end)
        return self.add("Slice", [x, *map(self.integers, (*ends, 2, step))])

    def resize(self, x, *_):
        rules = ("half_pixel", "asymmetric", "pytorch_half_pixel", "align_corners", "half_pixel_symmetric")
        keys = {
            "mode": self.dice.choice(("nearest", "nearest", "linear", "linear", "linear", "cubic")),
            "coordinate_transformation_mode": self.dice.choice(rules[:3] * 2 + rules),
            "nearest_mode": self.dice.choice(("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")),
        }
        scales = self.each((2, 2, 3, 4, 0.5, 1.5, 0.7), (1, 1, 2))
        is_plain = keys["mode"] != "cubic" and keys["coordinate_transformation_mode"] in rules[:3]
        self.excuse = None if is_plain and scales[0] in (2, 3, 4) else "an unusual resize"
        return self.add("Resize", [x, "", self.constant(np.float32([1, 1, *scales]))], **keys)

    def shuffle(self, x, batch, channels, _, *others):
        """Trades channels for time, or time for channels."""
        factor, rest = self.dice.choice((2, 4)), range(4, self.axes + 3)
        if self.dice.random() < 0.5:
            split, joined = (channels // factor, factor, -1), channels // factor
            assert channels % factor == 0
        else:
            split, joined = (channels, -1, factor), channels * factor
        parts = self.add("Reshape", [x, self.integers(batch, *split, *others)])
        swapped = self.add("Transpose", [parts], perm=[0, 1, 3, 2, *rest])
        return self.add("Reshape", [swapped, self.integers(batch, joined, -1, *others)])

    def concat(self, x, batch, channels, _, *others):
        twin = self.dice.choice([name for name, one in self.shapes.items() if one == self.shapes[x]])
        kind = self.dice.randrange(4)
        if kind < 2:
            return self.add("Concat", [x, self.add("Neg", [twin])], axis=1)
        self.excuse = "a join along time"
        other = twin if kind == 2 else self.weight(batch, channels, 3, *others)
        return self.add("Concat", self.dice.sample([x, other], 2), axis=2)

    def recurrent(self, x, batch, channels, _, *others):
        op, gates = self.dice.choice((("RNN", 1), ("GRU", 3), ("LSTM", 4)))
        direction = self.dice.choice(("forward",) * 5 + ("reverse",))
        self.excuse = None if direction == "forward" else "a layer that runs backward"
        sequence = self.add("Transpose", [x], perm=[2, 0, *range(3, self.axes + 2), 1])
        flat = self.add("Reshape", [sequence, self.integers(0, -1, channels)])
        weights = [
            self.weight(1, 4 * gates, channels),
            self.weight(1, 4 * gates, 4),
            self.weight(1, 8 * gates),
        ]
        initial = ["", self.weight(1, batch * int(np.prod(others)), 4)] * self.dice.randint(0, 1)
        hidden = self.add(op, [flat, *weights, *initial], hidden_size=4, direction=direction)
        unflat = self.add("Reshape", [hidden, self.integers(0, batch, *others, 4)])
        return self.add("Transpose", [unflat], perm=[1, self.axes + 1, 0, *range(2, self.axes + 1)])

    def by_rows(self, x, _, channels, *extents):
        kind, last = self.dice.randrange(4), self.axes + 1
        if kind == 0:
            return self.add("Softmax", [x], axis=1)
        if kind == 1:
            return self.add("Sub", [x, self.add("ReduceMax", [x, self.integers(1)])])
        if kind == 2:
            return self.add("Gather", [x, self.integers(channels - 1, 0, 0)], axis=1)
        rows = self.add("Transpose", [x], perm=[0, *range(2, last + 1), 1])
        normed = self.add("LayerNormalization", [rows, self.weight(channels)], epsilon=0.1)
        product = self.add("MatMul", [normed, self.weight(channels, 4)])
        return self.add("Transpose", [product], perm=[0, last, *range(1, last)])

    def conditioned(self, x, _, channels, *extents):
        """The other operand has no time axis."""
        weight = self.weight(channels, self.shape[1], *[1] * self.axes)
        return self.add("Mul", [x, self.add("Sigmoid", [self.add("Conv", ["voice", weight])])])

    def whole(self, x, _, channels, *extents):
        self.excuse = "a layer that needs all of its input"
        return self.dice.choice(
            (
                lambda: self.add("Mul", [x, self.add("GlobalAveragePool", [x])]),
                lambda: self.add(
                    "InstanceNormalization", [x, self.weight(channels), self.weight(channels)], epsilon=0.1
                ),
                lambda: self.add("Softmax", [x], axis=2),
                lambda: self.add("CumSum", [x, self.constant(np.int64(2))]),
            )
        )()
