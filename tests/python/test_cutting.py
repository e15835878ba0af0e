"""Holds networks in bands and streams to ONNX Runtime's whole ones, through their C functions."""

import ctypes
import json
import re
import subprocess
import sys

import numpy as np
import pytest

from onnx_models import model_of, node, normal, runtime_results, saved

OVER_LIMIT, CANCELLED, BAD_STREAM, END = 16, 17, 18, -1
Progress = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_double)


class Context(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("threads", ctypes.c_int),
        ("unused", ctypes.c_void_p * 5),
        ("progress", Progress),
    )


def tool(*words):
    return subprocess.run(
        [sys.executable, "-m", "tilewright", *map(str, words)], capture_output=True, text=True, check=False
    )


def memory_of(size):
    """It is aligned, and full of NaN."""
    spare = np.full(size + 64, 255, np.uint8)
    return spare[-spare.ctypes.data % 64 :][:size]


class Library:
    def __init__(self, model, folder, *flags):
        built = tool(
            "build",
            "--model",
            saved(model, folder),
            "--name",
            "net",
            "-o",
            folder,
            "--shared",
            "--emit",
            "json",
            *flags,
        )
        assert built.returncode == 0, built.stderr
        self.plan = json.loads((folder / "net.json").read_text())
        self.header = (folder / "net.h").read_text()
        self.functions = ctypes.CDLL(str(folder / "libnet.so"))
        self.context = Context(ctypes.sizeof(Context), 2)
        weights = np.fromfile(folder / "net.safetensors", np.uint8)
        no_shape = [None] if self.plan["shape_fields"] else []
        self.packed = memory_of(self.call("_packed_size", *no_shape))
        assert self.call("_pack", *no_shape, weights, len(weights), self.packed, None) == 0

    def call(self, suffix, *arguments):
        def converted(one):
            if isinstance(one, np.ndarray):
                return ctypes.c_void_p(one.ctypes.data)
            return ctypes.c_int64(one) if isinstance(one, int) else one and ctypes.byref(one)

        function = getattr(self.functions, "net" + suffix)
        function.restype = ctypes.c_size_t if suffix.endswith("_size") else ctypes.c_int
        return function(*map(converted, arguments))

    def shape_of(self, inputs):
        fields = {}
        for declared, given in zip(self.plan["inputs"], inputs, strict=True):
            fields |= zip(declared["shape"], given.shape, strict=True)
        return [np.int64([fields[name] for name in self.plan["shape_fields"]])][
            : len(self.plan["shape_fields"])
        ]

    def run(self, inputs, like):
        shape = self.shape_of(inputs)
        self.workspace = memory_of(self.call("_workspace_size", *shape, self.context))
        outputs = [np.full_like(one, 77) for one in like]
        return self.call("", *shape, *inputs, self.packed, self.workspace, *outputs, self.context), outputs

    def macro(self, name):
        return re.search(rf"#define net_{name} (.*)", self.header)[1]

    def stream(self, inputs, like, pieces):
        """Yields what each piece gives, and then the end."""
        shape, axes = self.shape_of(inputs), self.plan["stream"]
        state = memory_of(self.call("_stream_state_size", *shape))
        memory = self.packed, memory_of(self.call("_stream_workspace_size", *shape, self.context))
        timed = list(zip(inputs, axes["input_axes"], strict=True))
        fixed = [one.copy() for one, axis in timed if axis is None]
        assert self.call("_stream_start", *shape, state, *fixed, *memory, self.context) == 0
        for one in fixed:
            one.fill(np.nan)
        start = 0
        for length in [*pieces, END]:
            state = np.concatenate([state], out=memory_of(len(state)))
            memory[1].fill(255)
            lengths, given = np.zeros((2, len(like)), np.int64)
            assert self.call("_stream_lengths", state, length, lengths) == 0
            outputs = [
                np.full([*one.shape[:axis], count, *one.shape[axis + 1 :]], 77, one.dtype)
                for one, axis, count in zip(like, axes["output_axes"], lengths, strict=True)
            ]
            fed = [one.take(range(start, start + length), axis) for one, axis in timed if axis is not None]
            first = ("_stream_finish", state) if length == END else ("_stream_push", state, length, *fed)
            assert self.call(*first, *memory, *outputs, given, self.context) == 0
            assert list(given) == list(lengths)
            start += length
            yield outputs
        assert self.call("_stream_lengths", state, 1, lengths) == BAD_STREAM


def assert_close(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 0, 1e-4 * np.abs(theirs).max(), strict=True)


def assert_runs(library, model, *inputs):
    expected = runtime_results(model, dict(zip((one.name for one in model.graph.input), inputs, strict=True)))
    status, found = library.run(inputs, expected)
    assert status == 0
    assert_close(found, expected)


def assert_streams(library, model, inputs, longest_piece):
    expected = runtime_results(model, dict(zip((one.name for one in model.graph.input), inputs, strict=True)))
    facts = library.plan["stream"]
    length = inputs[0].shape[facts["input_axes"][0]]
    ends = np.random.default_rng(length).integers(0, longest_piece, length * 4, endpoint=True).cumsum()
    pieces = np.diff([0, *ends[ends < length], length]).tolist()
    given = list(library.stream(inputs, expected, pieces))
    axes = facts["output_axes"]
    assert_close([np.concatenate(parts, axis) for *parts, axis in zip(*given, axes, strict=True)], expected)
    name = "OUTPUT_1" if len(axes) > 1 else "OUTPUT"
    rows, period, slack = map(int, re.findall(r" (\d+)", library.macro(name + r"_MOST\(length\)")))
    counts = [outputs[0].shape[axes[0]] for outputs in given]
    assert all(count <= piece * rows // period + slack for count, piece in zip(counts, pieces, strict=False))
    assert counts[-1] <= int(library.macro(name + "_DELAY"))
    return counts


def unet(shape):
    """It has padding, a stride, a pool, a skip connection, a resize, and a layer that is held whole."""
    nodes = [
        node("Conv", ["x", "w1"], ["a"], pads=[1, 1, 1, 1]),
        node("MaxPool", ["a"], ["b"], kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]),
        node("GlobalAveragePool", ["b"], ["mean"]),
        node("Sub", ["b", "mean"], ["c"]),
        node("Resize", ["c", "", "twice"], ["d"], mode="linear"),
        node("Conv", ["x", "w1"], ["e"], pads=[2, 1, 0, 1]),
        node("Concat", ["d", "e"], ["f"], axis=1),
        node("Conv", ["f", "w2"], ["y"], pads=[1, 0, 2, 0], strides=[2, 1], dilations=[2, 1]),
    ]
    constants = {"w1": normal(8, 3, 3, 3), "w2": normal(2, 16, 3, 1), "twice": np.float32([1, 1, 2, 2])}
    return model_of(nodes, {"x": shape}, constants)


@pytest.fixture(scope="module")
def any_picture(tmp_path_factory):
    model = unet(["n", 3, "h", "w"])
    return Library(model, tmp_path_factory.mktemp("unet"), "--memory", "96KiB"), model


@pytest.mark.parametrize("shape", [(1, 3, 2, 2), (1, 3, 120, 18), (2, 3, 90, 10), (1, 3, 30, 70)])
def test_run_time_sizes_run_whole_or_in_bands(any_picture, shape):
    assert_runs(*any_picture, normal(*shape))


def test_a_shape_over_the_limit_gets_a_status(any_picture):
    library, _ = any_picture
    shape, why = library.shape_of([normal(1, 3, 400, 400)]), ctypes.create_string_buffer(300)
    assert library.call("_workspace_size", *shape, None) == 0
    assert library.call("_check_shape", *shape, why, len(why)) == OVER_LIMIT
    assert re.search(r"the layer '\w+' sets the least that would do, which is \d+ bytes", why.value.decode())


@pytest.mark.parametrize("rows", [4, 120])
def test_a_call_reports_its_progress_and_can_be_cancelled(any_picture, rows):
    library, model = any_picture
    x, shares = normal(1, 3, rows, 18), []
    like = runtime_results(model, {"x": x})
    try:
        library.context.progress = Progress(lambda _, done: shares.append(done) or 0)
        assert library.run([x], like)[0] == 0
        assert shares == sorted(shares)
        assert (shares[0], shares[-1], len(set(shares)) > 4) == (0, 1, True)
        library.context.progress = Progress(lambda _, done: shares.append(done) or done > 0.3)
        assert library.run([x], like)[0] == CANCELLED
        assert 0.3 < shares[-1] < 1
    finally:
        library.context.progress = Progress()


def test_a_limit_is_refused_with_the_least_that_would_do(tmp_path):
    nodes = [
        node("Pad", ["x", "p"], ["a"], mode="reflect"),
        node("Conv", ["a", "w"], ["b"]),
        node("DepthToSpace", ["b"], ["y"], blocksize=2, mode="CRD"),
    ]
    model = model_of(
        nodes, {"x": (1, 2, 41, 9)}, {"w": normal(8, 2, 5, 3), "p": np.int64([0, 0, 4, 1, 0, 0, 2, 1])}
    )
    refused = tool("plan", "--model", saved(model, tmp_path), "--memory", 100)
    least = int(re.search(r"the least is (\d+), and the layer '\w+' sets it", refused.stderr)[1])
    assert (
        refused.returncode,
        tool("plan", "--model", tmp_path / "model.onnx", "--memory", least - 1).returncode,
    ) == (2, 2)
    library = Library(model, tmp_path, "--memory", least)
    assert (library.plan["tensor_bytes"], library.plan["spans"][0]["rows"]) == (least, 86)
    assert_runs(library, model, normal(1, 2, 41, 9))


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    nodes = [
        node("Concat", ["history", "x"], ["a"], axis=2),
        node("Conv", ["a", "w1"], ["b"], pads=[6, 6], dilations=[3]),
        node("Slice", ["b", "one", "before_last", "time"], ["c"]),
        node("Add", ["c", "speaker"], ["d"]),
        node("ConvTranspose", ["d", "w2"], ["e"], strides=[4], pads=[2, 3]),
        node("AveragePool", ["e"], ["f"], kernel_shape=[4], strides=[3], pads=[1, 1]),
        node("Resize", ["f", "", "twice"], ["y"], mode="linear"),
        node("Transpose", ["d"], ["g"], perm=[2, 0, 1]),
        node("GRU", ["g", "w3", "w4"], ["z"], hidden_size=2),
    ]
    constants = {
        **{"w1": normal(4, 2, 3), "w2": normal(4, 3, 9), "w3": normal(1, 6, 4) / 4, "w4": normal(1, 6, 2)},
        **{
            "one": np.int64([1]),
            "before_last": np.int64([-2]),
            "time": np.int64([2]),
            "twice": np.float32([1, 1, 2]),
        },
    }
    inputs = {"x": ["n", 2, "t"], "history": ["n", 2, 2], "speaker": ["n", 4, 1]}
    model = model_of(nodes, inputs, constants, ["y", "z"])
    return Library(model, tmp_path_factory.mktemp("voice"), "--stream", "--memory", "32KiB"), model


@pytest.mark.parametrize(
    ("batch", "length", "piece"), [(1, 1, 1), (2, 40, 1), (1, 3000, 50), (2, 9000, 6000)]
)
def test_a_streams_pieces_are_the_whole(voice, batch, length, piece):
    inputs = normal(batch, 2, length), normal(batch, 2, 2), normal(batch, 4, 1)
    assert_streams(*voice, inputs, piece)
    assert_runs(*voice, *inputs)


def test_a_stream_gives_all_that_is_certain(voice):
    library, model = voice
    inputs = [normal(1, 2, 30), normal(1, 2, 2), normal(1, 4, 1)]
    like = runtime_results(model, dict(zip(("x", "history", "speaker"), inputs, strict=True)))
    # The first convolution never looks ahead, so z gets the history's two more, less the slice's one.
    assert [len(z) for _, z in library.stream(inputs, like, [1, 1, 28])] == [2, 1, 28, 4]


def test_layers_that_run_across_each_frame_stream(tmp_path):
    """Time is the batch of the attention and of the recurrent layer."""
    nodes = [
        node("Gather", ["table", "x"], ["a"]),
        node("Transpose", ["a"], ["keys"], perm=[0, 2, 1]),
        node("MatMul", ["a", "keys"], ["scores"]),
        node("Softmax", ["scores"], ["weights"]),
        node("MatMul", ["weights", "a"], ["b"]),
        node("Transpose", ["b"], ["c"], perm=[1, 0, 2]),
        node("RNN", ["c", "w", "r"], ["y"], hidden_size=2, direction="reverse"),
    ]
    constants = {"table": normal(5, 4), "w": normal(1, 2, 4), "r": normal(1, 2, 2)}
    x = np.random.default_rng(0).integers(-5, 5, (300, 3))
    model = model_of(nodes, {"x": x}, constants)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "t"
    library = Library(model, tmp_path, "--stream", "--memory", "8KiB")
    assert any(step["problem"].startswith("attention") for step in library.plan["band_steps"])
    assert_streams(library, model, [x], 9)
    assert_runs(library, model, x)


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (node("ReduceMean", ["x", "time"], ["y"]), "'y' needs all of its input along time"),
        (node("Pad", ["x", "pads"], ["y"], mode="wrap"), "'y' needs all of its input along time"),
        (
            node(
                "Resize",
                ["x", "", "twice"],
                ["y"],
                mode="linear",
                coordinate_transformation_mode="align_corners",
            ),
            "'y' depends on the length of the whole input",
        ),
    ],
)
def test_a_layer_that_cannot_stream_is_named(tmp_path, layer, reason):
    constants = {"time": np.int64([2]), "pads": np.int64([0, 0, 1] * 2), "twice": np.float32([1, 1, 2])}
    refused = tool(
        "plan", "--stream", "--model", saved(model_of([layer], {"x": [1, 2, "t"]}, constants), tmp_path)
    )
    assert (refused.returncode, reason in refused.stderr) == (2, True)


def test_a_batch_is_cut_between_its_images(tmp_path):
    nodes = [node("Conv", ["x", "w"], ["a"], pads=[1] * 4), node("GlobalMaxPool", ["a"], ["y"])]
    model = model_of(nodes, {"x": (23, 2, 16, 16)}, {"w": normal(8, 2, 3, 3)})
    library = Library(model, tmp_path, "--memory", "64KiB")
    assert [span["rows"] for span in library.plan["spans"]] == [23]
    assert_runs(library, model, normal(23, 2, 16, 16))


def test_a_stream_may_round_a_pools_length_up(tmp_path):
    pool = node("MaxPool", ["x"], ["y"], kernel_shape=[3], strides=[2], pads=[1, 0], ceil_mode=1)
    planned = tool(
        "plan", "--json", "--stream", "--model", saved(model_of([pool], {"x": [1, 2, "t"]}), tmp_path)
    )
    stream = json.loads(planned.stdout)["stream"]
    assert (stream["rates"], stream["delays"]) == ([[1, 2]], [1])


def test_a_volume_past_two_to_the_31_takes_no_more_memory_for_its_depth(tmp_path):
    nodes = [node("Conv", [a, "w"], [b], pads=[1] * 6) for a, b in ("xa", "ay")]

    def tensor_bytes(depth):
        model = model_of(nodes, {"x": (1, 8, depth, 256, 256)}, {"w": normal(8, 8, 3, 3, 3)})
        return json.loads(tool("plan", "--json", "--model", saved(model, tmp_path)).stdout)["tensor_bytes"]

    assert tensor_bytes(500) == tensor_bytes(5000) <= 256 << 20


@pytest.mark.parametrize("math", ["fast", "strict"])
def test_a_chains_layers_take_turns_in_the_same_memory(tmp_path, math):
    """A residual, a stride, a wide window and a second output each leave other rows to be parked."""
    nodes = [node("Conv", [f"t{i}", "w"], [f"t{i + 1}"], pads=[i % 3, 1, 2 - i % 3, 1]) for i in range(24)]
    nodes += [
        node("Add", ["t24", "t22"], ["a"]),
        node("MaxPool", ["a"], ["b"], kernel_shape=[3, 1], strides=[2, 1]),
        node("Conv", ["b", "w"], ["y"], dilations=[3, 1]),
    ]
    shape = [1, 16, 2001, 16]
    model = model_of(nodes, {"t0": shape}, {"w": normal(16, 16, 3, 3) / 12}, ["y", "t9"])
    library = Library(model, tmp_path, "--memory", "1MiB", "--math", math)
    assert_runs(library, model, normal(*shape))
    (span,) = library.plan["spans"]
    # A row has 1 KiB, so a band for each of the 24 layers would not fit.
    assert span["band_rows"] * 24 > 1024
