"""The example that speaks, with a stand-in for a voice."""

import io
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

from onnx_models import model_of, node, saved

EXAMPLE = Path(__file__).parents[2] / "examples" / "speak"


def humming_voice():
    """It hums for as many frames as the sum of the ids, times their count. Each frame is two samples."""
    nodes = [
        node("ReduceSum", ["ids"], ["total"], keepdims=0),
        node("ReduceMax", ["lengths"], ["count"], keepdims=0),
        node("Mul", ["total", "count"], ["samples"]),
        node("Range", ["zero", "samples", "one"], ["ticks"]),
        node("Cast", ["ticks"], ["time"], to=TensorProto.FLOAT),
        node("Sin", ["time"], ["tone"]),
        node("Gather", ["scales", "zero"], ["loudness"]),
        node("Mul", ["tone", "loudness"], ["hum"]),
        node("Mul", ["hum", "channels"], ["frames"]),
        node("ConvTranspose", ["frames", "twice"], ["sound"], strides=[2]),
        node("Unsqueeze", ["sound", "axis"], ["y"]),
    ]
    constants = {"zero": 0, "one": 1, "axis": [1], "channels": np.ones((1, 192, 1), np.float32)}
    model = model_of(nodes, {"scales": [3]}, constants | {"twice": np.full((192, 1, 2), 1 / 192, np.float32)})
    for name, shape in (("lengths", ["batch"]), ("ids", ["batch", "phonemes"])):
        model.graph.input.insert(0, helper.make_tensor_value_info(name, TensorProto.INT64, shape))
    return model


def test_it_writes_all_that_the_voice_says_however_long(tmp_path):
    path = saved(humming_voice(), tmp_path)
    build = [sys.executable, "-m", "tilewright", "build", "--model", path]
    voice = [*build, "--to=frames", "--name=voice"]
    decoder = [*build, "--from=frames", "--input=frames=?x192x?", "--stream", "--name=decoder"]
    warnings, libraries = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"], ["libvoice.a", "libdecoder.a"]
    link = ["cc", *warnings, "-I.", EXAMPLE / "speak.c", *libraries, "-lpthread", "-lm", "-o", "speak"]
    for command in (voice, decoder, link):
        subprocess.run(command, cwd=tmp_path, check=True)

    def speak(text):
        command = ["./speak", "voice.safetensors", "decoder.safetensors", "22050"]
        return subprocess.run(command, input=text.encode(), cwd=tmp_path, capture_output=True)

    for text in ("1 0 2", (EXAMPLE / "hello.txt").read_text()):
        done = speak(text)
        assert done.returncode == 0
        ids = list(map(int, text.split()))
        with wave.open(io.BytesIO(done.stdout)) as sound:
            assert (sound.getframerate(), sound.getnchannels()) == (22050, 1)
            samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2")
        np.testing.assert_allclose(
            samples, 32767 * 0.667 * np.sin(np.arange(sum(ids) * len(ids))).repeat(2), atol=1.2
        )
    assert b"whole numbers" in speak("1 0 h").stderr
