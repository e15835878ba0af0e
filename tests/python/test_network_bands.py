"""Random graphs against ONNX Runtime: whole, in bands and as streams. TILEWRIGHT_TEST_ALL runs many."""

import ctypes
import json
import mmap
import os
import random
import re

import numpy as np
import pytest

import tilewright
from onnx_models import as_list, imported, runtime_results
from sliding_graphs import SlidingGraph
from systems import TOOL, attempt, check
from tilewright import _arrays, _packed
from tilewright.onnx.importer.files import write_network

LIBC = ctypes.CDLL(None)
PAGE = mmap.PAGESIZE
SEEDS = range(150) if os.environ.get("TILEWRIGHT_TEST_ALL") else (0, 2)


def guarded_bytes(count):
    """All NaN, with a page that cannot be touched at each end. It meets one of them, by chance."""
    usable = -(-count // PAGE) * PAGE
    pages = np.frombuffer(mmap.mmap(-1, usable + 2 * PAGE), np.uint8)
    pages[:] = 255
    for guard in (pages, pages[-PAGE:]):
        assert LIBC.mprotect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(PAGE), 0) == 0
    return pages[PAGE + random.choice((0, usable - count)) :][:count]


def guarded(array):
    copy = guarded_bytes(array.nbytes).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@pytest.fixture(autouse=True)
def guarded_memory(monkeypatch):
    """Each call gets a new workspace, and each stream a new state, from `guarded_bytes`."""
    random.seed(0)
    monkeypatch.setattr(_arrays, "aligned_bytes", guarded_bytes)
    monkeypatch.setattr(_packed.PackedNetwork, "return_workspace", lambda *_: None)


def planned(path, *flags):
    """Gives the plan, or else the refusal's text."""
    done = attempt(TOOL, "plan", "--json", "--model", path, *flags, folder=path.parent)
    assert done.returncode in (0, 2), done.stderr
    return json.loads(done.stdout) if done.returncode == 0 else done.stderr


def tight_limit(graph, path):
    """A limit that only bands can meet at the typical sizes, or None if there is none."""
    whole = planned(path, "--memory=none")["tensor_bytes"]
    limit = whole * graph.dice.uniform(0.02, 0.6)
    while 64 <= limit < whole:
        plan = planned(path, f"--memory={int(limit)}")
        if isinstance(plan, dict) and plan["spans"] and plan["tensor_bytes"] <= limit:
            return int(limit)
        assert isinstance(plan, dict) or re.search("memory|limit", plan)
        limit *= 1.3
    return None


def assert_near(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 0, 2e-4 * max(np.abs(theirs).max(), 0.1), strict=True)


def streamed(graph, network, inputs):
    """Its pieces are of none, one or many rows. Each output must keep within its delay."""
    stream = network.stream(*(guarded(one) for name, one in inputs.items() if name == "voice"))
    whole = [inputs[one["name"]] for one in stream.inputs]
    most, results, start = graph.dice.choice((1, 4, 30, 500)), [], 0
    while start < whole[0].shape[2]:
        end, threads = start + graph.dice.randint(0, most), graph.dice.choice((0, 1, 5))
        results.append(
            as_list(stream.push(*(guarded(one[:, :, start:end]) for one in whole), threads=threads))
        )
        start = end
    results.append(as_list(stream.finish()))
    assert all(
        rest.shape[one["axis"]] <= one["delay"] for rest, one in zip(results[-1], stream.outputs, strict=True)
    )
    return [np.concatenate(parts, one["axis"]) for one, *parts in zip(stream.outputs, *results, strict=True)]


def written(graph, folder):
    write_network(imported(graph.model, graph.typical_shapes(graph.inputs)), path := folder / "model.network")
    return path


@pytest.mark.parametrize("seed", SEEDS)
def test_a_graph_of_fixed_sizes_in_bands(seed, tmp_path):
    graph = SlidingGraph(seed, is_open=False)
    if (limit := tight_limit(graph, path := written(graph, tmp_path))) is None:
        # Bands would save it nothing, as where it is shorter than its windows. But `check` takes them anyway.
        check("--model", path, folder=tmp_path)
        return
    network, inputs = tilewright.load(path, memory=limit), graph.drawn_inputs(graph.length)
    alone, together = (as_list(network(*map(guarded, inputs.values()), threads=one)) for one in (1, 64))
    assert_near(alone, runtime_results(graph.model, inputs))
    assert all(map(np.array_equal, alone, together))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_graph_of_any_length_whole_in_bands_and_as_a_stream(seed, tmp_path):
    graph = SlidingGraph(1000 + seed, is_open=True)
    path = written(graph, tmp_path)
    refusal = planned(path, "--stream")
    streams = isinstance(refusal, dict)
    assert streams or graph.may_not_stream, refusal
    network = tilewright.load(path, memory=tight_limit(graph, path), stream=streams)

    for length in [
        *range(1, 14),
        *graph.lengths,
        *(graph.dice.randint(14, 3 * graph.length) for _ in range(12)),
    ]:
        inputs = graph.drawn_inputs(length)
        try:
            found, why_not = as_list(network(*map(guarded, inputs.values()))), ""
        except ValueError as error:
            found, why_not = None, str(error)
        is_over_limit = bool(re.search("memory|limit", why_not))
        if found is None and not is_over_limit:
            assert length not in graph.lengths, why_not
            if streams:
                with pytest.raises(ValueError, match="cannot take"):
                    streamed(graph, network, inputs)
            continue
        assert not (is_over_limit and length == graph.length), why_not
        if (expected := results_or_none(graph.model, inputs)) is not None:
            assert_near(found or expected, expected)
        if streams and (expected or found):
            assert_near(streamed(graph, network, inputs), expected or found)


def results_or_none(model, inputs):
    """ONNX Runtime lacks a few cases that we have, such as a mirror that is as long as its axis."""
    try:
        return runtime_results(model, inputs)
    except Exception:
        return None
