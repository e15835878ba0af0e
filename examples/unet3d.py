"""A 3-D U-Net for segmenting volumes, in plain PyTorch."""

import torch
from torch import Tensor, nn


def block(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        layers += [
            nn.Conv3d(channels, outputs, 3, padding=1, bias=False),
            nn.BatchNorm3d(outputs),
            nn.ReLU(inplace=True),
        ]
    return nn.Sequential(*layers)


class UNet3d(nn.Module):
    def __init__(self, classes: int = 2, width: int = 32, levels: int = 3) -> None:
        super().__init__()
        widths = [width << level for level in range(levels)]
        self.down = nn.ModuleList(map(block, [1, *widths], widths))
        self.enlarge = nn.ModuleList(nn.ConvTranspose3d(2 * own, own, 2, stride=2) for own in widths[-2::-1])
        self.up = nn.ModuleList(block(2 * own, own) for own in widths[-2::-1])
        self.head = nn.Conv3d(width, classes, 1)

    def forward(self, volume: Tensor) -> Tensor:
        skips = [self.down[0](volume)]
        for down in self.down[1:]:
            skips.append(down(nn.functional.max_pool3d(skips[-1], 2)))
        features = skips.pop()
        for enlarge, up in zip(self.enlarge, self.up, strict=True):
            features = up(torch.cat([skips.pop(), enlarge(features)], 1))
        return self.head(features)


def synthetic_batch(count: int, side: int) -> tuple[Tensor, Tensor]:
    """Noisy volumes that each hold a ball, and the voxels that belong to it."""
    axis = torch.linspace(0, 1, side)
    grid = torch.stack(torch.meshgrid(axis, axis, axis, indexing="ij"))
    is_inside = (grid - torch.rand(count, 3, 1, 1, 1)).norm(dim=1) < 0.2 + 0.3 * torch.rand(count, 1, 1, 1)
    return (is_inside + torch.randn(is_inside.shape))[:, None], is_inside.long()
