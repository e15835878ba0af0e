"""The example that speaks, with a stand-in for a voice."""

import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

from onnx_models import model_of, node, saved

EXAMPLE = Path(__file__).parents[2] / "examples" / "speak"


def humming_voice():
    """It hums for as many samples as the sum of the ids, times their count."""
    nodes = [
        node("ReduceSum", ["ids"], ["total"], keepdims=0),
        node("ReduceMax", ["lengths"], ["count"], keepdims=0),
        node("Mul", ["total", "count"], ["samples"]),
        node("Range", ["zero", "samples", "one"], ["ticks"]),
        node("Cast", ["ticks"], ["time"], to=TensorProto.FLOAT),
        node("Sin", ["time"], ["tone"]),
        node("Gather", ["scales", "zero"], ["loudness"]),
        node("Mul", ["tone", "loudness"], ["hum"]),
        node("Reshape", ["hum", "shape"], ["y"]),
    ]
    model = model_of(nodes, {"scales": [3]}, {"zero": 0, "one": 1, "shape": [1, 1, 1, -1]})
    for name, shape in (("lengths", ["batch"]), ("ids", ["batch", "phonemes"])):
        model.graph.input.insert(0, helper.make_tensor_value_info(name, TensorProto.INT64, shape))
    return model


def test_it_writes_all_that_the_voice_says_however_long(tmp_path):
    path = saved(humming_voice(), tmp_path)
    build = [sys.executable, "-m", "tilewright", "build", "--model", path, "--name=voice"]
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    link = ["cc", *warnings, "-I.", EXAMPLE / "speak.c", "libvoice.a", "-lpthread", "-lm", "-o", "speak"]
    for command in (build, link):
        subprocess.run(command, cwd=tmp_path, check=True)

    def speak(text):
        command = ["./speak", "voice.safetensors", "22050", "out.wav"]
        return subprocess.run(command, input=text, cwd=tmp_path, capture_output=True, text=True)

    for text in ("1 0 2", (EXAMPLE / "hello.txt").read_text()):
        assert speak(text).returncode == 0
        ids = list(map(int, text.split()))
        with wave.open(str(tmp_path / "out.wav")) as sound:
            assert (sound.getframerate(), sound.getnchannels()) == (22050, 1)
            samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2")
        np.testing.assert_allclose(samples, 32767 * 0.667 * np.sin(np.arange(sum(ids) * len(ids))), atol=1.1)
    assert "whole numbers" in speak("1 0 h").stderr
