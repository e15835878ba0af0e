"""Modules for the web, in Node and in Chromium."""

import json
import shutil
import struct

import numpy as np
import pytest

from browser import chromium, served
from onnx_models import model_of, node, normal, runtime_results, saved
from systems import (
    ROOT,
    TOOL,
    attempt,
    check,
    check_small_model,
    is_slow,
    needs,
    needs_zig,
    run,
    small_model,
    tool,
)

pytestmark = [needs_zig, needs("node")]

RELAXED = "--experimental-wasm-relaxed-simd"
PRELUDE = """import assert from "node:assert/strict";
    import { load } from "./net.mjs";
    const floats = (...dims) => ({ data: new Float32Array(dims.reduce((a, b) => a * b)), dims });
"""


def in_node(script, folder, *flags):
    """The script must also end by itself, with its Workers still there."""
    return run("node", *flags, "--input-type=module", "-e", PRELUDE + script, folder=folder)


def relaxing_flags(folder):
    """Later versions of Node have relaxed SIMD without the flag, and may not know it."""
    return [RELAXED] if attempt("node", RELAXED, "-e", "", folder=folder).returncode == 0 else []


def build_network(text, folder):
    (folder / "net.network").write_text(f"tilewright network 2\n{text}")
    tool("build", "--model=net.network", "--name=net", "--system=web", folder=folder)


def test_a_network_has_onnx_runtimes_tensors_and_results(tmp_path):
    model = small_model()
    tool("build", "--model", saved(model, tmp_path), "--name=net", "--system=web", folder=tmp_path)
    pictures = [normal(1, 3, height, 6, seed=height) for height in (5, 40, 1)]
    script = f"""
        const seen = [];
        const net = await load({{ threads: 2, onProgress: (progress) => seen.push(progress) }});
        assert.equal(seen[0].loaded, 0);
        assert.equal(seen.at(-1).loaded, seen[0].total);
        assert.deepEqual(Object.entries(net.metadata), [["__proto__", 'a "quote", </script> and a\\nline']]);
        const limit = {{ data: Float32Array.of(2), dims: [1] }};
        const pictures = {json.dumps([one.ravel().tolist() for one in pictures])}.map((values) =>
            ({{ data: Float32Array.from(values), dims: [1, 3, values.length / 18, 6] }}));
        const results = await Promise.all(pictures.map((one) => net.run({{ limit, "the picture": one }})));
        assert.equal(limit.data[0], 2);
        const listed = (_, one) => ArrayBuffer.isView(one) ? Array.from(one, Number) : one;
        console.log(JSON.stringify(results, listed));

        const refuses = (one, words) => assert.rejects(net.run({{ limit, "the picture": one }}), words);
        await refuses(floats(1, 4, 5, 6), /RangeError: the picture has the shape .1, 4, .* .1, 3, 5, 6./);
        await refuses(floats(3, 5, 6), /the network takes .1, 3, height, 6./);
        await refuses(floats(1, 3, 0, 6), /cannot take height=0: height must be positive/);
        await refuses({{ data: new Float32Array(7), dims: [1, 3, 5, 6] }}, /has 7 elements, .* needs 90/);
        await refuses({{ data: new Int32Array(90), dims: [1, 3, 5, 6] }}, /TypeError: .* Float32Array/);
        await refuses(undefined, /the input the picture must be given/);
        await assert.rejects(net.run({{ x: limit }}), /no input called x; there are the picture, limit/);
        await assert.rejects(load({{ threads: -1 }}), /threads must be/);
        await assert.rejects(load({{ weights: "model.onnx" }}), /model.onnx is cut short, or belongs/);
        const other = await load();
        await other.release();
        await assert.rejects(other.run({{ limit, "the picture": floats(1, 3, 1, 6) }}), /released/);"""
    for flags in ([], relaxing_flags(tmp_path)):
        for picture, result in zip(pictures, json.loads(in_node(script, tmp_path, *flags)), strict=True):
            wanted = runtime_results(model, {"the picture": picture, "limit": np.float32([2])})
            found = [np.reshape(result[name]["data"], result[name]["dims"]) for name in ("7", "places")]
            np.testing.assert_allclose(found[0], wanted[0], atol=1e-4)
            np.testing.assert_array_equal(found[1], wanted[1])
            assert [one["type"] for one in result.values()] == ["float32", "int64"]
    assert '"the picture": Input<"float32">' in (tmp_path / "net.d.mts").read_text()


def test_a_size_from_the_data_gets_its_room_or_a_clear_error(tmp_path):
    text = """count = input shape=1 dtype=i64
        length = find(count) typical=10
        s = seed
        noise = random(s) count={length} stream=0
        output noise"""
    build_network(text, tmp_path)
    script = """
        const net = await load();
        const draw = async (count, seed) =>
            (await net.run({ count: { data: BigInt64Array.of(count), dims: [1] } }, { seed })).noise;
        const long = await draw(5000n, 5);
        assert.deepEqual(long.dims, [5000]);
        assert.ok(Math.abs(long.data.reduce((a, b) => a + b) / 5000 - 0.5) < 0.03);
        assert.deepEqual((await draw(3n, 5n)).data, long.data.slice(0, 3));
        assert.notDeepEqual(await draw(9n), await draw(9n));
        assert.deepEqual((await draw(0n)).dims, [0]);
        // The second needs 2^32 bytes, which 32 bits would take for none.
        for (const count of [600_000_000n, 2n ** 30n]) {
            await assert.rejects(draw(count), /RangeError: out of memory/);
        }
        await assert.rejects(draw(-1n), RangeError);
        assert.deepEqual(await draw(5000n, 5), long);"""
    in_node(script, tmp_path)
    check("--model=net.network", "--system=web", "--emulator=node", folder=tmp_path)


def test_a_workspace_past_32_bits_is_not_taken_for_a_small_one(tmp_path):
    text = """n = size typical=8
        x = input shape={n}x1
        row = reshape(x) shape=1x{n}
        table = mul(x, row)
        y = softmax(table) axes=1
        sums = reduce(y) kind=max axes=0
        output sums"""
    build_network(text, tmp_path)
    script = """
        const net = await load();
        await assert.rejects(net.run({ x: floats(32769, 1) }), /out of memory: the workspace/);
        assert.deepEqual((await net.run({ x: floats(4, 1) })).sums.data, new Float32Array(4).fill(0.25));"""
    in_node(script, tmp_path)
    refused = attempt(
        TOOL, "build", "--name=k", "pad input=1x1x30000x30000 padding=1,1", "--system=web", folder=tmp_path
    )
    assert refused.returncode == 2
    assert "2 GiB" in refused.stderr


def test_a_list_of_kernels(tmp_path):
    (tmp_path / "list.txt").write_text(
        "sum: conv input=1x1x? weight=1x1x2\nedge: pad input=2 padding=1 mode=replicate"
    )
    tool("build", "--list=list.txt", "--name=net", "--system=web", folder=tmp_path)
    script = """
        const library = await load();
        const input = Float32Array.of(1, 2, 3, 4);
        await assert.rejects(library.run("net_sum", { input }, { width: 4 }), /pack the weights/);
        await library.pack("net_sum", { weight: Float32Array.of(1, 10) });
        const { output } = await library.run("net_sum", { input }, { width: 4 });
        assert.deepEqual(output, Float32Array.of(21, 32, 43));
        await assert.rejects(library.run("net_sum", { input }, { width: 5 }), /input must have 5 elements/);
        await assert.rejects(library.run("net_sum", { input }, { width: 1 }), /window is larger/);
        const padded = await library.run("net_edge", { input: input.subarray(2) });
        assert.deepEqual(padded, { output: Float32Array.of(3, 3, 4, 4) });"""
    in_node(script, tmp_path)


def test_check_runs_in_node(tmp_path):
    emulator = " ".join(["node", *relaxing_flags(tmp_path)])
    check_small_model("--system=web", "--emulator", emulator, folder=tmp_path)
    kernels = ["--list", ROOT / "tests/kernels/targets.txt", "--only=winograd,fold_f16,smooth_steps"]
    check(*kernels, "--system=web", "--emulator", emulator, folder=tmp_path)
    # Relaxed SIMD's own minimum would turn a NaN into 6.
    check("elementwise input=4099 steps=relu6", "--system=web", "--emulator", emulator, folder=tmp_path)


@is_slow
@pytest.mark.parametrize("is_relaxed", [False, True])
def test_many_problems_in_node(is_relaxed, tmp_path):
    flags = ["--system=web", "--emulator", " ".join(["node", *relaxing_flags(tmp_path) * is_relaxed])]
    for name in ("targets", "steps", "streaming", "sequential"):
        check("--list", ROOT / f"tests/kernels/{name}.txt", *flags, folder=tmp_path)
    check("--random=300", *flags, folder=tmp_path)


@needs("chromium")
def test_the_example_page_classifies_a_picture_that_is_dropped_on_it(tmp_path):
    site = shutil.copytree(ROOT / "examples/web", tmp_path / "site")
    nodes = [
        node("Conv", ["picture", "w"], ["colours"]),
        node("GlobalAveragePool", ["colours"], ["means"]),
        node("Flatten", ["means"], ["scores"]),
        node("Softmax", ["scores"], ["chances"]),
    ]
    model = model_of(
        nodes, {"picture": [1, 3, 224, 224]}, {"w": np.eye(3, dtype=np.float32).reshape(3, 3, 1, 1)}
    )
    tool("build", "--model", saved(model, site), "--name=resnet", "--system=web", folder=site)
    (site / "labels.txt").write_text("red\ngreen\nblue\n")
    # This is a bitmap of one pixel, whose blue comes first.
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 58, 54, 40, 1, 1, 1, 24)
    (tmp_path / "teal.bmp").write_bytes(header + bytes([153, 204, 0, 0]))
    scores = np.exp((np.array([0, 0.8, 0.6]) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
    red, green, blue = (f"{100 * one:.1f}%" for one in scores / scores.sum())
    in_worker = """
        const script = `import { load } from "${location}resnet.mjs";
            const picture = { data: new Float32Array(3 * 224 * 224), dims: [1, 3, 224, 224] };
            load().then((net) => net.run({ picture }))
                .then(({ chances }) => postMessage(chances.data[0]), postMessage);`;
        const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
        const worker = new Worker(url, { type: "module" });
        return (await new Promise((answer) => (worker.onmessage = answer))).data;"""

    with chromium(tmp_path / "profile") as page:
        for is_isolated in (True, False):
            with served(site, is_isolated) as url:
                page.open(url)
                page.drop(tmp_path / "teal.bmp")
                text = page.text_once_it_has("That took")
                assert f"green {green} blue {blue} red {red}" in " ".join(text.split())
                threads = page.evaluate("return navigator.hardwareConcurrency") if is_isolated else 1
                assert (
                    f"ms on {f'{threads} threads' if threads > 1 else 'one thread'}, with relaxed SIMD"
                    in text
                )
                page.save_screenshot(tmp_path / "page.png")
                page.drop(site / "labels.txt")
                page.text_once_it_has("labels.txt could not be classified")
                assert page.evaluate(in_worker) == pytest.approx(1 / 3)
