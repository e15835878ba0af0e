"""Holds each operator that `freeze` takes to PyTorch. `dev.py test --freeze` runs them all.

Every sample's graph is evaluated, and read by the tool. Generating kernels is slow, so only a few get them.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict

import pytest

torch = pytest.importorskip("torch")

import sampling  # noqa: E402
import tilewright  # noqa: E402
from operator_samples import ENTRIES, Call, calls_of, faults, own_calls, translated  # noqa: E402
from tilewright.torch._aten import chance  # noqa: E402
from tilewright.torch._aten.evaluation import evaluate  # noqa: E402
from tilewright.torch._aten.table import TABLE  # noqa: E402
from tilewright.torch._aten.values import TYPE_WORDS, Graph  # noqa: E402
from tilewright.torch._aten.writer import Writer  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")

RUNS_ALL = bool(os.environ.get("TILEWRIGHT_TEST_ALL"))
MOST_SAMPLES = None if RUNS_ALL else 24
MOST_PORTS = 64
OWN_CALLS = own_calls()

# Where the samples of an operator are, if not in an entry of op_db that bears its name.
ELSEWHERE = {
    "_native_batch_norm_legit": "statistics",
    "_native_batch_norm_legit_no_training": "nn.functional.batch_norm",
    "_to_copy": "casts",
    "_trilinear": "nn.functional.bilinear",
    "convolution": "nn.functional.conv2d",
    "im2col": "nn.functional.unfold",
    "linalg_cross": "linalg.cross",
    "linalg_vector_norm": "linalg.vector_norm",
    "log_sigmoid": "nn.functional.logsigmoid",
    "rrelu_with_noise_functional": "activations",
    "special_entr": "special.entr",
    "stft": "spectra",
    "torchvision": "boxes",
    "one_hot": "indices from data",
    "arange": "run-time sizes",
    "scalar_tensor": "run-time sizes",
    "__lshift__": "shifts",
    "__rshift__": "shifts",
    "tilewright": "recurrent layers",
    **dict.fromkeys(("grid_sampler", "grid_sampler_2d", "grid_sampler_3d", "affine_grid_generator"), "grids"),
    **dict.fromkeys(("upsample_bicubic2d", "_upsample_bicubic2d_aa", "_upsample_bilinear2d_aa"), "filters"),
    "upsample_linear1d": "nn.functional.interpolate.linear",
    "upsample_bilinear2d": "nn.functional.interpolate.bilinear",
    "upsample_trilinear3d": "nn.functional.interpolate.trilinear",
    **dict.fromkeys(("_unsafe_view", "alias", "copy", "detach", "index", "zero"), "assignments"),
    **dict.fromkeys(("empty_like", "new_empty", "fill"), "assignments"),
    **dict.fromkeys(("empty", "full", "ones", "zeros"), "run-time sizes"),
    **dict.fromkeys(("instance_norm", "norm"), "statistics"),
    **{f"upsample_nearest{n}d": "nn.functional.interpolate.nearest" for n in (1, 2, 3)},
    **{f"_upsample_nearest_exact{n}d": "nn.functional.interpolate.nearest-exact" for n in (1, 2, 3)},
    **{f"max_pool{n}d_with_indices": f"nn.functional.max_pool{n}d" for n in (1, 2, 3)},
}


def operator_of(entry):
    return entry.partition(".")[0]


def witness_of(operator):
    """The group of samples that must go through the operator's translation."""
    plain = operator.strip("_")
    names = ELSEWHERE.get(operator), plain, f"nn.functional.{plain}", f"torch.ops.aten.{operator}.default"
    variants = (name for name, info in ENTRIES.items() if info.name in names)
    return next((name for name in (*names, *variants) if name in ENTRIES or name in OWN_CALLS), None)


WITNESSED = defaultdict(set)
for entry, translation in TABLE.items():
    # Random numbers have a test of their own, and torchvision may not be installed.
    if translation.__module__ != chance.__name__ and ("boxes" in OWN_CALLS or "torchvision" not in entry):
        WITNESSED[witness_of(operator_of(entry))].add(operator_of(entry))


def test_every_translated_operator_has_samples():
    assert not WITNESSED.get(None)


def written(graph, path):
    writer = Writer()
    path.write_text(writer.text(graph))
    path.with_suffix(".weights.safetensors").write_bytes(writer.weights())
    return path


def in_batches(graphs):
    """As few graphs as a network file's limits allow. One with run-time sizes stays alone."""
    batch = Graph([], [], {}, [])
    for graph in graphs:
        if graph.typical:
            yield graph
            continue
        if max(len(batch.inputs + graph.inputs), len(batch.outputs + graph.outputs)) > MOST_PORTS:
            yield batch
            batch = Graph([], [], {}, [])
        batch.inputs += graph.inputs
        batch.outputs += graph.outputs
        batch.margins += graph.margins
    yield from [batch] if batch.outputs else []


def assert_tool_agrees(graph, path):
    """The reader works out every shape and type again."""
    command = [sys.executable, "-m", "tilewright", "plan", "--json", "--model", written(graph, path)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    types = [one["dtype"] for one in json.loads(done.stdout)["outputs"]]
    assert types == [TYPE_WORDS[value.dtype] for value in graph.outputs]


def on_kernels(graph, path):
    network = tilewright.load(written(graph, path), math="strict", progress=False)
    return lambda inputs: [network(*inputs)] if len(graph.outputs) == 1 else network(*inputs)


def chosen_groups():
    """An entry for unwritten memory has no right answer."""
    entries = sorted(name for name in ENTRIES if not re.search("empty|resize_", name))
    witnesses = [name for name in entries if name in WITNESSED]
    return [*OWN_CALLS, *(entries if RUNS_ALL else sampling.sample(witnesses, 6))]


@pytest.mark.parametrize("group", chosen_groups())
def test_a_sample_is_refused_or_gets_pytorchs_result(group, tmp_path):
    taken = translated(OWN_CALLS[group] if group in OWN_CALLS else calls_of(ENTRIES[group], MOST_SAMPLES))
    assert len(taken) == len(OWN_CALLS.get(group, taken))
    assert WITNESSED.get(group, set()) <= {operator_of(entry) for call, _ in taken for entry in call.entries}
    certain = [(call, graph) for call, graph in taken if not graph.draws()]
    assert not [
        one for call, graph in certain for one in faults(call, lambda x, graph=graph: evaluate(graph, x))
    ]

    path = tmp_path / "samples.network"
    for graph in in_batches(graph for _, graph in taken):
        assert_tool_agrees(graph, path)
    if RUNS_ALL and group in (*OWN_CALLS, *WITNESSED):
        for call, graph in taken if group in OWN_CALLS else (taken[0], taken[len(taken) // 2]):
            assert not faults(call, on_kernels(graph, path))


DRAWS = [
    lambda x: torch.rand(x.shape),
    lambda x: torch.rand_like(x.bfloat16()),
    lambda x: torch.randn(x.shape, generator=None),
    lambda x: torch.randn_like(x) - torch.randn_like(x),
    lambda x: x.uniform_(-3, 5),
    lambda x: x.half().uniform_(1, 2),
    lambda x: x.normal_(2, 3),
    lambda x: torch.normal(x, 4 * x),
    lambda x: x.exponential_(3),
    lambda x: x.bernoulli(),
    lambda x: x.bernoulli_(0.9),
    lambda x: torch.nn.functional.dropout(x, 0.75),
    lambda x: torch.randint(-2, 5, x.shape),
    lambda x: torch.randint(2**50, x.shape) % 4,
    lambda x: torch.randint_like(x, 3),
]


def test_random_numbers_have_pytorchs_distributions(tmp_path):
    """By the test of Kolmogorov and Smirnov, which equal distributions fail once in a million times."""
    count = 40_000
    torch.manual_seed(0)
    taken = translated([Call.of(draw, torch.full([count], 0.25)) for draw in DRAWS])
    assert len(taken) == len(DRAWS)
    drawing = {operator_of(entry) for entry, one in TABLE.items() if one.__module__ == chance.__name__}
    assert drawing <= {operator_of(entry) for call, _ in taken for entry in call.entries}
    for number, (call, graph) in enumerate(taken):
        (ours,), (theirs,) = evaluate(graph, call.inputs, seed=7), call(call.inputs)
        if theirs.dtype != torch.float32:
            ours = ours.to(theirs.dtype)
        ours, theirs = ours.double().sort().values, theirs.double().sort().values
        both = torch.cat([ours, theirs])
        gap = (torch.searchsorted(ours, both) - torch.searchsorted(theirs, both)).abs().max() / count
        assert gap < 2.7 * (2 / count) ** 0.5, number
    for graph in in_batches(graph for _, graph in taken):
        assert_tool_agrees(graph, tmp_path / "draws.network")
