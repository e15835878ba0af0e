"""Operators that the importer spells in others: Einsum, the Fourier transforms, scatters and sequences.

Many random cases are worked out with NumPy from the imported network, and one of each kind runs in kernels.
"""

import os
import random

import numpy as np
import pytest

from network_meaning import results_of
from onnx_models import assert_agrees, imported, loaded, model_of, node, normal, runtime_results
from tilewright.onnx.importer.values import ModelError

CASES = 3000 if os.environ.get("TILEWRIGHT_TEST_ALL") else 150


def ours(dice, nodes, arrays, constants=None, opset=20):
    """Makes some inputs constants, and leaves some extents to run time. One of 1 may have to broadcast."""
    fixed = {name: one for name, one in arrays.items() if dice.random() < 0.25}
    inputs = {
        name: [
            f"{name}{axis}" if size > 1 and dice.random() < 0.4 else size
            for axis, size in enumerate(one.shape)
        ]
        for name, one in arrays.items()
        if name not in fixed
    }
    typical = {
        name: "x".join(
            f"?{extent}" if size != extent else str(size)
            for size, extent in zip(shape, arrays[name].shape, strict=True)
        )
        for name, shape in inputs.items()
        if shape
    }
    network = imported(model_of(nodes, inputs, fixed | (constants or {}), opset=opset), typical)
    return results_of(network, arrays)[0]


def assert_close(found, expected, case):
    limit = 2e-5 * max(np.abs(expected).max(), 1)
    np.testing.assert_allclose(found, expected, 0, limit, err_msg=str(case))
    assert found.shape == expected.shape, case


def random_equation(dice):
    extents = {letter: dice.randint(1, 4) for letter in "abAZk"}
    outer = [dice.randint(1, 3) for _ in range(dice.randint(0, 2))]
    terms, shapes = [], []
    for _ in range(dice.randint(1, 4)):
        letters = dice.choices(list(extents), k=dice.randint(0, 4))
        own = {letter: 1 if dice.random() < 0.1 else extents[letter] for letter in letters}
        shape = [own[letter] for letter in letters]
        if dice.random() < 0.4:
            place = dice.randint(0, len(letters))
            letters.insert(place, "...")
            shape[place:place] = [dice.choice((1, size, size)) for size in outer[dice.randint(0, 1) :]]
        terms.append("".join(letters))
        shapes.append(shape)
    equation = ", ".join(terms)
    if dice.random() < 0.7:
        used = sorted(set(equation) & set(extents))
        result = dice.sample(used, dice.randint(0, len(used)))
        result.insert(dice.randint(0, len(result)), "..." if "..." in equation else "")
        equation += " -> " + "".join(result)
    return equation, shapes


def test_einsum_is_numpys():
    for seed in range(CASES):
        equation, shapes = random_equation(dice := random.Random(seed))
        arrays = {f"x{i}": np.asarray(normal(*shape, seed=i)) for i, shape in enumerate(shapes)}
        found = ours(dice, [node("Einsum", list(arrays), ["y"], equation=equation)], arrays)
        assert_close(found, np.einsum(equation, *arrays.values()), (seed, equation, shapes))


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij,j.k", "malformed"),
        ("ij", "does not match"),
        ("ijk,jk", "does not match"),
        ("ij,jk->ii", "repeats an index"),
        ("ij,jk->z", "no input has"),
        ("ij,ij", "extents 2 and 3 do not agree"),
    ],
)
def test_a_bad_equation_is_refused(equation, message):
    with pytest.raises(ModelError, match=message):
        imported(model_of([node("Einsum", ["a", "b"], ["y"], equation=equation)], {"a": [2, 3], "b": [3, 2]}))


def test_einsum_runs_at_any_sizes_that_agree(tmp_path):
    nodes = [node("Einsum", ["a", "b"], ["y"], equation="nijj,njik->kn")]
    model = model_of(nodes, {"a": ["n", "i", "j", "j"], "b": ["n", "p", "q", 5]})
    network = loaded(model, tmp_path)
    for n, i, j in ((2, 3, 4), (1, 5, 1)):
        assert_agrees(network, model, {"a": normal(n, i, j, j), "b": normal(n, j, i, 5)})
    with pytest.raises(ValueError, match="cannot take"):
        network(normal(2, 3, 4, 4), normal(2, 3, 4, 5))


def as_complex(x):
    return x[..., 0] + (1j * x[..., 1] if x.shape[-1] == 2 else 0)


def as_pairs(z):
    return np.stack([z.real, z.imag], -1)


def test_a_dft_is_numpys():
    for seed in range(CASES):
        dice = random.Random(seed)
        inverse, onesided, opset = dice.randint(0, 1), dice.randint(0, 1), dice.choice((17, 20))
        shape = [dice.randint(2, 9) for _ in range(dice.randint(1, 3))]
        x = normal(*shape, 1 + inverse if onesided else dice.randint(1, 2))
        axis, length = dice.randrange(len(shape)), dice.randint(1, 12)
        written = axis - dice.choice((0, x.ndim))
        keys = {"inverse": inverse, "onesided": onesided} | ({"axis": written} if opset < 20 else {})
        nodes = [node("DFT", ["x", "length", "axis"][: 2 + (opset == 20)], ["y"], **keys)]
        function = [[np.fft.fft, np.fft.ifft], [np.fft.rfft, np.fft.irfft]][onesided][inverse]
        expected = function(as_complex(x), length, axis)
        expected = expected[..., None] if inverse and onesided else as_pairs(expected)
        assert_close(ours(dice, nodes, {"x": x}, {"length": length, "axis": written}, opset), expected, seed)


def test_an_stft_is_numpys():
    for seed in range(CASES):
        dice = random.Random(seed)
        length, step, onesided = dice.randint(1, 20), dice.randint(1, 9), dice.randint(0, 1)
        x = normal(dice.randint(1, 3), length + dice.randint(0, 30), 1 if onesided else dice.randint(1, 2))
        arrays = {"x": x} | ({"window": normal(length)} if dice.random() < 0.7 else {})
        inputs = ["x", "step", "window" * ("window" in arrays), "length"]
        frames = np.lib.stride_tricks.sliding_window_view(as_complex(x), length, 1)[:, ::step]
        expected = (np.fft.rfft if onesided else np.fft.fft)(frames * arrays.get("window", 1))
        nodes = [node("STFT", inputs, ["y"], onesided=onesided)]
        assert_close(ours(dice, nodes, arrays, {"step": step, "length": length}), as_pairs(expected), seed)


def test_a_sound_goes_to_its_spectra_and_back_at_any_length(tmp_path):
    nodes = [
        node("STFT", ["x", "step", "window"], ["spectra"]),
        node("DFT", ["spectra", "", "axis"], ["frames"], inverse=1, onesided=1),
    ]
    constants = {"step": 5, "window": np.hanning(20).astype(np.float32), "axis": 2}
    model = model_of(nodes, {"x": ["n", "samples"]}, constants, ["spectra", "frames"], opset=20)
    network = loaded(model, tmp_path)
    for shape in ((1, 20), (2, 333)):
        assert_agrees(network, model, {"x": normal(*shape)}, 1e-5)
        assert not network(normal(*shape))[0][:, :, (0, -1), 1].any()


def random_scatter(dice):
    """Returns the operator, its attributes, the tensor's shape, the indices and the updates' shape."""
    shape = [dice.randint(1, 40 if dice.random() < 0.2 else 5) for _ in range(dice.randint(1, 3))]
    keys = {"reduction": dice.choice(("none", "none", "add", "mul", "min", "max"))}

    def positions(extent):
        start = dice.randrange(extent)
        run = range(start, dice.randint(start + 1, extent))
        chosen = run if dice.random() < 0.5 else dice.sample(range(extent), dice.randint(1, extent))
        return np.array(chosen) - dice.choice((0, extent))

    if dice.random() < 0.5:
        depth = dice.randint(1, len(shape))
        indices = np.stack(np.meshgrid(*map(positions, shape[:depth]), indexing="ij"), -1)
        if dice.random() < 0.4:
            rows = indices.reshape(-1, depth).tolist()
            indices = np.array(dice.sample(rows, dice.randint(1, len(rows))))
        return "ScatterND", keys, shape, indices, [*indices.shape[:-1], *shape[depth:]]
    axis = dice.randrange(len(shape))
    line = positions(shape[axis])
    others = [
        size if dice.random() < 0.8 else dice.randint(1, size) for i, size in enumerate(shape) if i != axis
    ]
    indices = np.broadcast_to(line, (*others, len(line)))
    if dice.random() < 0.4:
        indices = np.random.default_rng(dice.randrange(99)).permuted(indices, axis=-1)
    indices = np.moveaxis(indices, -1, axis)
    return "ScatterElements", keys | {"axis": axis}, shape, indices, list(indices.shape)


def test_a_scatter_with_constant_indices_is_onnx_runtimes():
    for seed in range(CASES):
        op, keys, shape, indices, updated = random_scatter(random.Random(seed))
        arrays = {"x": normal(*shape), "updates": normal(*updated, seed=1)}
        model = model_of([node(op, ["x", "i", "updates"], ["y"], **keys)], arrays, {"i": indices})
        (found,) = results_of(imported(model), arrays)
        np.testing.assert_array_equal(found, runtime_results(model, arrays)[0], str(seed), strict=True)


def test_parts_of_a_tensor_of_any_size_are_written_and_read(tmp_path):
    nodes = [
        node("SplitToSequence", ["x"], ["rows"], keepdims=0),
        node("SequenceAt", ["rows", "last"], ["row"]),
        node("SequenceErase", ["rows"], ["fewer"]),
        node("SequenceInsert", ["fewer", "row", "first"], ["turned"]),
        node("ConcatFromSequence", ["turned"], ["stacked"], axis=0, new_axis=1),
        node("Gather", ["x", "ends"], ["columns"], axis=2),
        node("Shape", ["columns"], ["shape"]),
        node("Expand", ["pair", "shape"], ["indices"]),
        node("ScatterElements", ["stacked", "indices", "columns"], ["marked"], axis=2),
        node("Unsqueeze", ["row", "axes"], ["update"]),
        node("ScatterND", ["marked", "middle", "update"], ["y"], reduction="add"),
    ]
    constants = {"last": -1, "first": 0, "ends": [-1, 0], "pair": [-2, -1], "axes": [0], "middle": [[1]]}
    model = model_of(nodes, {"x": [3, "height", "width"]}, constants)
    network = loaded(model, tmp_path)
    for shape in ((3, 1, 3), (3, 4, 9)):
        assert_agrees(network, model, {"x": normal(*shape)}, 0)


@pytest.mark.parametrize(
    ("split", "keepdims"), [(None, 1), (None, 0), (1, 0), (3, 1), (7, 1), ([1, 4, 2], 1)]
)
def test_a_tensor_is_split_into_a_sequence_as_in_onnx_runtime(split, keepdims):
    nodes = [
        node(
            "SplitToSequence",
            ["x", "split"][: 1 + (split is not None)],
            ["parts"],
            axis=-1,
            keepdims=keepdims,
        ),
        node("SequenceLength", ["parts"], ["count"]),
        node("SequenceAt", ["parts", "last"], ["y"]),
    ]
    model = model_of(nodes, arrays := {"x": normal(2, 7)}, {"split": split or 0, "last": -1}, ["y", "count"])
    for found, expected in zip(
        results_of(imported(model), arrays), runtime_results(model, arrays), strict=True
    ):
        np.testing.assert_array_equal(found, expected, strict=True)
