"""Streams, limits on memory, progress and cancelling, through each front."""

import io
import json
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

import tilewright
from onnx_models import assert_agrees, model_of, node, normal, runtime_results, saved
from systems import ARM_GCC, QEMU, ROOT, TOOL, attempt, is_slow, needs, needs_zig, run, tool
from test_web import in_node
from tilewright import _network

LIMIT = 1 << 16


def echo(last="Identity"):
    """It has two inputs with a time axis, one without, and outputs at two rates. The length must be even."""
    nodes = [
        node("Conv", ["x", "w"], ["wide"], pads=[3, 3]),
        node("Conv", ["wide", "down"], ["low"], strides=[2]),
        node("ConvTranspose", ["low", "up"], ["high"], strides=[2]),
        node("Mul", ["z", "gain"], ["loud"]),
        node("Add", ["high", "loud"], ["sum"]),
        node(last, ["sum"], ["y"], name="last"),
    ]
    inputs = {"x": ["batch", 1, "time"], "z": ["batch", 1, "time"], "gain": [1]}
    weights = {"w": normal(8, 1, 7) / 3, "down": normal(1, 8, 2) / 4, "up": normal(1, 1, 2)}
    return model_of(nodes, inputs, weights, outputs=["y", "low"])


def inputs_of(batch, length):
    return {"x": normal(batch, 1, length), "z": normal(batch, 1, length, seed=1), "gain": np.float32([2])}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return saved(echo(), tmp_path_factory.mktemp("echo"))


@pytest.fixture(scope="module")
def network(path):
    return tilewright.load(path, memory=LIMIT)


def test_streams_share_a_network_and_keep_their_own_state(network):
    given = [inputs_of(1, 40), inputs_of(3, 40)]
    streams = [network.stream(one["gain"]) for one in given]
    results = [[], []]
    for start, end in ((0, 0), (0, 1), (1, 2), (2, 2), (2, 33), (33, 40)):
        for stream, one, own in zip(streams, given, results, strict=True):
            own.append(stream.push(one["x"][..., start:end], one["z"][..., start:end]))
    for stream, one, own in zip(streams, given, results, strict=True):
        # Row 29 is the last that has the 3 after it, and it ends a pair.
        assert [sum(piece.shape[2] for piece in some) for some in zip(*own[:5], strict=True)] == [30, 15]
        own.append(stream.finish())
        for *pieces, expected in zip(*own, runtime_results(echo(), one), strict=True):
            np.testing.assert_allclose(np.concatenate(pieces, 2), expected, atol=1e-5)
    assert [one.shape for one in network.stream(np.float32([1])).finish()] == [(1, 1, 0)] * 2


def test_large_copies_are_whole_however_few_threads_come(network):
    """The pool has fewer threads than are asked for, and those that it has may come too late."""
    given = inputs_of(40, 3000)
    stream = network.stream(given["gain"])
    pieces = stream.push(given["x"], given["z"], threads=200), stream.finish(threads=200)
    for *parts, expected in zip(*pieces, runtime_results(echo(), given), strict=True):
        np.testing.assert_allclose(np.concatenate(parts, 2), expected, atol=1e-5)


def test_a_stream_says_what_is_wrong_and_goes_on(network):
    x = normal(2, 1, 5)
    with pytest.raises(TypeError, match=r"stream takes 1 \(gain\), not 0"):
        network.stream()
    stream = network.stream(np.float32([1]))
    first = stream.push(x, x)[0]
    for pieces, words in (
        ((x[:1], x[:1]), "x has shape 1x1x5, and the network takes 2x1x5"),
        ((x, x[..., :4]), "z has shape 2x1x4, and the network takes 2x1x5"),
        ((x[0], x[0]), "x has shape 1x5"),
    ):
        with pytest.raises(ValueError, match=words):
            stream.push(*pieces)
    with pytest.raises(ValueError, match="must be a multiple of 2"):
        stream.finish()
    assert sum(one.shape[2] for one in (first, stream.push(x, x)[0], stream.finish()[0])) == 10
    with pytest.raises(ValueError, match="has finished"):
        stream.push(x, x)


def test_a_network_that_cannot_stream_is_refused_with_its_layer(tmp_path):
    refused = attempt(TOOL, "plan", "--stream", "--model", saved(echo("Softmax"), tmp_path), folder=tmp_path)
    assert refused.returncode == 2
    assert re.search(r"\by\b", refused.stderr)


def test_a_stream_sums_a_widely_dilated_layer_directly(tmp_path):
    nodes = [
        node("Conv", ["x", "w"], ["near"], dilations=[2]),
        node("Conv", ["near", "w"], ["y"], dilations=[32]),
    ]
    path = saved(model_of(nodes, {"x": [1, 16, "time"]}, {"w": normal(16, 16, 3)}), tmp_path)
    plan = tool("plan", "--json", "--stream", "--model", path, "--input=x=1x16x?9000", folder=tmp_path)
    assert re.findall(r"dilation=(\d+).*math=strict", plan) == ["32"]


def test_a_stream_is_never_of_another_model_than_was_loaded(path, tmp_path):
    network = tilewright.load(shutil.copy(path, tmp_path), memory=LIMIT)
    saved(echo("Neg"), tmp_path)
    with pytest.raises(RuntimeError, match="has changed since it was loaded"):
        network.stream(np.float32([1]))


def test_a_limit_holds_at_any_length_or_the_call_says_why_not(network):
    assert_agrees(network, echo(), inputs_of(1, 100_000))
    with pytest.raises(ValueError, match=r"the least that would do, which is \d"):
        network(*inputs_of(5000, 100).values())


def test_a_call_tells_its_progress_and_an_exception_cancels_it(network):
    given, seen = list(inputs_of(1, 100_000).values()), []
    expected = network(*given)

    def meddle(done):
        seen.append(done)
        network(*(-one for one in given))

    assert all(map(np.array_equal, network(*given, progress=meddle), expected))
    assert seen == sorted(seen)
    assert seen[0] < 0.5 < seen[-1] == 1
    with pytest.raises(ZeroDivisionError):
        network(*given, progress=lambda _: 1 / 0)


@pytest.fixture
def interruptible():
    """A shell starts a job in the background with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
def test_a_long_call_shows_a_bar_and_ctrl_c_ends_it(network, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def flush(self):
            if self.getvalue().endswith("%"):
                signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(_network, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with pytest.raises(KeyboardInterrupt):
        network(*inputs_of(1, 100_000).values())
    assert re.fullmatch(r"\r\x1b\[Krunning \[ +\] \d%\r\x1b\[K", terminal.getvalue())


@pytest.mark.parametrize(
    "flags",
    [
        [],
        pytest.param(["--system=web", "--emulator=node"], marks=[is_slow, needs_zig, needs("node")]),
        pytest.param(
            ["--target=aarch64", f"--cc={ARM_GCC}", f"--emulator={QEMU}"],
            marks=[is_slow, needs(ARM_GCC, "qemu-aarch64")],
        ),
    ],
)
def test_check_tries_bands_and_a_stream(path, flags):
    lines = tool(
        "check",
        "--model",
        path,
        "--stream",
        f"--memory={LIMIT}",
        "--input=x=?x1x?9000",
        *flags,
        folder=path.parent,
    )
    assert re.search(r"ok +output y in bands.*ok +output y as a stream.* 0 failed", lines, re.DOTALL)


@needs("cmake", "nm")
def test_a_push_on_one_thread_allocates_nothing_takes_no_lock_and_makes_no_system_call(path, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.22)
        project(streaming C)
        find_package(Tilewright REQUIRED)
        tilewright_add_network(net MODEL "{path}" MEMORY 64KiB STREAM)""")
    found_in = run(sys.executable, "-m", "tilewright", "--cmake-dir", folder=tmp_path).strip()
    run("cmake", "-Bbuild", f"-DTilewright_DIR={found_in}", folder=tmp_path)
    run("cmake", "--build", "build", folder=tmp_path)
    folder = tmp_path / "build/net.tilewright"

    # Whatever else the library takes from libc is wrapped, so a new need cannot be missed.
    needed = run("nm", "--undefined-only", "--format=just-symbols", "net.o", folder=folder).split()
    wrapped = [one for one in needed if not re.fullmatch(r"mem(cpy|move|set)|pthread_self|_.*", one)]
    assert "pthread_create" in wrapped
    takes, passes = ", ".join(f"long {one}" for one in "abcdef"), ", ".join("abcdef")
    (folder / "wrappers.c").write_text(
        "extern int is_pushing;\n"
        + "".join(
            f"long __real_{one}({takes});\nlong __wrap_{one}({takes}) {{\n"
            f"if (is_pushing) __builtin_trap();\nreturn __real_{one}({passes});\n}}\n"
            for one in wrapped
        )
    )
    sources = [ROOT / "tests/data/stream_caller.c", "wrappers.c", "net.o"]
    run("cc", "-I.", *sources, *(f"-Wl,--wrap={one}" for one in wrapped), "-lpthread", "-lm", folder=folder)

    def status_on(threads):
        return subprocess.run(
            ["./a.out", threads], cwd=folder, input=(folder / "net.safetensors").read_bytes()
        ).returncode

    if status_on("1") == 77:
        pytest.skip("this kernel cannot filter system calls")
    assert status_on("1") == 0
    assert status_on("2") < 0  # A second thread has to be started, which shows that the traps work.


@needs_zig
@needs("node")
def test_javascript_has_streams_progress_and_cancelling(path, tmp_path):
    flags = ["--model", path, "--system=web", "--stream", f"--memory={LIMIT}"]
    tool("build", *flags, "--name=net", folder=tmp_path)
    given = inputs_of(1, 40)
    script = f"""
        const net = await load({{ threads: 2 }});
        const [x, z] = {json.dumps([given[name].ravel().tolist() for name in "xz"])};
        const gain = {{ data: Float32Array.of(2), dims: [1] }};
        const piece = (all, start, end) =>
            ({{ data: Float32Array.from(all.slice(start, end)), dims: [1, 1, end - start] }});
        const [stream, other] = [net.stream({{ gain }}), net.stream({{ gain }})];
        const push = (start, end) => stream.push({{ x: piece(x, start, end), z: piece(z, start, end) }});
        const results = await Promise.all([push(0, 0), push(0, 1), push(1, 33)]);
        await other.push({{ x: floats(3, 1, 9), z: floats(3, 1, 9) }});
        await assert.rejects(stream.finish(), /RangeError: .* multiple of 2/);
        await assert.rejects(stream.push({{ x: floats(2, 1, 4), z: floats(2, 1, 4) }}), /takes .1, 1, 4./);
        await assert.rejects(stream.push({{ gain }}), /no input with a time axis called gain/);
        assert.throws(() => net.stream(), /gain must be given/);
        results.push(await push(33, 40), await stream.finish());
        await assert.rejects(stream.finish(), /has finished/);
        await other.release();
        assert.deepEqual((await net.stream({{ gain }}).finish()).y.dims, [1, 1, 0]);
        assert.equal(net.outputs[0].timeAxis, 2);
        const joined = (name) => results.flatMap((one) => [...one[name].data]);
        console.log(JSON.stringify([joined("y"), joined("low")]));

        const long = {{ x: floats(1, 1, 100000), z: floats(1, 1, 100000), gain }};
        const seen = [];
        await net.run(long, {{ onProgress: (done) => seen.push(done) }});
        assert.ok(seen[0] < 0.5 && seen.at(-1) === 1);
        const stop = new AbortController();
        const stopped = net.run(long, {{ signal: stop.signal, onProgress: () => stop.abort() }});
        await assert.rejects(stopped, /AbortError/);
        await assert.rejects(net.run(long, {{ signal: stop.signal }}), /AbortError/);
        await assert.rejects(net.run(long, {{ onProgress: () => assert.fail("its own") }}), /its own/);
        await assert.rejects(net.run({{ ...long, gain: {{ ...gain, dims: [1n] }} }}), /must be numbers/);
        assert.deepEqual((await net.run(long)).y.dims, [1, 1, 100000]);"""
    for found, expected in zip(
        json.loads(in_node(script, tmp_path)), runtime_results(echo(), given), strict=True
    ):
        np.testing.assert_allclose(found, expected.ravel(), atol=1e-5)
    assert "Streaming<Fixed, Pieces, Outputs>" in (tmp_path / "net.d.mts").read_text()
