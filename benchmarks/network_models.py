"""Exports the networks that benchmarks/networks.py times, with seeded weights, as FOLDER/NAME.onnx."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import diffusers
import torch
from monai.networks import nets
from torch import nn
from torchvision import models

IMAGE = (1, 3, 224, 224)
VOLUME = (1, 1, 64, 64, 64)


class Decoding(nn.Module):
    """The half of an autoencoder that makes pictures."""

    def __init__(self, whole: Any) -> None:
        super().__init__()
        self.whole = whole

    def forward(self, latent: Any) -> Any:
        return self.whole.decode(latent).sample


class Residual(nn.Sequential):
    def forward(self, x: Any) -> Any:
        return x + super().forward(x)


class Averaged(nn.ModuleList):
    def forward(self, x: Any) -> Any:
        first, *others = (branch(x) for branch in self)
        return sum(others, first) / len(self)


def vocoder() -> Any:
    """Builds a vocoder with the layers of HiFi-GAN V1."""

    def dilated(channels: int, taps: int, dilation: int) -> list[Any]:
        return [nn.LeakyReLU(0.1), nn.Conv1d(channels, channels, taps, 1, dilation * (taps // 2), dilation)]

    def branch(channels: int, taps: int) -> Any:
        pairs = (dilated(channels, taps, dilation) + dilated(channels, taps, 1) for dilation in (1, 3, 5))
        return nn.Sequential(*(Residual(*pair) for pair in pairs))

    layers = [nn.Conv1d(80, 512, 7, padding=3)]
    for channels, factor in ((256, 8), (128, 8), (64, 2), (32, 2)):
        layers += [
            nn.LeakyReLU(0.1),
            nn.ConvTranspose1d(2 * channels, channels, 2 * factor, factor, factor // 2),
        ]
        layers.append(Averaged(branch(channels, taps) for taps in (3, 7, 11)))
    return nn.Sequential(*layers, nn.LeakyReLU(), nn.Conv1d(32, 1, 7, padding=3), nn.Tanh())


def image_decoder() -> Any:
    blocks = {"down_block_types": ("DownEncoderBlock2D",) * 4, "up_block_types": ("UpDecoderBlock2D",) * 4}
    return Decoding(
        diffusers.AutoencoderKL(block_out_channels=(64, 128, 256, 256), layers_per_block=2, **blocks)
    )


def dynunet() -> Any:
    shape = {"kernel_size": [3] * 5, "strides": [1, 2, 2, 2, 2], "upsample_kernel_size": [2] * 4}
    return nets.DynUNet(
        spatial_dims=3, in_channels=1, out_channels=3, filters=[32, 64, 128, 256, 320], **shape
    )


NETWORKS: dict[str, tuple[Callable[[], Any], tuple[int, ...]]] = {
    "dynunet": (dynunet, VOLUME),
    "segresnet": (partial(nets.SegResNet, in_channels=1, out_channels=3, init_filters=16), VOLUME),
    "basicunet": (partial(nets.BasicUNet, in_channels=1, out_channels=3), VOLUME),
    "wan_decoder": (lambda: Decoding(diffusers.AutoencoderKLWan(base_dim=32)), (1, 16, 2, 8, 8)),
    "image_decoder": (image_decoder, (1, 4, 16, 16)),
    "vocoder": (vocoder, (1, 80, 64)),
    **{
        name: (partial(models.get_model, name), IMAGE)
        for name in (
            "resnet18",
            "resnet50",
            "mobilenet_v2",
            "mobilenet_v3_large",
            "efficientnet_b0",
            "convnext_tiny",
        )
    },
}


# Two of each kind are also exported with their batch and extents open, as NAME.dynamic.onnx.
ALSO_DYNAMIC = ("dynunet", "segresnet", "resnet18", "vocoder", "mobilenet_v2", "efficientnet_b0")


@torch.no_grad()
def prepared(name: str) -> tuple[Any, Any]:
    """Makes a network with seeded weights, and an input for it.

    Fresh scales are ones and fresh biases are zeros, which any optimiser would drop, so this disturbs them.
    """
    torch.manual_seed(0)
    make, shape = NETWORKS[name]
    model = make()
    for vector in (one for one in model.parameters() if one.numel() in one.shape):
        vector.add_(torch.randn(vector.shape), alpha=0.1)
    torch.optim.swa_utils.update_bn([torch.randn(2, *shape[1:])], model)
    return model.eval(), torch.randn(shape)


@torch.no_grad()
def export(name: str, path: Path, is_dynamic: bool) -> None:
    model, source = prepared(name)
    shapes = None
    if is_dynamic:
        source = torch.cat([source, source])  # The exporter would take a batch of one for a constant.
        shapes = [{axis: torch.export.Dim.AUTO for axis in range(source.dim()) if axis != 1}]
    torch.onnx.export(model, (source,), path, dynamic_shapes=shapes, dynamo=True, verbose=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("list", type=Path, help=f"a file that names some of {', '.join(NETWORKS)}")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.list.read_text().split():
        for is_dynamic in {False, name in ALSO_DYNAMIC}:
            if not (path := arguments.folder / f"{name}{'.dynamic' * is_dynamic}.onnx").exists():
                export(name, path, is_dynamic)


if __name__ == "__main__":
    main()
