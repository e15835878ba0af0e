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
from tilewright.torch._aten.values import Failure, Graph, ancestors
from tilewright.torch._aten.walk import Walk
from tilewright.torch._export import exported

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
REARRANGED = "upsample_.*linear|(batch|group|instance|layer)_norm|(var|std)_mean|stft"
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
        """Tensors of the first one's type, and floating ones, are inputs."""
        leaves, structure = tree_flatten((args, kwargs))
        tensors = [one for one in leaves if isinstance(one, Tensor) and one.numel() > 0]
        inputs = {id(one): one for one in tensors if one.is_floating_point() or one.dtype == tensors[0].dtype}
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
            program = exported(Calls(calls), inputs, [range(one.dim()) for one in inputs if is_open])
    except Exception:
        return translated(calls[:half]) + translated(calls[half:]) if half else []
    walk = Walk(program, str)
    whole = walk.graph([f"x{index}" for index in range(len(inputs))], inputs)
    ends = program.graph.find_nodes(op="output")[0].args[0]
    rest, outputs, found = iter(whole.inputs), iter(zip(whole.outputs, ends, strict=True)), []
    for call in calls:
        own, results = [next(rest) for _ in call.inputs], [next(outputs) for _ in call(call.inputs)]
        places = [index for index, (value, _) in enumerate(results) if is_whole(value)]
        if places:
            nodes = {node for index in places for node in sources_of(results[index][1])}
            margins = [one for one in walk.assumptions() if not isinstance(one, int)]
            graph = Graph(own, [results[index][0] for index in places], whole.typical, margins)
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
    changes += [lambda x, one=one: sprinkled(x, one) for one in (math.inf, -math.inf, math.nan)]
    for change in changes if any(one.dtype == torch.float32 for one in call.inputs) else ():
        yield [change(x) if index == 0 else x for index, x in enumerate(call.inputs)]
        if len(call.inputs) > 1:
            yield [
                change(x) if index > 0 and x.is_floating_point() else x for index, x in enumerate(call.inputs)
            ]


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
    if not dtype.is_floating_point:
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
    """Describes the first result of `run` that is not PyTorch's."""
    for number, inputs in enumerate(variations(call)):
        if not (expected := references(call, inputs)):
            continue
        for ours, *theirs in zip(run(inputs), *expected, strict=True):
            if ours.shape != theirs[0].shape:
                return [f"{call}: the shape is {ours.shape}, not {theirs[0].shape}"]
            if (wrong := wrong_elements(call, ours, theirs)).any():
                given = [x.expand(ours.shape) for x in inputs] if call.is_pointwise else []
                shown = [one[wrong][:4].tolist() for one in (ours, *theirs, *given)]
                return [f"{call}, variation {number}: {shown[0]}, not {shown[1:]}"]
    return []


def sampled(info, dtype, most):
    """The samples of an entry of op_db that PyTorch itself takes."""
    if dtype not in info.supported_dtypes("cpu"):
        return []
    torch.manual_seed(0)
    calls = []
    for sample in info.sample_inputs("cpu", dtype):
        with suppress(Exception):
            call = Call.of(info.op, sample.input, *sample.args, **sample.kwargs)
            calls += [call] if call.inputs and call(call.inputs) else []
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


def whole(pairs):
    """Which part of a bin an infinite sample spoils depends on the FFT's order, so here it spoils both."""
    return pairs + 0 * pairs.flip(-1)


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
]


def own_calls():
    """For what op_db does not reach, or not with the arguments that models give."""
    x, image, heads = normal(4, 6), normal(2, 3, 9, 7), normal(2, 2, 5, 4)
    masked = torch.ones(5, 5, dtype=torch.bool).tril(-2)
    large = torch.tensor([0, 1, -1, 255, 256, 2**24, 2**24 + 1, 2**31, -(2**40) - 1])
    return {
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
        + [Call.of(compare, large, 2**24 - 1) for compare in (torch.eq, torch.gt)],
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
        "spectra": [
            Call.of(
                lambda x: spectrum(x, 16, 5, window=torch.hann_window(16))[..., :-1].abs(), normal(2, 50)
            ),
            Call.of(
                lambda x: whole(torch.view_as_real(spectrum(x, 15, None, 8, normalized=True).mT)), normal(40)
            ),
            Call.of(
                lambda x, w: (z := spectrum(x, 12, 3, 7, w, False, onesided=False)[0]).imag - 2 * z.real,
                normal(2, 30),
                normal(7),
            ),
            Call.of(lambda x: whole(torch.stft(x, 8, return_complex=False)), normal(3, 20)),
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
