"""Recurrent layers, grid samples and filtered resizes give what ONNX Runtime and PyTorch do."""

import random

import numpy as np
import pytest

from onnx_models import (
    as_list,
    assert_agrees,
    imported,
    loaded,
    model_of,
    node,
    normal,
    runtime_results,
    steps_of,
)
from sampling import sample
from tilewright.onnx.importer.resize import CROP, RULES
from tilewright.onnx.importer.values import ModelError

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
ACTIVATIONS = {
    **dict.fromkeys(("Relu", "Tanh", "Sigmoid", "Softsign", "Softplus"), 0),
    **dict.fromkeys(("LeakyRelu", "ThresholdedRelu", "Elu"), 1),
    **dict.fromkeys(("Affine", "ScaledTanh", "HardSigmoid"), 2),
}


def random_layer(seed):
    """The model, whose length and batch are left to run time, and a function that draws its inputs."""
    dice = random.Random(seed)
    op, direction = dice.choice(list(GATES)), dice.choice(("forward", "reverse", "bidirectional"))
    ways, units, width = 1 + (direction == "bidirectional"), dice.randint(1, 40), dice.randint(1, 9)
    keys = {"direction": direction, "hidden_size": units}
    optional = {"clip": 0.7, **{"GRU": {"linear_before_reset": 1}, "LSTM": {"input_forget": 1}}.get(op, {})}
    keys |= {key: value for key, value in optional.items() if dice.random() < 0.4}
    if dice.random() < 0.5:
        names = dice.choices(list(ACTIVATIONS), k=max(GATES[op] - 1, 1) * ways)
        keys["activations"] = names = names[:1] * ways if op == "RNN" else names
        for least, key in enumerate(("activation_alpha", "activation_beta"), 1):
            if numbers := [dice.uniform(0.1, 0.6) for name in names if ACTIVATIONS[name] >= least]:
                keys[key] = numbers
    rows = GATES[op] * units
    shapes = {
        "w": (ways, rows, width),
        "r": (ways, rows, units),
        "b": (ways, 2 * rows),
        "p": (ways, 3 * units),
    }
    constants = {
        name: normal(*shape) / np.float32(2 * (units + width) ** 0.5) for name, shape in shapes.items()
    }
    some = [
        name if dice.random() < 0.6 else ""
        for name in ("b", "lengths", "h", "c", "p")[: 5 if op == "LSTM" else 3]
    ]
    outputs = ["y", "last_h", "last_c"][: 3 if op == "LSTM" else 2]

    def inputs(length, batch):
        given = {name: normal(ways, batch, units, seed=i) for i, name in enumerate("hc")}
        given["lengths"] = np.int32([dice.choice((0, length, dice.randint(1, length))) for _ in range(batch)])
        return {"x": normal(length, batch, width), **{name: given[name] for name in some if name in given}}

    layer = node(op, ["x", "w", "r", *some], outputs, **keys)
    model = model_of([layer], inputs(1, 1), constants, outputs)
    for value in model.graph.input:
        for axis, name in {"x": {0: "t", 1: "n"}, "lengths": {0: "n"}}.get(value.name, {1: "n"}).items():
            value.type.tensor_type.shape.dim[axis].dim_param = name
    return model, inputs


@pytest.mark.parametrize("seed", sample(range(40), 1))
def test_a_random_recurrent_layer_is_onnx_runtimes(seed, tmp_path):
    model, inputs = random_layer(seed)
    network = loaded(model, tmp_path, inputs={"x": f"?5x?{1 + seed % 7}x{inputs(1, 1)['x'].shape[2]}"})
    for sizes in ((1, 1), (2, 7), (6, 3)):
        assert_agrees(network, model, inputs(*sizes))


def plain_layer(op="RNN", *more, **keys):
    ways = 2 if keys.get("direction") == "bidirectional" else 1
    weights = {"w": normal(ways, 3 * GATES[op], 2), "r": normal(ways, 3 * GATES[op], 3)}
    return [node(op, ["x", "w", "r", *more], ["y"], hidden_size=3, **keys)], weights


def test_a_length_outside_the_sequence_fails_the_call(tmp_path):
    nodes, weights = plain_layer("RNN", "", "lengths")
    inputs = {"x": normal(4, 2, 2), "lengths": np.int32([4, 0])}
    assert_agrees(network := loaded(model := model_of(nodes, inputs, weights), tmp_path), model, inputs)
    for lengths in ([5, 1], [2, -1]):
        with pytest.raises(Exception, match="outside its axis"):
            network(inputs["x"], np.int32(lengths))


def test_a_layer_takes_a_length_that_was_found_in_the_data(tmp_path):
    (layer,), weights = plain_layer("LSTM", direction="bidirectional")
    picking = [
        node("NonZero", ["keep"], ["at"]),
        node("Squeeze", ["at", "first"], ["rows"]),
        node("Gather", ["all", "rows"], ["x"]),
    ]
    inputs = {"all": normal(9, 2, 2), "keep": np.arange(9) % 3 > 0}
    model = model_of([*picking, layer], inputs, weights | {"first": np.int64([0])})
    assert_agrees(network := loaded(model, tmp_path), model, inputs)
    assert network(inputs["all"], np.zeros(9, bool)).shape == (0, 2, 2, 3)


def test_a_long_sequence_takes_no_more_kernels(tmp_path):
    nodes, weights = plain_layer("LSTM", direction="bidirectional")
    short, long = (steps_of(tmp_path, nodes, [length, 1, 2], weights) for length in (3, 100_000))
    assert len(short) == len(long)
    assert [step.split()[0] for step in long].count("lstm") == 1


@pytest.mark.parametrize(
    ("op", "keys", "reason"),
    [
        ("RNN", {"activations": ["LeakyRelu"]}, "is given no alpha"),
        ("GRU", {"activations": ["Sigmoid", "ThresholdedRelu"]}, "is given no alpha"),
        ("GRU", {"activations": ["Sigmoid", "Gelu"]}, "the activation Gelu"),
        ("LSTM", {"activations": ["Sigmoid"]}, "1 activations, not 3"),
        (
            "RNN",
            {"direction": "bidirectional", "activations": ["Tanh", "Elu"], "activation_alpha": [0.0, 2.0]},
            "more numbers",
        ),
    ],
)
def test_a_layer_whose_meaning_is_in_doubt_is_refused(op, keys, reason):
    nodes, weights = plain_layer(op, **keys)
    with pytest.raises(ModelError, match=reason):
        imported(model_of(nodes, {"x": [4, 1, 2]}, weights))


SAMPLINGS = [
    (axes, mode, padding, corners)
    for axes, modes in ((2, ("nearest", "linear", "cubic")), (3, ("nearest", "linear")))
    for mode in modes
    for padding in ("zeros", "border", "reflection")
    for corners in (0, 1)
]


@pytest.mark.parametrize(("axes", "mode", "padding", "corners"), sample(SAMPLINGS, 2))
def test_a_grid_sample_is_onnx_runtimes(axes, mode, padding, corners, tmp_path):
    nodes = [node("GridSample", ["x", "grid"], ["y"], mode=mode, padding_mode=padding, align_corners=corners)]
    model = model_of(nodes, {"x": ["n", 3, *"abc"[:axes]], "grid": ["n", *"def"[:axes], axes]}, opset=20)
    network, dice = loaded(model, tmp_path, inputs={"x": "?2x3" + "x?8" * axes}), random.Random(0)
    for turn in range(40):
        x = normal(2, 3, *(dice.choice((2, 4, 5, 8, 13)) for _ in range(axes)))
        grid = normal(2, *(dice.randint(1, 12) for _ in range(axes)), axes) * np.float32(1 + turn % 3)
        # Eighths fall on elements, and halfway between them.
        assert_agrees(network, model, {"x": x, "grid": np.round(grid * 8) / 8 if turn % 2 else grid})

    wild = np.float32([np.nan, np.inf, -np.inf, 3e38, -1e12])
    grid = np.stack([wild, *[np.zeros_like(wild)] * (axes - 1)], 1).reshape(1, *[1] * (axes - 1), -1, axes)
    found = network(np.full((1, 3, *[4] * axes), 7, np.float32), grid)[0, 0].ravel()
    np.testing.assert_allclose(
        found, [np.nan] + [{"zeros": 0, "border": 7, "reflection": np.nan}[padding]] * 4, 1e-5
    )


FILTERS = [
    (rule, mode, antialias, excludes, given)
    for rule in RULES
    for mode, antialias in (("cubic", 0), ("cubic", 1), ("linear", 1))
    for excludes in (0, 1)
    for given in ("sizes", "scales")
    if rule != CROP
]


@pytest.mark.parametrize(("rule", "mode", "antialias", "excludes", "given"), sample(FILTERS, 2))
def test_a_filtered_resize_is_onnx_runtimes(rule, mode, antialias, excludes, given, tmp_path):
    keys = {
        "mode": mode,
        "antialias": antialias,
        "exclude_outside": excludes,
        "cubic_coeff_a": -0.5 if excludes else -0.75,
    }
    inputs = ["x", "", "", "to"] if given == "sizes" else ["x", "", "by"]
    nodes = [
        node("Shape", ["like"], ["to"]),
        node("Resize", inputs, ["y"], coordinate_transformation_mode=rule, **keys),
    ]
    model = model_of(
        nodes, {"x": [1, 2, "a", "b"], "like": [1, 2, "c", "d"]}, {"by": np.float32([1, 1, 1.1, 0.4])}
    )
    network = loaded(model, tmp_path, inputs={"x": "1x2x?30x?40", "like": "1x2x?50x?20"})
    dice = random.Random(1)
    for _ in range(150):
        most = dice.choice(((4, 4), (12, 12), (40, 40), (3, 300), (300, 3)))
        x, like = (normal(1, 2, *(dice.randint(1, one) for one in most)) for _ in range(2))
        if given == "sizes" or x.shape[3] > 2:
            (expected,) = runtime_results(model, {"x": x, "like": like})
            np.testing.assert_allclose(network(x, like), expected, 0, 1e-4, strict=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("way", sample(("freeze", "torchscript", "dynamo"), 1))
def test_a_pytorch_model_of_these_layers_runs_at_any_size(way, tmp_path):
    torch = pytest.importorskip("torch")
    from torch import nn
    from torch.nn import functional

    import tilewright
    from tilewright.torch import freeze

    class Reader(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = nn.LSTM(12, 10, 2, bidirectional=True, batch_first=True)
            self.gru = nn.GRU(20, 7, bias=False)

        def forward(self, image, theta):
            # `torch.export` fixes the size of an affine grid.
            grid = functional.affine_grid(
                theta, image.shape if way == "torchscript" else (2, 3, 6, 5), align_corners=False
            )
            straight = functional.grid_sample(image, grid, align_corners=False)
            line = functional.interpolate(
                image, (4, image.shape[3] // 2), mode="bicubic", antialias=way != "torchscript"
            )
            words, (_, cells) = self.lstm(line.flatten(1, 2).transpose(1, 2))
            return *self.gru(words.transpose(0, 1)), cells, straight

    # The newer exporter fixes the length of a sequence, which here is the width.
    def inputs(side):
        return torch.from_numpy(normal(2, 3, *(side, 11)[:: 1 if way == "dynamo" else -1])), torch.from_numpy(
            normal(2, 2, 3)
        )

    torch.manual_seed(0)
    model, path = Reader().eval(), tmp_path / "model.onnx"
    if way == "freeze":
        network = freeze(model, inputs(18), dynamic=True)
    else:
        names = {
            "input_names": ["image", "theta"],
            "dynamic_axes": {"image": {2 if way == "dynamo" else 3: "side"}},
        }
        torch.onnx.export(model, inputs(18), path, opset_version=20, dynamo=way == "dynamo", **names)
        network = tilewright.load(path)
    for side in (18, 9, 61):
        with torch.no_grad():
            for found, expected in zip(as_list(network(*inputs(side))), model(*inputs(side)), strict=True):
                np.testing.assert_allclose(found, expected, 0, 1e-4)
