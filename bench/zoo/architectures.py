"""Networks of torchvision, timm and transformers, made from code alone and without weights.

Widths are those of published models, so that kernels meet real shapes. Depths and pictures are cut
to keep exports short, except for ResNet-50, ViT-B and RT-DETR R50.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import timm
import torch
import transformers as hf
from torch import nn
from torchvision import models
from torchvision.models.swin_transformer import SwinTransformer

Module: Any = nn.Module  # The lint has no torch, and mypy wants to know a base class.


@dataclass(frozen=True)
class Architecture:
    make: Callable[[], Any]
    size: tuple[int, int] = (224, 224)  # Width and height.
    outputs: tuple[str, ...] = ("logits",)  # Keys, where the network returns a mapping.
    sorts: bool = False  # Whether a TopK orders the rows of its outputs.


class UNet(Module):  # type: ignore[misc]
    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128), classes: int = 5) -> None:
        super().__init__()
        steps = list(zip((3, *widths), widths, strict=False))
        self.down = nn.ModuleList(self.block(narrow, wide) for narrow, wide in steps)
        self.grow = nn.ModuleList(nn.ConvTranspose2d(w, n, 2, stride=2) for n, w in steps[:0:-1])
        self.up = nn.ModuleList(self.block(2 * narrow, narrow) for narrow, _ in steps[:0:-1])
        self.head = nn.ConvTranspose2d(widths[0], classes, 3, 2, padding=1, output_padding=1)

    @staticmethod
    def block(inputs: int, outputs: int) -> Any:
        return nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="reflect"),
            nn.InstanceNorm2d(outputs, affine=True),
            nn.LeakyReLU(),
            nn.Conv2d(outputs, outputs, 3, padding=1),
            nn.GroupNorm(8, outputs),
            nn.PReLU(outputs),
        )

    def forward(self, x: Any) -> Any:
        skips = []
        for block in self.down:
            x = block(nn.functional.max_pool2d(x, 2))
            skips.append(x)
        for grow, block, skip in zip(self.grow, self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([grow(x), skip], 1))
        return self.head(x)


class Crnn(Module):  # type: ignore[misc]
    """A CRNN that reads a line of text 32 pixels high."""

    def __init__(self, recurrent: Any, letters: int = 37) -> None:
        super().__init__()
        self.features = nn.Sequential()
        for inputs, outputs, pool in ((3, 32, 2), (32, 64, 2), (64, 128, (8, 1))):
            self.features.extend([nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU()])
            self.features.extend([nn.MaxPool2d(pool), nn.BatchNorm2d(outputs)])
        self.recurrent = recurrent(128, 96, num_layers=2, bidirectional=True)
        self.head = nn.Linear(2 * 96, letters)

    def forward(self, x: Any) -> Any:
        columns = self.features(x).squeeze(2).permute(2, 0, 1)
        return self.head(self.recurrent(columns)[0]).transpose(0, 1)


def transformer(width: int, layers: int) -> dict[str, Any]:
    return {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_attention_heads": width // 64,
        "num_hidden_layers": layers,
    }


def small_resnet(*stages: int) -> Any:
    return hf.ResNetConfig(depths=[1, 1, 1, 1], out_indices=list(stages))


def dfine() -> Any:
    backbone = hf.HGNetV2Config(
        stem_channels=[3, 16, 16],
        stage_in_channels=[16, 64, 256, 512],
        stage_mid_channels=[16, 32, 64, 128],
        stage_out_channels=[64, 256, 512, 1024],
        hidden_sizes=[64, 256, 512, 1024],
        stage_num_blocks=[1, 1, 1, 1],
        stage_numb_of_layers=[3, 3, 3, 3],
        use_learnable_affine_block=True,
        out_indices=[2, 3, 4],
    )
    config = hf.DFineConfig(
        backbone_config=backbone,
        encoder_in_channels=[256, 512, 1024],
        decoder_layers=2,
        decoder_n_points=[3, 6, 3],
        depth_mult=0.34,
        hidden_expansion=0.5,
        num_labels=80,
    )
    return hf.DFineForObjectDetection(config)


def detr() -> Any:
    config = hf.DetrConfig(
        backbone_config=small_resnet(4), encoder_layers=2, decoder_layers=2, num_labels=91
    )
    return hf.DetrForObjectDetection(config)


def yolos() -> Any:
    config = hf.YolosConfig(**transformer(192, 3), image_size=[320, 512], num_labels=91)
    return hf.YolosForObjectDetection(config)


def vitpose() -> Any:
    backbone = hf.VitPoseBackboneConfig(
        hidden_size=384, num_attention_heads=12, num_hidden_layers=3, out_indices=[3]
    )
    config = hf.VitPoseConfig(backbone_config=backbone, use_simple_decoder=False, num_labels=17)
    return hf.VitPoseForPoseEstimation(config)


def depth_anything() -> Any:
    backbone = hf.Dinov2Config(
        **transformer(384, 4), image_size=518, out_indices=[1, 2, 3, 4], reshape_hidden_states=False
    )
    return hf.DepthAnythingForDepthEstimation(hf.DepthAnythingConfig(backbone_config=backbone))


def upernet() -> Any:
    backbone = hf.ConvNextConfig(
        hidden_sizes=[96, 192, 384, 768], depths=[1, 1, 1, 1], out_indices=[1, 2, 3, 4]
    )
    config = hf.UperNetConfig(
        backbone_config=backbone, hidden_size=128, use_auxiliary_head=False, num_labels=21
    )
    return hf.UperNetForSemanticSegmentation(config)


def segformer() -> Any:
    return hf.SegformerForSemanticSegmentation(hf.SegformerConfig(num_labels=19))


def beit() -> Any:
    config = hf.BeitConfig(**transformer(384, 3), use_relative_position_bias=True, num_labels=100)
    return hf.BeitForImageClassification(config)


def clip() -> Any:
    return hf.CLIPVisionModelWithProjection(hf.CLIPVisionConfig(**transformer(768, 2)))


def maxvit() -> Any:
    return models.MaxVit((224, 224), 64, 7, [64, 128, 256], [1, 1, 1], 32, 0)


def convnext() -> Any:
    return timm.create_model("convnext_tiny", depths=(1, 1, 3, 1))


def deeplabv3() -> Any:
    return models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)


DETECTIONS = ("logits", "pred_boxes")

ARCHITECTURES = {
    "rtdetr_r50": Architecture(
        lambda: hf.RTDetrForObjectDetection(hf.RTDetrConfig(num_labels=80)),
        (640, 640),
        DETECTIONS,
        sorts=True,
    ),
    "dfine": Architecture(dfine, (320, 320), DETECTIONS, sorts=True),
    "vit_b": Architecture(lambda: hf.ViTForImageClassification(hf.ViTConfig(num_labels=1000))),
    "swin": Architecture(lambda: SwinTransformer([4, 4], 96, [2, 2, 2, 2], [3, 6, 12, 24], [7, 7])),
    "segformer": Architecture(segformer, (256, 256)),
    "resnet50": Architecture(models.resnet50),
    "efficientnet_b0": Architecture(models.efficientnet_b0),
    "mobilenet_v3": Architecture(models.mobilenet_v3_large),
    "deeplabv3": Architecture(deeplabv3, (320, 256), ("out",)),
    "convnext": Architecture(convnext),
    "maxvit": Architecture(maxvit),
    "detr": Architecture(detr, (384, 256), DETECTIONS),
    "depth_anything": Architecture(depth_anything, (252, 196), ("predicted_depth",)),
    "vitpose": Architecture(vitpose, (192, 256), ("heatmaps",)),
    "mobilevit": Architecture(lambda: timm.create_model("mobilevit_xxs"), (256, 256)),
    "yolos": Architecture(yolos, (320, 224), DETECTIONS),
    "efficientvit": Architecture(lambda: timm.create_model("efficientvit_b0")),
    "upernet": Architecture(upernet, (192, 192)),
    "levit": Architecture(lambda: timm.create_model("levit_128s", depth=(1, 1, 1))),
    "dinov2": Architecture(
        lambda: hf.Dinov2Model(hf.Dinov2Config(**transformer(384, 3), image_size=518)),
        outputs=("last_hidden_state",),
    ),
    "shufflenet_v2": Architecture(models.shufflenet_v2_x1_0),
    "regnet_y": Architecture(models.regnet_y_400mf),
    "densenet": Architecture(lambda: models.DenseNet(block_config=(3, 4, 6, 4))),
    "clip": Architecture(clip, outputs=("image_embeds",)),
    "beit": Architecture(beit),
    "unet": Architecture(UNet, (256, 192)),
    "crnn_lstm": Architecture(lambda: Crnn(nn.LSTM), (128, 32)),
    "crnn_gru": Architecture(lambda: Crnn(nn.GRU), (128, 32)),
}
