"""Attention as a kernel of its own, and in the forms in which models write it."""

import itertools
import json
import random
import subprocess
import sys

import numpy as np
import pytest

import tilewright
from onnx_models import imported, loaded, model_of, node, normal, runtime_results
from sampling import sample
from tilewright.onnx.importer.files import write_network

BATCH, HEADS, QUERIES, KEYS, CHANNELS = 2, 3, 19, 23, 8


def problems_of(path):
    plan = subprocess.check_output([sys.executable, "-m", "tilewright", "plan", "--json", "--model", path])
    return [step["problem"] for step in json.loads(plan)["steps"]]


def problems_in(model, folder):
    write_network(imported(model), folder / "model.network")
    return problems_of(folder / "model.network")


def exact(q, k, v, is_seen=True):
    scores = np.where(is_seen, q.astype(float) @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights @ v / weights.sum(-1, keepdims=True)


class Spelled:
    """A model whose inputs and output have the positions before the heads, as a linear layer's do."""

    SCALES = ("queries", "keys", "both", "product", "quotient", "learned")
    MASKS = ("none", "added", "chosen", "filled", "two")
    FORMS = tuple(itertools.product(SCALES, MASKS, *[(False, True)] * 3))

    def __init__(self, scale, mask, is_folded, clears_nan, is_flipped):
        self.nodes, self.constants = [], {}
        self.inputs = {
            name: normal(BATCH, length, HEADS, CHANNELS, seed=seed)
            for seed, (name, length) in enumerate({"q": QUERIES, "k": KEYS, "v": KEYS}.items())
        }
        q, k, v = (self.add("Transpose", name, perm=[0, 2, 1, 3]) for name in "qkv")
        if is_folded:
            q, k, v = (self.add("Reshape", one, [BATCH * HEADS, -1, CHANNELS]) for one in (q, k, v))
        factor = np.float32(CHANNELS ** (-0.25 if scale == "both" else -0.5))
        q = self.add("Mul", q, factor) if scale in ("queries", "both") else q
        k = self.flipped(k, is_folded)
        k = self.add("Mul", factor, k) if scale in ("keys", "both") else k
        scores = self.add("MatMul", q, k)
        if scale in ("product", "learned"):
            scores = self.add("Mul", scores, factor if scale == "product" else np.float32(0.3))
        scores = self.add("Div", scores, 1 / factor) if scale == "quotient" else scores
        if mask != "none":
            scores = self.masked(self.add("Reshape", scores, [BATCH, HEADS, QUERIES, KEYS]), mask)
            scores = self.add("Reshape", scores, [-1, QUERIES, KEYS]) if is_folded else scores
        weights = self.add("Softmax", scores, axis=-1)
        if clears_nan:
            weights = self.add("Where", self.add("IsNaN", weights), np.float32(0), weights)
        if is_flipped:
            y = self.add("MatMul", self.flipped(v, is_folded), self.flipped(weights, is_folded))
            y = self.flipped(y, is_folded)
        else:
            y = self.add("MatMul", weights, v)
        self.add("Transpose", self.add("Reshape", y, [BATCH, HEADS, QUERIES, CHANNELS]), perm=[0, 2, 1, 3])
        self.model = model_of(self.nodes, self.inputs, self.constants)

    def add(self, op, *arguments, **attributes):
        names = [
            one if isinstance(one, str) else f"c{len(self.nodes)}_{i}" for i, one in enumerate(arguments)
        ]
        self.constants |= {name: one for name, one in zip(names, arguments, strict=True) if name is not one}
        self.nodes.append(node(op, names, [result := f"t{len(self.nodes)}"], **attributes))
        return result

    def flipped(self, x, is_folded):
        return self.add("Transpose", x, perm=[0, 2, 1] if is_folded else [0, 1, 3, 2])

    def masked(self, scores, kind):
        """The second sequence is masked throughout."""
        is_seen = normal(BATCH, 1, 1, KEYS) > [[[[0]]], [[[9]]]]
        if kind in ("chosen", "filled"):
            self.inputs["mask"] = is_seen
            return self.add("Where", "mask", scores, np.float32(-np.inf if kind == "chosen" else -1e4))
        self.inputs["mask"] = np.where(is_seen, 0, -np.inf).astype(np.float32)
        scores = self.add("Add", normal(HEADS, QUERIES, KEYS), scores) if kind == "two" else scores
        return self.add("Add", scores, self.add("Expand", "mask", [BATCH, 1, QUERIES, KEYS]))


@pytest.mark.parametrize("form", sample(Spelled.FORMS, 24), ids=str)
def test_a_spelled_form_is_one_kernel_with_no_copy(form, tmp_path):
    (problem,) = problems_in(Spelled(*form).model, tmp_path)
    assert problem.startswith("attention ")
    assert ("mul(" in problem) == (form[0] == "learned")


@pytest.mark.parametrize("form", sample(Spelled.FORMS, 3), ids=str)
def test_a_spelled_form_keeps_its_meaning(form, tmp_path):
    spelled = Spelled(*form)
    spelled.inputs["q"][0, 1, 0, 2] = spelled.inputs["v"][0, 3, 1, 4] = np.nan
    spelled.inputs["v"][1, 5, 2, 0] = np.inf
    (expected,) = runtime_results(spelled.model, spelled.inputs)
    assert np.isfinite(expected).mean() > 0.3
    np.testing.assert_allclose(loaded(spelled.model, tmp_path)(*spelled.inputs.values()), expected, 0, 1e-5)


def test_scores_that_something_else_reads_are_stored(tmp_path):
    spelled = Spelled("product", "none", False, False, False)
    (weights,) = (one.output[0] for one in spelled.nodes if one.op_type == "Softmax")
    model = model_of(spelled.nodes, spelled.inputs, spelled.constants, [spelled.nodes[-1].output[0], weights])
    assert not any("attention" in problem for problem in problems_in(model, tmp_path))


def test_a_softmax_along_the_queries_is_not_attention(tmp_path):
    nodes = [node("MatMul", "xx", "s"), node("Softmax", "s", "w", axis=1), node("MatMul", "wx", "y")]
    assert not any("attention" in one for one in problems_in(model_of(nodes, {"x": (2, 5, 5)}), tmp_path))


def test_scores_may_outnumber_the_elements_of_a_tensor(tmp_path):
    nodes = [
        node("Transpose", "x", "t"),
        node("MatMul", "xt", "s"),
        node("Mul", "sc", "z"),
        node("Softmax", "z", "w"),
        node("MatMul", "wx", "y"),
    ]
    x = normal(65536, 1)
    y = loaded(model_of(nodes, {"x": ("n", 1)}, {"c": np.float32(1)}), tmp_path, inputs={"x": "?65536x1"})(x)
    rows = random.Random(0).sample(range(len(x)), 20)
    np.testing.assert_allclose(y[rows], exact(x[rows], x, x), 0, 1e-4)


def test_scores_that_are_stored_are_limited(tmp_path):
    lines = [
        "tilewright network 2",
        "x = input shape=65536x2",
        "t = transpose(x) order=1,0",
        "s = matmul(x, t)",
    ]
    (path := tmp_path / "model.network").write_text("\n".join([*lines, "output s"]))
    with pytest.raises(ValueError, match=r"s: .* tensor has fewer than 2\^31 elements"):
        tilewright.load(path, memory="none")


def test_a_kernel_takes_its_lengths_from_the_arrays():
    attend = tilewright.compile("attention input=4x?x8 key=2x?x8 value=2x?x5 causal=true")
    for queries, keys in ((3, 3), (70, 400), (400, 70)):
        q, k, v = normal(4, queries, 8), normal(2, keys, 8), normal(2, keys, 5)
        expected = exact(q, k.repeat(2, 0), v.repeat(2, 0), np.tri(queries, keys, dtype=bool))
        np.testing.assert_allclose(attend(q, k, v), expected, 0, 1e-5)
    with pytest.raises(ValueError, match="a row for each key"):
        attend(q, k, v[:, 1:])


def test_the_weights_are_as_accurate_as_exp():
    """The second key scores zero, so the ratio of the two weights is the exponential of the first score."""
    x = np.linspace(-90, 0, 1 << 18, dtype=np.float32)[:, None]
    attend = tilewright.compile(f"attention input={len(x)}x1 key=2x1 value=2x2")
    both = attend(x, np.float32([[1], [0]]), np.eye(2, dtype=np.float32)).astype(float)
    np.testing.assert_allclose(both[:, :1] / both[:, 1:], np.exp(x.astype(float)), 2**-21, 2**-120)


@pytest.mark.parametrize("form", ["operator", "spelled"])
def test_freeze_takes_grouped_heads_of_any_length(form):
    torch = pytest.importorskip("torch")
    from tilewright.torch import freeze

    class Attend(torch.nn.Module):
        def forward(self, q, k, v):
            if form == "operator":
                return torch.nn.functional.scaled_dot_product_attention(
                    q, k, v, is_causal=True, enable_gqa=True
                )
            k, v = (one[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2) for one in (k, v))
            return (q @ k.mT * 0.25).softmax(-1) @ v

    def inputs(length):
        return tuple(
            torch.from_numpy(normal(2, heads, length, 8, seed=i)) for i, heads in enumerate((4, 2, 2))
        )

    frozen = freeze(Attend(), inputs(40), dynamic=True)
    for length in (40, 7, 300):
        torch.testing.assert_close(frozen(*inputs(length)), Attend()(*inputs(length)), rtol=0, atol=1e-5)
