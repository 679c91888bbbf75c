"""The networks that speed.py times, made from code alone."""

from itertools import pairwise
from typing import Any

import timm
import torch
import transformers as hf
from torch import nn
from torchvision import models

from zoo.architectures import ARCHITECTURES, Architecture, Module, transformer


def conv(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> Any:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2), nn.SiLU())


class SplitStage(Module):  # type: ignore[misc]
    """YOLOv8's C2f block: half the channels pass through bottlenecks, and all are concatenated."""

    def __init__(self, inputs: int, outputs: int, pairs: int = 1, adds: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.adds = adds
        self.first = conv(inputs, outputs)
        self.pairs = nn.ModuleList(
            nn.Sequential(conv(half, half, 3), conv(half, half, 3)) for _ in range(pairs)
        )
        self.last = conv((2 + pairs) * half, outputs)

    def forward(self, x: Any) -> Any:
        x = self.first(x)
        parts = list(x.split(x.shape[1] // 2, 1))
        for pair in self.pairs:
            parts.append(parts[-1] + pair(parts[-1]) if self.adds else pair(parts[-1]))
        return self.last(torch.cat(parts, 1))


class PoolPyramid(Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = conv(width, width // 2)
        self.last = conv(2 * width, width)

    def forward(self, x: Any) -> Any:
        parts = [self.first(x)]
        for _ in range(3):
            parts.append(nn.functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.last(torch.cat(parts, 1))


class YoloV8(Module):  # type: ignore[misc]
    """YOLOv8 with its box decoding, for 640 pixels. Size n has a width of 16, and s of 32."""

    BINS = 16

    def __init__(self, width: int, classes: int = 80) -> None:
        super().__init__()
        widths = [width << level for level in range(5)]
        fine, middle, coarse = widths[2:]
        self.stem = conv(3, width, 3, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(conv(narrow, wide, 3, 2), SplitStage(wide, wide, pairs, adds=True))
            for (narrow, wide), pairs in zip(pairwise(widths), (1, 2, 2, 1), strict=True)
        )
        self.stages[-1].append(PoolPyramid(coarse))
        self.up = nn.ModuleList(SplitStage(3 * w, w) for w in (middle, fine))
        self.shrink = nn.ModuleList(conv(w, w, 3, 2) for w in (fine, middle))
        self.down = nn.ModuleList(SplitStage(3 * w, 2 * w) for w in (fine, middle))
        sides = 4 * self.BINS
        self.boxes = nn.ModuleList(self.head(w, sides, sides) for w in widths[2:])
        self.scores = nn.ModuleList(self.head(w, max(fine, classes), classes) for w in widths[2:])

        cells = [(x, y, s) for s in (8, 16, 32) for y in range(640 // s) for x in range(640 // s)]
        self.register_buffer("centres", torch.tensor(cells).T[:2] + 0.5)
        self.register_buffer("strides", torch.tensor(cells).T[2].float())
        self.register_buffer("bins", torch.arange(self.BINS).float().view(1, -1, 1, 1))

    @staticmethod
    def head(inputs: int, width: int, outputs: int) -> Any:
        last = nn.Conv2d(width, outputs, 1)
        return nn.Sequential(conv(inputs, width, 3), conv(width, width, 3), last)

    def forward(self, x: Any) -> Any:
        x = self.stem(x)
        levels = [x := stage(x) for stage in self.stages][1:]
        for level, stage in zip((1, 0), self.up, strict=True):
            grown = nn.functional.interpolate(levels[level + 1], scale_factor=2.0)
            levels[level] = stage(torch.cat([grown, levels[level]], 1))
        for level, shrink, stage in zip((1, 2), self.shrink, self.down, strict=True):
            levels[level] = stage(torch.cat([shrink(levels[level - 1]), levels[level]], 1))

        sides, scores = (
            torch.cat([head(y).flatten(2) for head, y in zip(heads, levels, strict=True)], 2)
            for heads in (self.boxes, self.scores)
        )
        shares = sides.view(-1, 4, self.BINS, len(self.strides)).transpose(1, 2).softmax(1)
        before, after = nn.functional.conv2d(shares, self.bins)[:, 0].split(2, 1)
        boxes = torch.cat([self.centres + (after - before) / 2, before + after], 1)
        return torch.cat([boxes * self.strides, scores.sigmoid()], 1)


def vit_b() -> Any:
    """A ViT-B encoder that takes and returns all tokens, as a tracker's backbone does."""
    return timm.create_model(
        "vit_base_patch16_224",
        img_size=(256, 320),
        class_token=False,
        global_pool="",
        num_classes=0,
    )


def depth_anything_small() -> Any:
    backbone = hf.Dinov2Config(
        **transformer(384, 12),
        image_size=518,
        out_indices=[3, 6, 9, 12],
        reshape_hidden_states=False,
    )
    return hf.DepthAnythingForDepthEstimation(hf.DepthAnythingConfig(backbone_config=backbone))


NETWORKS = {
    "yolov8n": Architecture(lambda: YoloV8(16), (640, 640)),
    "yolov8s": Architecture(lambda: YoloV8(32), (640, 640)),
    "resnet50": ARCHITECTURES["resnet50"],
    "vit_b": Architecture(vit_b, (320, 256)),
    "vit_b16": Architecture(lambda: timm.create_model("vit_base_patch16_224")),
    "rtdetr_r50": ARCHITECTURES["rtdetr_r50"],
    "depth_anything": Architecture(depth_anything_small, (518, 518), ("predicted_depth",)),
    "convnext_t": Architecture(lambda: timm.create_model("convnext_tiny")),
    "swin_t": Architecture(lambda: timm.create_model("swin_tiny_patch4_window7_224")),
    "segformer_b0": Architecture(ARCHITECTURES["segformer"].make, (512, 512)),
    "densenet121": Architecture(models.densenet121),
    "resnext50": Architecture(models.resnext50_32x4d),
    "efficientnet_b0": ARCHITECTURES["efficientnet_b0"],
}
