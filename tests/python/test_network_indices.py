"""Random uses of the operators that index, select and count, against ONNX Runtime.

Most cases are worked out by NumPy from what the importer made, and a sample by generated kernels too.
"""

import os
import random
import re

import numpy as np
import onnx
import pytest

from network_meaning import results_of
from onnx_models import as_list, imported, loaded, model_of, node, runtime_results
from sampling import sample
from tilewright.onnx.importer.values import ModelError

CASES = 1000 if os.environ.get("TILEWRIGHT_TEST_ALL") else 60
FAR = (2**63 - 1, -(2**63), 2**31 - 1)


class Case:
    """Each tensor is a constant, an input of a fixed shape, or an input of run-time extents."""

    def __init__(self, seed):
        self.dice, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants, self.shapes = [], {}, {}, {}

    def shape(self, least=1, most=3):
        return [self.dice.randint(1, 5) for _ in range(self.dice.randint(least, most))]

    def tensor(self, array, ways=("constant", "fixed", "open")):
        name, way = f"t{len(self.inputs) + len(self.constants)}", self.dice.choice(ways)
        (self.constants if way == "constant" else self.inputs)[name] = array = np.asarray(array)
        if way == "open" and array.shape:
            self.shapes[name] = "x".join(f"?{size}" if size > 1 else "1" for size in array.shape)
        return name

    def setting(self, array):
        return self.tensor(array, ("constant", "fixed"))

    def fixed(self, array):
        return self.tensor(array, ("constant",))

    def data(self, shape, dtype=None):
        """It has many ties and zeros. An i64 has more digits than an f32 does."""
        dtype = dtype or self.dice.choice((np.float32, np.int32, np.int64))
        unit = 2**40 + 1 if dtype == np.int64 else 1
        return self.tensor((self.numbers.integers(-2, 3, shape) * unit).astype(dtype), ("fixed", "open"))

    def indices(self, extents, shape):
        return self.numbers.integers(np.negative(extents), extents, shape)

    def axis(self, rank):
        return self.dice.randrange(-rank, rank)

    def add(self, op, *inputs, results=1, **keys):
        names = [f"y{len(self.nodes)}_{i}" for i in range(results)]
        self.nodes.append(node(op, inputs, names, **keys))
        return names[0]

    def model(self):
        return model_of(self.nodes, self.inputs, self.constants, self.nodes[-1].output)


def gather(case):
    axis = case.axis(len(shape := case.shape()))
    indices = np.asarray(case.indices(shape[axis], case.shape(0, 2)), case.dice.choice((np.int32, np.int64)))
    case.add("Gather", case.data(shape), case.tensor(indices), axis=axis)


def elements(case):
    axis = case.axis(len(shape := case.shape()))
    counts = [size if case.dice.random() < 0.7 else case.dice.randint(1, size) for size in shape]
    counts[axis] = case.dice.randint(1, 6)
    return shape, counts, case.tensor(case.indices(shape[axis], counts)), axis


def gather_elements(case):
    shape, _, indices, axis = elements(case)
    case.add("GatherElements", case.data(shape), indices, axis=axis)


def reduction(case):
    return case.dice.choice(("none", "none", "add", "mul", "min", "max"))


def scatter_elements(case):
    (shape, counts, indices, axis), dtype = elements(case), case.dice.choice((np.float32, np.int32))
    x, updates = case.data(shape, dtype), case.data(counts, dtype)
    case.add("ScatterElements", x, indices, updates, axis=axis, reduction=reduction(case))


def tuples(case, extents, leading):
    indices = case.indices(extents, [*leading, len(extents)])
    name = case.tensor(indices)
    if name in case.shapes:
        case.shapes[name] = "x".join([*case.shapes[name].split("x")[:-1], str(len(extents))])
    return name


def gather_nd(case):
    batches = case.dice.randrange(len(shape := case.shape(1, 4)))
    end = case.dice.randint(batches + 1, len(shape))
    indices = tuples(case, shape[batches:end], shape[:batches] + case.shape(0, 2))
    case.add("GatherND", case.data(shape), indices, batch_dims=batches)


def scatter_nd(case):
    depth, leading = case.dice.randint(1, len(shape := case.shape())), case.shape(0, 2)
    x, updates = case.data(shape, np.float32), case.data(leading + shape[depth:], np.float32)
    case.add("ScatterND", x, tuples(case, shape[:depth], leading), updates, reduction=reduction(case))


def scatter_of_lines(case):
    """This is how `x[:, [2, 0]] = ...` is exported, but the lines may also lie along the wrong axes."""
    x = case.data(shape := case.shape(2), np.float32)
    order = case.dice.choice((range(len(shape)), case.dice.sample(range(len(shape)), len(shape))))
    lines, counts = [], [0] * len(shape)
    for axis, place in enumerate(order):
        if case.dice.random() < 0.5:
            extent = case.add("Gather", case.add("Shape", x), case.fixed(axis))
            start = case.dice.choice((0, 0, shape[axis] // 2))
            line, counts[place] = (
                case.add("Range", case.fixed(start), extent, case.fixed(1)),
                shape[axis] - start,
            )
        else:
            counts[place] = case.dice.randint(1, 3)
            line = case.fixed(case.indices(shape[axis], counts[place]))
        lines.append(case.add("Reshape", line, case.fixed([-1] + [1] * (len(shape) - 1 - place))))
    whole = case.add("Shape", case.add("Max", *lines))
    columns = [case.add("Unsqueeze", case.add("Expand", one, whole), case.fixed([-1])) for one in lines]
    indices = case.add("Concat", *columns, axis=-1)
    case.add("ScatterND", x, indices, case.data(counts, np.float32), reduction=reduction(case))


def chosen_rows(case):
    """Gives a tensor whose first extent is found, and is often 0 or 1."""
    shape = case.shape()
    mask = case.tensor(case.numbers.random(shape[0]) < 0.5, ("fixed", "open"))
    return case.add("Compress", case.data(shape), mask, axis=0)


def sliced(case):
    x = chosen_rows(case) if case.dice.random() < 0.5 else case.data(case.shape())
    ends = [case.dice.choice((*range(-7, 8), *FAR)) for _ in "ab"]
    start, end = (case.setting([one]) for one in ends)
    if case.dice.random() < 0.3:
        count = case.add("Shape", chosen_rows(case), end=1)
        start, end = case.dice.sample([start, case.add(case.dice.choice(("Neg", "Identity")), count)], 2)
    case.add("Slice", x, start, end, case.fixed([0]), case.fixed([case.dice.choice((1, 1, 2, 3, -1, -2))]))


def ranged(case):
    dtype = case.dice.choice((np.float32, np.int32, np.int64))
    start, limit, delta = (
        case.dice.randint(-4, 4),
        case.dice.randint(-9, 9),
        case.dice.choice((1, 1, 2, -1, -3)),
    )
    if dtype == np.float32:
        delta *= case.dice.choice((1, 0.5, 0.75))
        ends = case.fixed(dtype(start / 4)), case.setting(dtype(limit * 0.7)), case.fixed(dtype(delta))
    else:
        limit = abs(limit) if (start, delta) == (0, 1) else limit
        ends = [case.setting(dtype(one)) for one in (start, limit, delta)]
    if case.dice.random() < 0.3:
        to = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        count = case.add("Cast", case.add("Size", chosen_rows(case)), to=to)
        ends = case.fixed(dtype(start)), count, case.fixed(dtype(delta))
    case.add("Range", *ends)


def running_sum(case):
    axis = case.fixed(case.axis(len(shape := case.shape())))
    case.add(
        "CumSum", case.data(shape), axis, exclusive=case.dice.randint(0, 1), reverse=case.dice.randint(0, 1)
    )


def triangle(case):
    x = case.data(case.shape(2), case.dice.choice((np.float32, np.int64)))
    case.add("Trilu", x, case.setting(case.dice.randint(-5, 5)), upper=case.dice.randint(0, 1))


def one_hot(case):
    indices = case.tensor(case.indices(7, shape := case.shape()))
    depth, values = case.setting(case.dice.randint(1, 6)), case.setting(np.float32([-1, 3]))
    case.add("OneHot", indices, depth, values, axis=case.axis(len(shape) + 1))


def top_k(case):
    axis = case.axis(len(shape := [size * case.dice.choice((1, 7)) for size in case.shape()]))
    k = case.setting([case.dice.randint(0, shape[axis])])
    case.add("TopK", case.data(shape), k, results=2, axis=axis, largest=case.dice.randint(0, 1))


def nonzero(case):
    case.add("NonZero", chosen_rows(case) if case.dice.random() < 0.3 else case.data(case.shape()))


def suppression(case):
    images, classes, count = case.dice.randint(1, 2), case.dice.randint(1, 3), case.dice.choice((1, 9, 70))
    boxes = case.tensor(case.numbers.integers(0, 9, (images, count, 4)).astype(np.float32), ("fixed", "open"))
    settings = [
        np.int64([case.dice.choice((-1, 1, 4, 99, FAR[0]))]),
        np.float32([case.dice.choice((0, 0.25, 0.5))]),
    ]
    settings += [np.float32([case.dice.randint(-3, 2)])] * case.dice.randint(0, 1)
    scores = case.data((images, classes, count), np.float32)
    rows = case.add(
        "NonMaxSuppression",
        boxes,
        scores,
        *map(case.setting, settings),
        center_point_box=case.dice.randint(0, 1),
    )
    if case.dice.random() < 0.5:
        kept = case.add("Gather", rows, case.fixed(2), axis=1)
        first = case.add("Slice", kept, case.fixed([0]), case.fixed([case.dice.randint(1, 6)]))
        if case.dice.random() < 0.5:
            case.add("Concat", first, case.add("Shape", kept), axis=0)


def branches(case):
    x = chosen_rows(case)
    few = case.add(
        case.dice.choice(("Equal", "Less", "Greater")), case.add("Shape", x, end=1), case.fixed([1])
    )
    graphs = {}
    for side in ("then_branch", "else_branch"):
        inner = case.dice.choice(
            [node("Neg", [x], [side]), node("Concat", [x, x], [side], axis=case.axis(1))]
        )
        graphs[side] = onnx.helper.make_graph(
            [inner], side, [], [onnx.helper.make_empty_tensor_value_info(side)]
        )
    case.add("If", few, **graphs)


KINDS = [gather, gather_elements, gather_nd, scatter_elements, scatter_nd, scatter_of_lines, sliced, ranged]
KINDS += [running_sum, triangle, one_hot, top_k, nonzero, suppression, branches]


def assert_right(kind, seed, compute):
    """Returns False for a case that is refused because no data could give its result an element."""
    kind(case := Case(seed))
    expected = runtime_results(model := case.model(), case.inputs)
    if expected[0].size == 0 and re.search("has no element|cannot run at", refusal_of(model, case)):
        return False
    for found, wanted in zip(compute(model, case), expected, strict=True):
        np.testing.assert_array_equal(found, wanted, f"seed {seed}", strict=True)
    return True


def refusal_of(model, case):
    try:
        imported(model, case.shapes)
    except ModelError as error:
        return str(error)
    return ""


@pytest.mark.parametrize("kind", KINDS)
def test_what_the_importer_makes_is_onnx_runtimes(kind):
    def compute(model, case):
        return results_of(imported(model, case.shapes), case.inputs)

    assert sum(assert_right(kind, seed, compute) for seed in range(CASES)) > CASES // 2


@pytest.mark.parametrize(("kind", "seed"), sample([(kind, seed) for kind in KINDS for seed in range(8)], 5))
def test_what_the_kernels_make_of_it_is_too(kind, seed, tmp_path):
    def compute(model, case):
        return as_list(loaded(model, tmp_path, inputs=case.shapes)(*case.inputs.values()))

    assert_right(kind, seed, compute)
