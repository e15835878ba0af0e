"""Whole networks through their fronts: `tilewright.load` and CMake."""

import io
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import tilewright
from onnx_models import assert_agrees, loaded, model_of, node, normal, saved
from tilewright import _loading

EXAMPLE = Path(__file__).parents[2] / "examples" / "classify"


def unet(shape):
    nodes = [
        node("Conv", ["x", "w"], ["a"], pads=[1] * 4),
        node("InstanceNormalization", ["a", "scale", "shift"], ["b"]),
        node("LeakyRelu", ["b"], ["skip"]),
        node("MaxPool", ["skip"], ["down"], kernel_shape=[2, 2], strides=[2, 2]),
        node("ConvTranspose", ["down", "up"], ["c"], strides=[2, 2]),
        node("Concat", ["skip", "c"], ["both"], axis=1),
        node("Conv", ["both", "last"], ["y"]),
    ]
    shapes = {"w": (8, 1, 3, 3), "scale": (8,), "shift": (8,), "up": (8, 8, 2, 2), "last": (3, 16, 1, 1)}
    return model_of(nodes, {"x": shape}, {name: normal(*one, seed=len(name)) for name, one in shapes.items()})


def test_a_models_own_symbolic_axes_are_left_to_run_time(tmp_path):
    model = unet(["n", 1, "h", "w"])
    network = loaded(model, tmp_path)
    assert network.inputs == [{"name": "x", "shape": ["batch", 1, "height", "width"], "dtype": "f32"}]
    inputs = [
        {"x": normal(*shape)} for shape in ((1, 1, 2, 2), (3, 1, 10, 34), (1, 1, 300, 280), (2, 1, 64, 2))
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda given: assert_agrees(network, model, given), inputs))
    with pytest.raises(ValueError, match=r"height=5, width=4: height and width must be multiples of 2$"):
        network(normal(1, 1, 5, 4))
    with pytest.raises(ValueError, match="x has shape 1x2x4x4"):
        network(normal(1, 2, 4, 4))
    with pytest.raises(TypeError, match="holds float64"):
        network(np.ones((1, 1, 4, 4)))


def test_bf16_is_used_inside_and_the_tensors_stay_f32(tmp_path):
    model, x = unet([1, 1, 16, 16]), normal(1, 1, 16, 16)
    assert_agrees(loaded(model, tmp_path, dtype="bf16"), model, {"x": x}, share=2e-2)


def test_a_last_convolution_rounds_its_operands_to_bf16_but_not_its_result(tmp_path):
    ones = np.ones((1, 2, 1), np.float32)
    model = model_of([node("Conv", ["x", "w"], ["y"])], {"x": [1, 2, 1]}, {"w": ones})
    x = np.array([[[1 + 2**-10], [2**-12]]], np.float32)
    assert loaded(model, tmp_path, dtype="bf16")(x).item() == 1 + 2**-12


def test_a_network_file_with_external_data_behind_it_gives_the_same(tmp_path):
    model = model_of([node("Mul", ["x", "w"], ["y"])], {"x": [2, 3]}, {"w": normal(2, 3)})
    onnx.save(
        onnx.ModelProto.FromString(model.SerializeToString()),
        tmp_path / "m.onnx",
        save_as_external_data=True,
        size_threshold=0,
    )
    command = [
        sys.executable,
        "-m",
        "tilewright.onnx",
        tmp_path / "m.onnx",
        "--network",
        tmp_path / "m.network",
    ]
    subprocess.run(command, check=True)
    assert_agrees(tilewright.load(tmp_path / "m.network"), model, {"x": normal(3, 2).T})


def test_names_from_a_model_stay_out_of_the_c(tmp_path):
    name = "*/ #error ../x\n"
    path = saved(model_of([node("Neg", [name], ["int"])], {name: [3]}), tmp_path)
    subprocess.run(
        [sys.executable, "-m", "tilewright", "build", "--model", path, "-n", "net", "-o", tmp_path],
        check=True,
    )
    assert "#error" not in (tmp_path / "net.h").read_text()
    assert {one.name for one in tmp_path.iterdir()} == {"model.onnx", "net.h", "libnet.a", "net.safetensors"}


def test_metadata_keeps_every_byte(tmp_path):
    model = model_of([node("Neg", ["x"], ["y"])], {"x": [3]})
    metadata = {
        "": "",
        'a "key" = #1\0': "".join(map(chr, range(300))) + "\u2028\ufeff ",
        "c": "*/ ??/\n\\ %s %41 {unknown1}\r\n",
        "long": "字\n" * 100_000,
        "raw": "<four>",
    }
    onnx.helper.set_model_props(model, metadata)
    (path := tmp_path / "m.onnx").write_bytes(model.SerializeToString().replace(b"four", b"\xff\xc3\0\x80"))
    metadata["raw"] = "<\udcff\udcc3\0\udc80>"
    assert tilewright.load(path).metadata == metadata


def test_a_network_with_the_most_tensors_gets_each_in_its_place(tmp_path):
    lines = [f"x{i} = input shape={{n}}" for i in range(64)] + [f"output x{63 - i}" for i in range(64)]
    (path := tmp_path / "m.network").write_text(
        "\n".join(["tilewright network 2", "n = size typical=2", *lines])
    )
    inputs = normal(64, 5)
    np.testing.assert_array_equal(tilewright.load(path)(*inputs), inputs[::-1])


def test_run_takes_the_models_names_and_writes_a_scalar(tmp_path):
    path = saved(model_of([node("ReduceSum", ["x"], ["output"], keepdims=0)], {"x": [3]}), tmp_path)
    np.save(tmp_path / "x.npy", np.float32([1, 2, 3]))
    command = [sys.executable, "-m", "tilewright", "run", "--model", path, "--input=x.npy", "--output"]
    refused = subprocess.run([*command, "y=y.npy"], cwd=tmp_path, capture_output=True, text=True)
    assert "--output output=FILE" in refused.stderr
    subprocess.run([*command, "output=y.npy"], cwd=tmp_path, check=True)
    assert np.load(tmp_path / "y.npy").tolist() == 6


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_the_c_example_builds_with_cmake_and_classifies(tmp_path):
    """The model stands in for the trained one: its classes are the three colours."""
    project = shutil.copytree(EXAMPLE, tmp_path / "project")
    nodes = [node("GlobalAveragePool", ["x"], ["a"]), node("Softmax", ["a"], ["y"], axis=1)]
    saved(model_of(nodes, {"x": [1, 3, 224, 224]}), project)
    (project / "labels.txt").write_text("red\ngreen\nblue\n")
    (project / "picture.ppm").write_bytes(b"P6\n# A comment.\n300 100\n255\n" + bytes([10, 200, 90]) * 30000)

    def there(*command):
        return subprocess.check_output(command, cwd=project, text=True)

    there(
        "cmake",
        "-B",
        "build",
        "-DTilewright_DIR=" + there(sys.executable, "-m", "tilewright", "--cmake-dir").strip(),
    )
    there("cmake", "--build", "build")
    lines = there("build/classify", "build/resnet.safetensors", "labels.txt", "picture.ppm").splitlines()
    assert [line.split()[1] for line in lines] == ["green", "blue", "red"]


def scaling(folder, weight, name="m.onnx"):
    """Its weights lie in a file of their own, so the model's bytes do not change with them."""
    (folder / "m.data").unlink(missing_ok=True)
    model = model_of([node("Mul", ["x", "w"], ["y"])], {"x": [2, 3]}, {"w": weight})
    onnx.save(model, folder / name, save_as_external_data=True, location="m.data", size_threshold=0)
    return folder / name


@pytest.fixture
def tool_runs(monkeypatch, tmp_path):
    runs, run_tool = [], _loading.run_tool
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(_loading, "run_tool", lambda *given: runs.append(given) or run_tool(*given))
    return runs


def test_a_model_comes_from_the_cache_until_anything_changes(tool_runs, tmp_path, monkeypatch):
    x, first, second = (normal(2, 3, seed=seed) for seed in (1, 2, 3))

    def runs_for(weight, name="m.onnx", **options):
        tool_runs.clear()
        np.testing.assert_array_equal(
            tilewright.load(scaling(tmp_path, weight, name), **options)(x), x * weight
        )
        return len(tool_runs)

    assert [runs_for(first), runs_for(first, "other.onnx"), runs_for(second)] == [1, 0, 1]
    for entry in (tmp_path / "cache").iterdir():
        entry.write_bytes(entry.read_bytes().replace(first.tobytes(), second.tobytes()))
    assert [runs_for(first), runs_for(first)] == [1, 0]

    monkeypatch.setenv("TILEWRIGHT_CACHE_MIB", "0")
    assert runs_for(first, math="strict") == 1
    assert not list((tmp_path / "cache").glob("*.tilewright-cached"))


def test_progress_shows_on_a_terminal_and_stays_out_of_a_refusal(tool_runs, tmp_path, monkeypatch, recwarn):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    (path := tmp_path / "m.network").write_text("tilewright network 1\nx = input shape=3\noutput y\n")
    with pytest.raises(tilewright.Refusal, match=r"^\S+m.network:3: no earlier line defines 'y'$"):
        tilewright.load(path)
    path.write_text("tilewright network 1\nx = input shape=3\ny = neg(x)\noutput y\n")
    tilewright.load(path)
    assert "generating [" in terminal.getvalue()
    assert "defines" not in terminal.getvalue()
    assert not recwarn
