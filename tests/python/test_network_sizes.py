"""Models that compute with their run-time sizes, against ONNX Runtime at several of them."""

import ast
import itertools
import math
import operator
import os
import random
import re

import numpy as np
import onnx
import pytest
from onnx import helper

import tilewright
from onnx_models import assert_agrees, imported, loaded, model_of, node, normal, session_of, steps_of
from tilewright.onnx.importer import sizes
from tilewright.onnx.importer.files import network_text
from tilewright.onnx.importer.inputs import declared_inputs
from tilewright.onnx.importer.model import Model
from tilewright.onnx.importer.points import Point
from tilewright.onnx.importer.sizes import PART_TEXTS, Symbol, least, most
from tilewright.onnx.importer.values import Constant, ModelError
from tilewright.onnx.importer.walk import Walk

FLOAT, INT = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64
NUMBERS = {f"n{value}": np.int64([value]) for value in range(-1, 5)} | {"last": np.int64(-1)}
NUMBERS |= {"end": np.int64([2**62]), "four": np.float32([4])}
WIDTH = [node("Shape", ["x"], ["shape"]), node("Gather", ["shape", "n3"], ["width"])]


def model_with(nodes, **constants):
    return model_of(WIDTH + nodes, {"x": [1, 2, "height", "width"]}, NUMBERS | constants)


def rounded_share(rounding):
    return [
        node("Cast", ["width"], ["real"], to=FLOAT),
        node("Div", ["real", "four"], ["share"]),
        node(rounding, ["share"], ["rounded"]),
        node("Cast", ["rounded"], ["count"], to=INT),
        node("Slice", ["x", "n0", "count", "n3"], [rounding]),
    ]


def branch(op):
    return helper.make_graph([node(op, ["x"], [op])], op, [], [helper.make_empty_tensor_value_info(op)])


def test_sizes_are_divided_rounded_and_counted_from_the_end(tmp_path):
    nodes = [
        *rounded_share("Ceil"),
        node("Gather", ["x", "last"], ["column"], axis=3),
        node("Neg", ["width"], ["negated"]),
        node("Mod", ["negated", "n4"], ["lack"]),
        node("Concat", ["zeros", "lack"], ["pads"], axis=0),
        node("Pad", ["x", "pads"], ["padded"]),
        node("Neg", ["count"], ["start"]),
        node("Slice", ["x", "start", "end", "n3"], ["tail"]),
    ]
    constants = NUMBERS | {"zeros": np.zeros(7, np.int64)}
    outputs = ["Ceil", "column", "padded", "tail"]
    model = model_of(WIDTH + nodes, {"x": [1, 2, "height", "width"]}, constants, outputs)
    network = loaded(model, tmp_path)
    for width in (4, 5, 7, 12):
        assert_agrees(network, model, {"x": normal(1, 2, 3, width)})


def test_a_size_is_scaled_with_the_roundings_of_f32(tmp_path):
    nodes = rounded_share("Ceil")
    nodes[1] = node("Mul", ["real", "part"], ["share"])
    model = model_with(nodes, part=np.float32(0.6))
    network, session = loaded(model, tmp_path), session_of(model)
    for x in (normal(1, 2, 1, width) for width in range(1, 200)):
        np.testing.assert_array_equal(network(x), session.run(None, {"x": x})[0], strict=True)


class RandomArithmetic:
    """Operators on the two extents of an input, in integers and in floats. No divisor can be zero."""

    def __init__(self, seed):
        self.dice, self.nodes, self.constants = random.Random(seed), [], {}
        shape = self.add("Shape", "x")
        pools = {INT: [self.add("Gather", shape, self.constant(np.int64(axis))) for axis in (0, 1)]}
        pools[FLOAT] = [self.add("Cast", one, to=FLOAT) for one in pools[INT]]
        extents = {kind: list(pool) for kind, pool in pools.items()}
        for _ in range(5):
            kind = self.dice.choice((INT, FLOAT))
            numbers = np.int64([-3, 2, 4, 7]) if kind == INT else np.float32([-2, 0.5, 0.7, 1.1, 3])
            number = self.constant(self.dice.choice(numbers))
            a, b = pools[kind][-1], self.dice.choice([*pools[kind], number])
            op = self.dice.choice(
                ("Add", "Sub", "Sub", "Mul", "Div", "Div", "Min", "Max", "Abs", "Neg", "Cast", "")
            )
            if op == "Div":
                keys = {"fmod": self.dice.randint(0, 1)} if kind == INT and self.dice.random() < 0.5 else {}
                result = self.add(
                    "Mod" if keys else op, a, self.dice.choice([*extents[kind], number]), **keys
                )
            elif op == "Cast":
                result = self.add(op, a, to=(kind := INT + FLOAT - kind))
            elif op in ("Abs", "Neg"):
                result = self.add(op, a)
            elif op:
                result = self.add(op, *self.dice.sample([a, b], 2))
            elif kind == FLOAT:
                result = self.add(self.dice.choice(("Floor", "Ceil", "Round")), a)
            else:
                result = self.add("Where", self.add("Less", a, b), number, a)
            pools[kind].append(result)
        self.outputs = [pools[INT][-1], self.add("Cast", pools[FLOAT][-1], to=INT)]
        self.model = model_of(self.nodes, {"x": ["h", "w"]}, self.constants, self.outputs)

    def constant(self, value):
        self.constants[name := f"c{len(self.constants)}"] = value
        return name

    def add(self, op, *inputs, **keys):
        self.nodes.append(node(op, inputs, [name := f"t{len(self.nodes)}"], **keys))
        return name


def value_of(size, extents):
    """Works a formula out as docs/networks.md says, and fails where the network would give a status."""

    def quotient(a, b):
        if isinstance(a, float) or isinstance(b, float):
            return a / b
        assert a >= 0
        assert b > 0
        return a // b

    binary = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: quotient}
    functions = {
        "min": min,
        "max": max,
        "floor": math.floor,
        "real": float,
        "f32": lambda x: float(np.float32(x)),
    }

    def visit(part):
        match part:
            case ast.BinOp():
                return binary[type(part.op)](visit(part.left), visit(part.right))
            case ast.UnaryOp():
                return -visit(part.operand)
            case ast.Call():
                return functions[part.func.id](*map(visit, part.args))
            case ast.Name() if part.id in PART_TEXTS:
                return value_of(PART_TEXTS[part.id], extents)
        return extents[part.id] if isinstance(part, ast.Name) else part.value

    return visit(ast.parse(str(size).strip("{}"), mode="eval").body)


def test_arithmetic_on_sizes_is_onnx_runtimes():
    dice = random.Random(0)
    for seed in range(3000 if os.environ.get("TILEWRIGHT_TEST_ALL") else 200):
        graph = RandomArithmetic(seed)
        inputs, session = declared_inputs(Model(graph.model)), session_of(graph.model)
        values = Walk(Model(graph.model)).run(inputs)
        for _ in range(12):
            shape = dice.randint(1, 16), dice.randint(1, 16)
            extents = {size.formula(): one for size, one in zip(inputs["x"].shape, shape, strict=True)}
            results = session.run(None, {"x": np.empty(shape, np.float32)})
            for name, expected in zip(graph.outputs, results, strict=True):
                assert isinstance(values[name], Constant), (seed, name)
                size = values[name].array.item()
                assert least(size) <= value_of(size, extents) == expected <= most(size), (seed, shape, size)
                assert Point(extents).value(size) == expected


def test_same_padding_that_a_model_spells_out_stays_simple(tmp_path):
    """PyTorch's exporter writes this for the models that were ported from TensorFlow."""

    def layer(i):
        steps = [
            ("Shape", [f"x{i}"], "n", {"start": 2}),
            ("Cast", [f"n{i}_"], "real", {"to": FLOAT}),
            ("Div", [f"real{i}_", "two"], "half", {}),
            ("Ceil", [f"half{i}_"], "up", {}),
            ("Cast", [f"up{i}_"], "count", {"to": INT}),
            ("Mul", [f"count{i}_", "n2"], "even", {}),
            ("Sub", [f"even{i}_", f"n{i}_"], "lack", {}),
            ("Add", [f"lack{i}_", "n1"], "sum", {}),
            ("Max", [f"sum{i}_", "n0"], "total", {}),
            ("Div", [f"total{i}_", "n2"], "left", {}),
            ("Sub", [f"total{i}_", f"left{i}_"], "right", {}),
            ("Concat", ["n0", "n0", f"left{i}_", "n0", "n0", f"right{i}_"], "pads", {"axis": 0}),
            ("Pad", [f"x{i}", f"pads{i}_"], "padded", {}),
        ]
        nodes = [node(op, inputs, [f"{name}{i}_"], **keys) for op, inputs, name, keys in steps]
        return [*nodes, node("Conv", [f"padded{i}_", "w"], [f"x{i + 1}"], strides=[2])]

    nodes = [node("Identity", ["x"], ["x0"]), *(one for i in range(8) for one in layer(i))]
    assert steps_of(tmp_path, nodes, [1, 2, "n"], NUMBERS | {"two": np.float32(2), "w": normal(2, 2, 3)})


@pytest.mark.parametrize("op", ["Conv", "MaxPool", "AveragePool"])
def test_same_padding_follows_the_sizes_through_many_layers(op, tmp_path):
    keys = {"kernel_shape": [3], "strides": [2], "auto_pad": "SAME_LOWER" if op == "Conv" else "SAME_UPPER"}
    names = ["x", *(f"t{i}" for i in range(12))]
    nodes = [node(op, [a, "w"][: 1 + (op == "Conv")], [b], **keys) for a, b in itertools.pairwise(names)]
    assert steps_of(tmp_path, nodes, [1, 2, "n"], {"w": normal(2, 2, 3)})
    model = model_of(nodes[:1], {"x": [1, 2, "n"]}, {"w": normal(2, 2, 3)})
    network = loaded(model, tmp_path)
    for width in range(1, 8):
        assert_agrees(network, model, {"x": normal(1, 2, width)})


@pytest.mark.parametrize(
    "nodes",
    [
        [
            node("Equal", ["width", "n1"], ["is_one"]),
            node("If", ["is_one"], ["y"], then_branch=branch("Relu"), else_branch=branch("Neg")),
        ],
        [node("Squeeze", ["x"], ["y"])],
    ],
    ids=["If", "Squeeze"],
)
def test_a_size_that_the_model_would_treat_otherwise_is_refused(nodes, tmp_path):
    model = model_with(nodes)
    network = loaded(model, tmp_path)
    assert_agrees(network, model, {"x": normal(1, 2, 3, 2)})
    with pytest.raises(ValueError, match="cannot take"):
        network(normal(1, 2, 3, 1))
    with pytest.raises(
        tilewright.Refusal, match="typical size of 1 for axis 3 of x; 2 for axis 3 of x would do"
    ):
        loaded(model, tmp_path, inputs={"x": "1x2x?x?1"})


def test_same_padding_that_crops_is_right_or_gets_a_status(tmp_path):
    keys = {"strides": [5], "auto_pad": "SAME_UPPER"}
    plain = model_of([node("AveragePool", ["x"], ["y"], kernel_shape=[1], **keys)], {"x": [1, 2, "n"]})
    network = loaded(plain, tmp_path)
    for width in range(1, 12):
        assert_agrees(network, plain, {"x": normal(1, 2, width)})
    dilated = model_of(
        [node("MaxPool", ["x"], ["y"], kernel_shape=[3], dilations=[2], **keys)], {"x": [1, 2, 10]}
    )
    with pytest.raises(ModelError, match="would crop"):
        imported(dilated)


def test_an_extent_that_is_given_holds_wherever_its_name_does(tmp_path):
    model = model_of([node("Add", ["x", "other"], ["y"])], {"x": ["n", 4], "other": ["n", 4]})
    network = loaded(model, tmp_path, inputs={"x": (3, 4)})
    assert_agrees(network, model, {"x": normal(3, 4), "other": normal(3, 4, seed=1)})


def random_size(dice, extents, depth):
    """Returns a size, and a function that works it out with Python's own integers."""
    if depth == 0:
        leaf = dice.choice([*extents, *extents, dice.randint(-9, 9)])
        return leaf, lambda at: at[leaf.formula()] if isinstance(leaf, Symbol) else leaf
    (a, first), (b, second) = (random_size(dice, extents, dice.randrange(depth)) for _ in "ab")
    number = dice.choice((2, 3, 4, 6, 7))
    return dice.choice(
        [
            lambda: (a + b, lambda at: first(at) + second(at)),
            lambda: (a - b, lambda at: first(at) - second(at)),
            lambda: (a * b, lambda at: first(at) * second(at)),
            lambda: (a * number, lambda at: first(at) * number),
            lambda: (sizes.floor_quotient(a + b, number), lambda at: (first(at) + second(at)) // number),
            lambda: (sizes.floor_quotient(a, number), lambda at: first(at) // number),
            lambda: (sizes.floor_remainder(a, number), lambda at: first(at) % number),
            lambda: (
                sizes.floor_quotient(a * (sizes.magnitude(b) + 1), number * (sizes.magnitude(b) + 1)),
                lambda at: first(at) // number,
            ),
            lambda: (sizes.lesser(a, b), lambda at: min(first(at), second(at))),
            lambda: (sizes.greater(a, b), lambda at: max(first(at), second(at))),
        ]
    )()


def test_algebra_keeps_a_sizes_value_within_its_bounds():
    dice, extents = random.Random(0), [sizes.unknown(), sizes.unknown()]
    for _ in range(20000 if os.environ.get("TILEWRIGHT_TEST_ALL") else 1000):
        size, expected = random_size(dice, extents, 7)
        size = sizes.tightened(size)
        for longest in (2, 9, 300):
            at = {one.formula(): dice.randint(1, longest) for one in extents}
            assert least(size) <= value_of(size, at) == expected(at) <= most(size), (size, at)


def test_heads_are_counted_after_many_strided_layers(tmp_path):
    """This is wav2vec2 in small. Each -1 must come to a number, or the formulas would double with each."""
    names = ["x", *(f"c{i}" for i in range(6)), "t0"]
    nodes = [node("Conv", [a, "w"], [b], strides=[2]) for a, b in itertools.pairwise(names)]
    for i in range(24):
        nodes += [
            node("Shape", [f"t{i}"], [f"length{i}"], start=2),
            node("Concat", ["n0", "n-1", "n2", f"length{i}"], [f"heads{i}"], axis=0),
            node("Reshape", [f"t{i}", f"heads{i}"], [f"split{i}"]),
            node("Reshape", [f"split{i}", "joined"], [f"t{i + 1}"]),
        ]
    model = model_of(
        nodes, {"x": ["n", 4, "samples"]}, NUMBERS | {"w": normal(4, 4, 3), "joined": [0, 4, -1]}
    )
    text = network_text(imported(model))[0]
    assert set(re.findall(r"reshape.* shape=(.*)", text)) == {
        f"{{size1}}x{channels}x{{((size2+1)/(128))-1}}" for channels in ("4", "2x2")
    }


def test_a_size_serves_as_data(tmp_path):
    nodes = [
        node("Cast", ["width"], ["real"], to=FLOAT),
        node("Sqrt", ["real"], ["root"]),
        node("Div", ["x", "root"], ["scaled"]),
        node("Sub", ["four", "real"], ["lack"]),
        node("Div", ["lack", "real"], ["share"]),
        node("Add", ["scaled", "share"], ["y"]),
        node("Concat", ["shape", "odd"], ["listed"], axis=0),
    ]
    model = model_of(
        WIDTH + nodes, {"x": [1, 2, "height", "width"]}, NUMBERS | {"odd": [2**40 + 1]}, ["y", "listed"]
    )
    network = loaded(model, tmp_path)
    for width in (1, 4, 77):
        assert_agrees(network, model, {"x": normal(1, 2, 3, width)}, 1e-6)
        assert network(normal(1, 2, 3, width))[1].tolist() == [1, 2, 3, width, 2**40 + 1]


def test_sizes_must_agree_even_where_only_the_shape_of_their_result_is_used(tmp_path):
    """ONNX Runtime would broadcast an extent of 1, and give the other one."""
    nodes = [node("Add", ["a", "b"], ["c"]), node("Shape", ["c"], ["s"]), node("Expand", ["x", "s"], ["y"])]
    network = loaded(model_of(nodes, {"x": [1], "a": ["n"], "b": ["m"]}), tmp_path)
    assert network(normal(1), normal(3), normal(3)).shape == (3,)
    for extents in ((1, 3), (3, 1)):
        with pytest.raises(ValueError, match="cannot take"):
            network(normal(1), *map(normal, extents))


def test_a_formula_that_doubles_with_each_layer_stays_short(tmp_path):
    """Each extent reads the one before it three times, in a way that no algebra shortens."""
    nodes = [node("Identity", ["width"], ["w0"])]
    for i in range(30):
        nodes += [
            node("Mod", [f"w{i}", "n3"], [f"rest{i}"]),
            node("Sub", [f"w{i}", f"rest{i}"], [f"less{i}"]),
            node("Add", [f"less{i}", "n1"], [f"next{i}"]),
            node("Min", [f"next{i}", f"w{i}"], [f"low{i}"]),
            node("Max", [f"low{i}", "n2"], [f"w{i + 1}"]),
        ]
    model = model_with([*nodes, node("Slice", ["x", "n0", "w30", "n3"], ["y"])])
    assert len(network_text(imported(model))[0]) < 20_000
    network = loaded(model, tmp_path)
    for width in (1, 3, 8, 30):
        assert_agrees(network, model, {"x": normal(1, 2, 1, width)}, 0)


def test_an_extent_that_is_worked_out_ahead_of_its_layers_is_seen_to_be_theirs(tmp_path):
    """PyTorch's newer exporter writes this. ONNX's Div rounds a negative dividend up, but none can be."""
    nodes = [
        node("Shape", ["x"], ["samples"], start=2),
        node("Sub", ["samples", "n3"], ["slack"]),
        node("Div", ["slack", "n2"], ["steps"]),
        node("Add", ["steps", "n1"], ["frames"]),
        node("Concat", ["frames", "n-1"], ["shape"], axis=0),
        node("MaxPool", ["x"], ["pooled"], kernel_shape=[3], strides=[2]),
        node("Reshape", ["pooled", "shape"], ["y"]),
    ]
    model = model_of(nodes, {"x": [1, 2, "n"]}, NUMBERS)
    assert imported(model).outputs[0][1].shape[1] == 2
    network = loaded(model, tmp_path)
    for samples in (3, 4, 9):
        assert_agrees(network, model, {"x": normal(1, 2, samples)}, 0)
    with pytest.raises(ValueError, match="at least 3"):
        network(normal(1, 2, 2))
