"""Calls of PyTorch's operators, and a judge of what `freeze` makes of them."""

import math
import random
import re
from contextlib import suppress
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_unflatten

from tilewright.torch._aten.table import TABLE, name_of
from tilewright.torch._aten.values import Failure, Graph, Operation, ancestors, findings_of
from tilewright.torch._aten.walk import Walk
from tilewright.torch._export import decomposed, traced

aten = torch.ops.aten

MAGNITUDES = [
    0,
    1e-44,
    1e-38,
    1e-20,
    1e-8,
    1e-4,
    0.1,
    0.5,
    0.9999,
    1,
    1.5,
    2,
    2.5,
    3,
    6,
    19,
    21,
    88,
    120,
    300,
]
MAGNITUDES += [1e4, 1e8, 1e10, 1e20, 3e38, math.inf]
EXTREMES = torch.tensor([*MAGNITUDES, *(-one for one in MAGNITUDES), math.nan])

# These formulas can be arranged in several ways, which turn an infinity into NaN in different places.
REARRANGED = "upsample_.*(linear|cubic)|affine_grid|(batch|group|instance|layer)_norm|(var|std)_mean"
# One of PyTorch's kernels lets a masked key's NaN through, and one does not. A product that overflows before
# it meets a zero is NaN only in some orders.
UNSETTLED = "attention|prod"
# PyTorch 2.6 works an ELU out as exp(x) - 1, so its own result is no finer than the rounding of 1.
ELU_CANCELS = bool((functional.elu(torch.full((64,), -1e-20)) == 0).any())


@dataclass
class Call:
    """Some of the tensors among the arguments are the network's inputs, and the others are constants."""

    function: object
    inputs: list
    leaves: list
    structure: object
    is_pointwise: bool = False
    other_shapes: tuple = ()  # If it has any, its one input's extents are left to run time.
    entries: frozenset = frozenset()  # Those of the table that its translation went through.

    @classmethod
    def of(cls, function, *args, **kwargs):
        """Tensors of the first one's type, and floating ones, are inputs. Indices and masks are constants."""
        first = next((one.dtype for one in tree_leaves((args, kwargs)) if is_filled(one)), None)
        return cls.with_inputs(
            lambda one: one.is_floating_point() or one.dtype == first, function, args, kwargs
        )

    @classmethod
    def of_data(cls, function, *args, **kwargs):
        """Every tensor is an input."""
        return cls.with_inputs(lambda _: True, function, args, kwargs)

    @classmethod
    def with_inputs(cls, is_input, function, args, kwargs):
        leaves, structure = tree_flatten((args, kwargs))
        inputs = {id(one): one for one in leaves if is_filled(one) and is_input(one)}
        places = {key: index for index, key in enumerate(inputs)}
        leaves = [Place(places[id(one)]) if id(one) in places else one for one in leaves]
        dense = [one.detach().clone(memory_format=torch.contiguous_format) for one in inputs.values()]
        return cls(function, dense, leaves, structure)

    def __call__(self, inputs):
        leaves = [inputs[one.index].clone() if isinstance(one, Place) else one for one in self.leaves]
        args, kwargs = tree_unflatten(leaves, self.structure)
        return [one for one in tree_leaves(self.function(*args, **kwargs)) if isinstance(one, Tensor)]

    def __repr__(self):
        def brief(leaf):
            tensor = self.inputs[leaf.index] if isinstance(leaf, Place) else leaf
            return f"{tensor.dtype}{list(tensor.shape)}" if isinstance(tensor, Tensor) else leaf

        return str(tree_map(brief, tree_unflatten(self.leaves, self.structure)))


def is_filled(leaf):
    return isinstance(leaf, Tensor) and leaf.numel() > 0


@dataclass
class Place:
    index: int


class Calls(nn.Module):
    def __init__(self, calls):
        super().__init__()
        self.calls = lambda: calls

    def forward(self, tensors):
        rest = iter(tensors)
        return [output for call in self.calls() for output in call([next(rest) for _ in call.inputs])]


def translated(calls):
    """Each call that `freeze` takes, with its graph.

    The calls are traced together, which is far quicker. If that fails, they are halved.
    """
    inputs = [one for call in calls for one in call.inputs]
    if not inputs:
        return []
    half, is_open = len(calls) // 2, bool(calls[0].other_shapes)
    if half and is_open:
        return translated(calls[:half]) + translated(calls[half:])
    try:
        with torch.no_grad():
            axes = [range(one.dim()) for one in inputs if is_open]
            program = decomposed(traced(Calls(calls), inputs, axes))
    except Exception:
        return translated(calls[:half]) + translated(calls[half:]) if half else []
    walk = Walk(program, str)
    whole = walk.graph([f"x{index}" for index in range(len(inputs))], inputs)
    assumptions = walk.assumptions()
    ends = program.graph.find_nodes(op="output")[0].args[0]
    rest, outputs, found = iter(whole.inputs), iter(zip(whole.outputs, ends, strict=True)), []
    for call in calls:
        own, results = [next(rest) for _ in call.inputs], [next(outputs) for _ in call(call.inputs)]
        places = [index for index, (value, _) in enumerate(results) if is_whole(value)]
        if places:
            nodes = {node for index in places for node in sources_of(results[index][1])}
            values = ancestors(kept := [results[index][0] for index in places])
            margins = [one for one in assumptions if set(findings_of(one)) <= set(values)]
            margins += [one for value in values if isinstance(value, Operation) for one in value.margins]
            graph = Graph(own, kept, whole.typical, [one for one in margins if not isinstance(one, int)])
            used = frozenset({name_of(node.target) for node in nodes} & TABLE.keys())
            found.append((replace(call, function=picking(call.function, places), entries=used), graph))
    return found


def is_whole(value):
    return not any(isinstance(one, Failure) for one in ancestors([value]))


def sources_of(node):
    found, waiting = {node}, [node]
    while waiting:
        waiting += (fresh := set(waiting.pop().all_input_nodes) - found)
        found |= fresh
    return found


def picking(function, places):
    def some_outputs(*args, **kwargs):
        outputs = [one for one in tree_leaves(function(*args, **kwargs)) if isinstance(one, Tensor)]
        return [outputs[index] for index in places]

    return some_outputs


def variations(call):
    """The call's own inputs and other shapes; then huge and tiny values, infinities and NaNs."""
    yield call.inputs
    yield from ([normal(*shape)] for shape in call.other_shapes)
    generator = torch.Generator().manual_seed(0)

    def sprinkled(x, special):
        return x.masked_fill(
            torch.rand(x.shape, generator=generator) < max(0.3 / x.numel() ** 0.5, 0.02), special
        )

    changes = [lambda x, factor=factor: x * factor for factor in (1e12, 1e30, 1e-12, 1e-30, 0)]
    # Kernels differ in which taps of no weight they read, and so in how far they spread a NaN.
    if not any(re.search("_aa.vec|grid_sampler", entry) for entry in call.entries):
        changes += [lambda x, one=one: sprinkled(x, one) for one in (math.inf, -math.inf, math.nan)]
    # PyTorch's kernels disagree on a grid that is huge or not finite.
    has_grid = any("grid_sampler" in entry for entry in call.entries)
    for change in changes if any(one.dtype == torch.float32 for one in call.inputs) else ():
        first, *others = (change(x) if x.is_floating_point() else x for x in call.inputs)
        yield [first, *call.inputs[1:]]
        if others and not has_grid:
            yield [call.inputs[0], *others]


def integer_variations(call):
    """Each integer input in turn is too long for f32, negative, one more, or zero; and a mask is uniform."""
    for index, x in enumerate(call.inputs):
        changed = []
        if x.dtype == torch.int64:
            changed = [x * (2**40 + 1) + 1, -1 - x, x + 1, x * 0]
        elif x.dtype == torch.bool:
            changed = [x & ~x, x | ~x]
        yield from ([*call.inputs[:index], one, *call.inputs[index + 1 :]] for one in changed)


def references(call, inputs):
    """PyTorch's results as they are, and as they are in f64, where f32 may overflow on the way."""
    found = []
    for convert in (lambda x: x, lambda x: x.double() if x.is_floating_point() else x):
        with suppress(Exception), torch.no_grad():
            found.append(call(list(map(convert, inputs))))
    return found


def wrong_elements(call, ours, theirs):
    """An element must be as near to one of PyTorch's results as rounding, or as they are to each other.

    Where terms are added up, rounding goes by the whole result. Elsewhere it goes by the element alone.
    """
    dtype = theirs[0].dtype
    theirs = [one for one in theirs if one.shape == ours.shape]  # In f64, it may find other sizes.
    if not dtype.is_floating_point or ours.numel() == 0:
        return torch.stack([ours != one for one in theirs]).all(0)
    share = max(2e-5, 4 * torch.finfo(dtype).eps)
    ours, theirs = ours.to(dtype).double(), torch.stack([one.to(dtype).double() for one in theirs])
    sizes = theirs.nan_to_num(0, 0, 0).abs()
    slack = share * (sizes if call.is_pointwise else sizes.max()) + torch.finfo(dtype).tiny * 64
    slack = slack + 2 * (theirs[0] - theirs[-1]).nan_to_num(0, 0, 0).abs()
    if ELU_CANCELS and call.entries & {"elu", "celu"}:
        slack = slack + 2 * torch.finfo(torch.float32).eps
    is_right = ((ours - theirs).abs() <= slack) | (ours == theirs) | (ours.isnan() & theirs.isnan())
    if any(re.search(REARRANGED, entry) for entry in call.entries):
        is_right |= ~ours.isfinite() & ~theirs.isfinite()
    if any(re.search(UNSETTLED, entry) for entry in call.entries):
        is_right |= theirs.isnan()
    return ~is_right.any(0)


def faults(call, run):
    """Describes the first result of `run` that is not PyTorch's. Where PyTorch refuses integers, it must."""
    integers = list(integer_variations(call))
    for number, inputs in enumerate([*integers, *variations(call)], -len(integers)):
        expected = references(call, inputs)
        if not expected and number >= 0:
            continue
        must_fail = not expected or ("stft" in call.entries and not all(x.isfinite().all() for x in inputs))
        try:
            results = run(inputs)
        except (ValueError, RuntimeError, IndexError) as error:
            if must_fail:
                continue
            return [f"{call}, variation {number}: {error}"]
        if must_fail:
            return [f"{call}, variation {number}: it raises no error"]
        for ours, *theirs in zip(results, *expected, strict=True):
            if ours.shape != theirs[0].shape:
                return [f"{call}: the shape is {ours.shape}, not {theirs[0].shape}"]
            if (wrong := wrong_elements(call, ours, theirs)).any():
                given = [x.expand(ours.shape) for x in inputs] if call.is_pointwise else []
                shown = [
                    one[wrong][:4].tolist() for one in (ours, *theirs, *given) if one.shape == ours.shape
                ]
                return [f"{call}, variation {number}: {shown[0]}, not {shown[1:]}"]
    return []


def settled_top_k(x, k, dim=-1, largest=True, _=True):
    """PyTorch promises no order among ties, so the indices are judged by what they point to."""
    values, indices = x.topk(k, dim, largest)
    return values, x.gather(dim, indices)


def sampled(info, dtype, most):
    """The samples of an entry of op_db that PyTorch itself takes."""
    if dtype not in info.supported_dtypes("cpu"):
        return []
    torch.manual_seed(0)
    calls, op = [], settled_top_k if info.name == "topk" else info.op
    for sample in info.sample_inputs("cpu", dtype):
        with suppress(Exception):
            both = [of(op, sample.input, *sample.args, **sample.kwargs) for of in (Call.of, Call.of_data)]
            differs = len(both[0].inputs) < len(both[1].inputs)
            calls += [call for call in both[: 1 + differs] if call.inputs and call(call.inputs)]
    return random.Random(0).sample(calls, most) if most and len(calls) > most else calls


def on_extremes(info):
    """A pointwise function of every extreme value, or of every pair of them."""
    kind = type(info).__name__
    if kind not in ("UnaryUfuncInfo", "BinaryUfuncInfo") or torch.float32 not in info.supported_dtypes("cpu"):
        return []
    if kind == "UnaryUfuncInfo":
        kwargs = info.sample_kwargs("cpu", torch.float32, EXTREMES)[0]
        calls = [Call.of(info.op, EXTREMES, **kwargs)]
    else:
        calls = [Call.of(info.op, EXTREMES[:, None], EXTREMES)]
        calls += [Call.of(info.op, EXTREMES, one) for one in (2**-27, 0.125, 0.5, -0.5, -1, 2, 3, 1e10)]
    return [replace(call, is_pointwise=True) for call in calls if references(call, call.inputs)]


def calls_of(info, most):
    calls = on_extremes(info) + sampled(info, torch.float32, most)
    return calls + [one for dtype in OTHER_TYPES for one in sampled(info, dtype, 2)]


OTHER_TYPES = (torch.bool, torch.uint8, torch.int64, torch.bfloat16)
ENTRIES = {info.full_name: info for info in op_db}


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def pointwise(function, *others):
    return replace(Call.of(function, EXTREMES, *others), is_pointwise=True)


def assigned(x, place, new):
    x[place] = new
    return x


def spectrum(*args, **kwargs):
    return torch.stft(*args, **kwargs, return_complex=True)


def sampled_at(grid, mode, padding, corners=False, function=torch.grid_sampler):
    return lambda x: function(x, grid.to(x.dtype), mode, padding, corners)


def recurring(layer, *inputs):
    for index, weight in enumerate(layer.requires_grad_(False).parameters()):
        weight.copy_(normal(index + 1, *weight.shape)[0] / 3)
    return Call.of(lambda *given: layer(*given), *inputs)


def with_open_sizes(function):
    return replace(Call.of(function, normal(2, 4, 14, 16)), other_shapes=((3, 4, 10, 30), (5, 4, 90, 12)))


OF_ANY_SIZE = [
    lambda x: torch.zeros(x.shape) + torch.ones(x.shape[-1]) * torch.full(x.shape[2:], 3.0) * x,
    lambda x: torch.empty(x.shape).copy_(x) / x.shape[0] + x.var((2, 3), keepdim=True),
    lambda x: (x[..., 2:], x[..., -3:], x[..., 1:-1:2], x[..., : x.shape[3] // 3], x[:, -1], x.flip(2)),
    lambda x: assigned(
        assigned(x, (..., slice(-2, None)), 1.0), (slice(None), slice(None), -1), x[:, :, 0] * 2
    ),
    lambda x: (*x.chunk(2, 3), x.roll(3, 2), x.repeat(1, 2, 1, 2), torch.cat([x, x], 2).flatten(2)),
    lambda x: functional.pad(x, ((9 - x.shape[3]) // 2, math.ceil(x.shape[2] / 7), 0, -x.shape[2] % 8)),
    lambda x: functional.pad(x, (round(x.shape[3] / 4), math.floor(x.shape[2] * 0.7), 0, 1), value=-math.inf),
    lambda x: functional.pixel_shuffle(functional.max_pool2d(x, 3, 2, 1), 2),
    lambda x: (functional.adaptive_avg_pool2d(x, (3, 2)), functional.avg_pool2d(x, 2, divisor_override=3)),
    lambda x: functional.scaled_dot_product_attention(x, x, x),
    lambda x: (x.tril(1), x.triu(-x.shape[0]), x.cumsum(2), x.sort(3).values, x[:, :, [-1, 2], [0, -3]]),
    lambda x: (
        torch.arange(x.shape[3]) * (2**40 + 1) // x.shape[0]
        - torch.scalar_tensor(5 - x.shape[2], dtype=torch.int64),
        torch.arange(x.shape[2], -3, -2),
        torch.arange(2, x.shape[3], dtype=torch.float16),
    ),
    lambda x: x.scatter(3, x[:, :2].argmax(3, keepdim=True), 7.0)[x[:, 0, 0, 0] > 0],
]

# Each of these takes the rows of a matrix whose first element is positive, of which there may be none.
OF_FOUND_ROWS = [
    lambda y: (y.sum(0), y.mean(0), y.prod(0), (y > 1).any(), (y > 0).all(0), (y > 0).sum()),
    lambda y: (y[:2], y[1:], y[-2:], y[::2], y.flip(0), y.t(), y.flatten(), torch.cat([y, y * 2])),
    lambda y: (
        y.softmax(1),
        y @ torch.ones(6, 3).tril(),
        y.cumsum(0),
        y.argmax(1),
        y.sort(0).values,
        y / y.shape[0],
    ),
    lambda y: (y[y[:, 1] < 1], torch.arange(y.shape[0]), y.topk(torch.sym_min(y.shape[0], 2), 0).values),
]


def on_found_rows(function):
    return Call.of(lambda x: function(x[x[:, 0] > 0]), normal(9, 6))


def boxes_calls():
    """Some boxes have their corners swapped, and two overlap by just what f32 makes of the threshold."""
    try:
        from torchvision.ops import nms
    except ImportError:
        return {}
    corners = normal(60, 2)
    boxes = torch.cat([corners, corners + normal(61, 2)[1:] + 1.5], 1)
    pair = torch.tensor([[0.0, 0, 10, 1], [0, 0, 3, 1]])
    return {
        "boxes": [Call.of(nms, boxes, normal(60).round(decimals=1), share) for share in (0, 0.3, 1)]
        + [Call.of(nms, pair, torch.tensor([2.0, 1]), share) for share in (0.3, 0.3000001)]
        + [Call.of(lambda x, y: nms(x[y > 0], y[y > 0], 0.2)[:2], boxes, normal(60))]
    }


def own_calls():
    """For what op_db does not reach, or not with the arguments that models give."""
    x, image, heads = normal(4, 6), normal(2, 3, 9, 7), normal(2, 2, 5, 4)
    masked = torch.ones(5, 5, dtype=torch.bool).tril(-2)
    large = torch.tensor([0, 1, -1, 255, 256, 2**24, 2**24 + 1, 2**31, -(2**40) - 1])
    rows, columns, ids = torch.tensor([[1], [0]]), torch.tensor([2, 0, 5]), torch.tensor([3, 0, 3, 1])
    counts = torch.tensor([0, 1, 7, 8, 30, 31, 32, 62, 63, 64, -1])
    return boxes_calls() | {
        "indices from data": [
            Call.of_data(lambda x, i, j: (x[i, :, j], x[:, i, j], x[..., j]), image, rows, columns),
            Call.of_data(lambda x, i, j: assigned(x, (i, slice(None), j), x[0, :, 0]), image, rows, columns),
            Call.of_data(lambda x, i: x.index_put((i,), x, accumulate=True), x, ids),
            Call.of_data(
                lambda x, m: (x[m], x[m, 1:], assigned(x.clone(), m, x[m] * 2)), image, image[..., 0, 0] > 0
            ),
            Call.of_data(lambda x, m: assigned(x, m, x[0].clone()), x, ids > 0),
            Call.of_data(lambda x, i: functional.embedding(i.int(), x), x, ids),
            Call.of_data(functional.one_hot, ids, 4),
        ],
        "sizes from data": [
            *map(on_found_rows, OF_FOUND_ROWS),
            Call.of(lambda x: (x[:, 1 : (n := (x > 1).sum().item())], torch.arange(n), x * n), x),
        ],
        "shifts": [
            Call.of(lambda x, n: (x << n, x >> n, x << 3, x >> 1), large[:, None].to(dtype), counts.to(dtype))
            for dtype in (torch.uint8, torch.int32, torch.int64)
        ],
        "activations": [
            pointwise(functional.gelu),
            pointwise(lambda x: functional.gelu(x, approximate="tanh")),
            pointwise(functional.leaky_relu, 1.5),
            pointwise(functional.hardswish),
            pointwise(functional.softplus, 2, 3),
            pointwise(functional.celu, 0.5),
            pointwise(functional.rrelu),
            pointwise(torch.logit, 1e-3),
            pointwise(torch.clamp, 2, -1),
            pointwise(torch.nan_to_num, 1, 2, 3),
            pointwise(lambda x: torch.div(x, 0.1, rounding_mode="floor")),
        ],
        "casts": [pointwise(lambda x, to=to: x.to(to)) for to in (*OTHER_TYPES, torch.int32, torch.float16)]
        + [Call.of(Tensor.to, large, to) for to in (torch.bool, torch.uint8, torch.int32, torch.float32)]
        + [Call.of(lambda x: x[:, None] * torch.ones(2, dtype=torch.int64) + 0, large)]
        + [Call.of(compare, large, 2**24 + 1) for compare in (torch.eq, torch.gt)]
        + [Call.of(lambda x: (x.sum(dtype=torch.int32), x.cumsum(0, dtype=torch.uint8), x.max()), large)],
        "assignments": [
            Call.of(assigned, x, (slice(None), slice(1, None, 2)), normal(4, 3)),
            Call.of(assigned, x, -1, normal(6)),
            Call.of(assigned, x, (..., slice(2)), 0.5),
            Call.of(lambda x: assigned(x, x > 0, -1.0), x),
            Call.of(lambda x: x[:, [3, 0, -1]], x),
            Call.of(lambda x: x[[0, 1], :, [2, 5]], image),
            Call.of(lambda x: x[:, torch.tensor([True, False, True])], image),
            Call.of(lambda x: x.zero_() + x.detach().clone(), x),
            Call.of(lambda x: aten.alias(aten._unsafe_view(x, [24])), x),
            Call.of(lambda x: torch.empty_like(x).copy_(x) + x.new_empty(6).fill_(2), x),
        ],
        "masks": [
            Call.of(
                lambda x, m: functional.scaled_dot_product_attention(x, x, x, m > 0), heads, masked.float()
            ),
            Call.of(lambda x, m: functional.scaled_dot_product_attention(x, x, x, m), heads, masked.log()),
            Call.of(
                lambda x, m: x.masked_fill(m > 0, -math.inf).softmax(-1), normal(5, 5), (~masked).float()
            ),
        ],
        "run-time sizes": list(map(with_open_sizes, OF_ANY_SIZE)),
        "resizes": [
            Call.of(functional.interpolate, normal(1, 2, 50, 41), size, factor, mode)
            for mode in ("nearest", "nearest-exact", "bilinear", "area")
            for size, factor in ((None, 0.7), (None, 2), (None, 3), ((82, 26), None), ((30, 41), None))
        ],
        "filters": [
            Call.of(
                functional.interpolate, normal(1, 2, 20, 11), size, factor, mode, corners, antialias=antialias
            )
            for mode, antialias in (("bicubic", False), ("bicubic", True), ("bilinear", True))
            for size, factor, corners in (
                (None, 0.7, False),
                (None, 3, True),
                ((6, 26), None, False),
                ((1, 7), None, True),
            )
        ],
        "grids": [
            *(
                Call.of(
                    sampled_at(normal(2, *[5] * axes, axes).mul(8).round() / 8, mode, padding),
                    normal(2, 3, *[4] * axes),
                )
                for axes, modes in ((2, range(3)), (3, range(2)))
                for mode in modes
                for padding in range(3)
            ),
            Call.of(sampled_at(normal(2, 4, 3, 2), 0, 2, True, aten.grid_sampler_2d), image),
            Call.of(
                sampled_at(normal(1, 2, 4, 3, 3), 0, 1, True, aten.grid_sampler_3d), normal(1, 2, 3, 4, 5)
            ),
            *(
                Call.of(torch.grid_sampler, image, normal(2, 4, 3, 2).sqrt(), mode, padding, False)
                for mode in (0, 1)
                for padding in (1, 2)
            ),
            Call.of(functional.affine_grid, normal(2, 2, 3), (2, 1, 5, 4), False),
            Call.of(functional.affine_grid, normal(1, 3, 4), (1, 1, 1, 5, 4), True),
        ],
        "recurrent layers": [
            recurring(
                nn.LSTM(4, 5, 2, bidirectional=True), normal(6, 2, 4), (normal(4, 2, 5), normal(4, 2, 5) / 2)
            ),
            recurring(nn.LSTM(4, 3, proj_size=2), normal(3, 4)),
            recurring(nn.GRU(4, 9, batch_first=True, bias=False), normal(2, 5, 4)),
            recurring(nn.RNN(4, 3, 2, nonlinearity="relu"), normal(5, 4)),
            recurring(nn.RNN(4, 3, bidirectional=True), normal(5, 1, 4), normal(2, 1, 3)),
            *(recurring(cell(4, 3), normal(2, 4)) for cell in (nn.LSTMCell, nn.GRUCell, nn.RNNCell)),
        ],
        "spectra": [
            Call.of(
                lambda x: spectrum(x, 16, 5, window=torch.hann_window(16))[..., :-1].abs(), normal(2, 50)
            ),
            Call.of(lambda x: torch.view_as_real(spectrum(x, 15, None, 8, normalized=True).mT), normal(40)),
            Call.of(
                lambda x, w: (z := spectrum(x, 12, 3, 7, w, False, onesided=False)[0]).imag - 2 * z.real,
                normal(2, 30),
                normal(7),
            ),
            Call.of(lambda x: torch.stft(x, 8, return_complex=False), normal(3, 20)),
        ],
        "statistics": [
            Call.of(torch.var, x + 1000, 1),
            Call.of(torch.std, torch.full((3, 7), 0.1)),
            Call.of(functional.batch_norm, image, None, None, training=True),
            Call.of(functional.instance_norm, image),
            Call.of(functional.rms_norm, x * 1e-4, [6]),
            Call.of(lambda x: functional.avg_pool2d(x, 3, 2, 1, True, divisor_override=5), image),
            Call.of(lambda x: aten.norm.Scalar(x, 3) + aten.norm.ScalarOpt_dim(x, 2, [1]), x),
        ],
    }
