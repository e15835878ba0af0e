"""Small voices, detectors and text encoders, from both of PyTorch's exporters, against ONNX Runtime."""

import warnings

import numpy as np
import onnx
import pytest

from onnx_models import assert_agrees, loaded, normal
from sampling import sample

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402


class Voice(nn.Module):
    """It predicts how long each phoneme lasts, and repeats its features so often."""

    def __init__(self):
        super().__init__()
        self.table, self.decoder = nn.Embedding(9, 4), nn.ConvTranspose1d(4, 1, 4, 2, 1)

    def forward(self, ids):
        features = self.table(ids)
        ends = (ids % 4 + 1).cumsum(1)
        frames = torch.arange(ends.max())
        phonemes = (frames[None, :, None] >= ends[:, None]).sum(2).clamp(max=ids.shape[1] - 1)
        return self.decoder(features.gather(1, phonemes[..., None].expand(-1, -1, 4)).transpose(1, 2))

    def inputs(self):
        return [np.random.default_rng(0).integers(0, 9, shape) for shape in ((2, 7), (1, 1), (3, 900))]


class Detector(nn.Module):
    """It keeps the best of the boxes that pass a threshold."""

    def forward(self, cells):
        cells = cells.clone()
        cells[..., :2] = cells[..., :2].sigmoid()
        scores, labels = cells[..., 4:].max(-1)
        passes = scores > 1
        order = scores[passes].argsort(descending=True)[:5]
        return cells[passes][order, :4], labels[passes][order]

    def inputs(self):
        return [normal(2, 30, 7), normal(1, 3, 7), -abs(normal(3, 4, 7))]


class Encoder(nn.Module):
    """It numbers the words that are not padding, and lets each see those before it."""

    def __init__(self):
        super().__init__()
        self.places = nn.Embedding(40, 6)

    def forward(self, ids):
        is_word = (ids != 0).long()
        x = functional.one_hot(ids, 6) + self.places(is_word.cumsum(1) * is_word)
        return torch.ones(ids.shape[1], ids.shape[1]).tril() @ x, x[torch.arange(ids.shape[0]), ids.argmax(1)]

    def inputs(self):
        return [np.random.default_rng(0).integers(0, 6, shape) for shape in ((2, 7), (1, 1), (3, 39))]


EXPORTS = [(kind, dynamo) for kind in (Voice, Detector, Encoder) for dynamo in (False, True)]


@pytest.mark.parametrize(("kind", "dynamo"), sample(EXPORTS, 1))
def test_an_exported_model_gives_onnx_runtimes_results_at_any_size(kind, dynamo, tmp_path):
    torch.manual_seed(0)
    module, path = kind().eval(), tmp_path / "exported.onnx"
    if dynamo:
        pytest.importorskip("onnxscript")
        pytest.importorskip("torch", "2.9")
        sizes = {"dynamic_shapes": [dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)]}
    else:
        sizes = {"dynamic_axes": {"x": {0: "batch", 1: "length"}}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        example = torch.from_numpy(module.inputs()[0])
        torch.onnx.export(module, (example,), path, input_names=["x"], dynamo=dynamo, **sizes)
    network = loaded(model := onnx.load(path), tmp_path)
    for x in module.inputs():
        assert_agrees(network, model, {"x": x}, 1e-5)
