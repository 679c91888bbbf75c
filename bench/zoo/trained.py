"""The trained models: the inputs for each, and the parts of its outputs to compare separately."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SCENES = ("bus.jpg", "coco_keypoints4/000000196141.jpg")
CARS = ("slanted_plate.jpg", "plates_eu/eu1.jpg")
CHINESE_PLATES = ("plate_crops_cn/000.jpg", "plate_crops_cn/001.jpg")
# A picture's path may be followed by a crop: its left, top, width and height.
PLATES = ("plates_eu/eu1.jpg 396 340 203 46", "plates_eu/eu11.jpg 92 201 122 28")
PEOPLE = ("bus.jpg 0 340 380 620", "bus.jpg 110 350 350 560")
HEADS = ("bus.jpg 50 370 160 160", "bus.jpg 200 380 140 140")
AROUND_HEADS = ("bus.jpg 0 300 320 320", "bus.jpg 140 300 280 280")


def imagenet(pixels: Array) -> Array:
    return np.asarray((pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225))


@dataclass(frozen=True)
class Pictures:
    """An input with one item for each picture."""

    pictures: tuple[str, ...]
    size: tuple[int, int]  # Width and height.
    normalise: Callable[[Array], Array] = lambda pixels: pixels / 255
    pad: float | None = None  # The letterbox's padding value. If None, pictures are stretched.
    centred: bool = True
    bgr: bool = False
    channels_last: bool = False

    def fit(self, picture: Array) -> Array:
        if self.pad is None:
            return np.asarray(cv2.resize(picture, self.size))
        room, whole = np.array(self.size[::-1]), np.array(picture.shape[:2])
        extents = (whole * min(room / whole)).round().astype(int)
        before = (room - extents) // 2 * self.centred
        margins = [*zip(before, room - extents - before, strict=True), (0, 0)]
        resized = cv2.resize(picture, extents[::-1].tolist()).astype(np.float32)
        return np.pad(resized, margins, constant_values=self.pad)

    def __call__(self, assets: Path) -> Array:
        items = []
        for name, *part in map(str.split, self.pictures):
            picture = cv2.imdecode(
                np.fromfile(assets / "images" / name, np.uint8), cv2.IMREAD_COLOR
            )
            if part:
                left, top, width, height = map(int, part)
                picture = picture[top : top + height, left : left + width]
            items.append(self.normalise(self.fit(picture if self.bgr else picture[..., ::-1])))
        batch = np.stack(items, dtype=np.float32)
        return np.ascontiguousarray(batch if self.channels_last else batch.transpose(0, 3, 1, 2))


@dataclass(frozen=True)
class Asset:
    inputs: list[Callable[[Path], Array]]
    parts: dict[str, Any] = field(default_factory=dict)  # Indices into the only output.
    sorts: bool = False  # Whether a TopK orders the rows of its outputs.


def unchanged(pixels: Array) -> Array:
    return pixels


LETTERBOX = Pictures(SCENES, (640, 640), pad=114)
BY_ROWS = {"boxes": np.s_[..., :4], "objectness": np.s_[..., 4], "classes": np.s_[..., 5:]}

ASSETS = {
    "deimv2_femto": Asset(
        [Pictures(SCENES, (416, 416)), lambda _: np.array([[810, 1080], [640, 429]])], sorts=True
    ),
    "yolo11n_pose": Asset(
        [LETTERBOX],
        {
            "boxes": np.s_[:, :4],
            "scores": np.s_[:, 4],
            "x": np.s_[:, 5::3],
            "y": np.s_[:, 6::3],
            "seen": np.s_[:, 7::3],
        },
    ),
    "yolov8n": Asset([LETTERBOX], {"boxes": np.s_[:, :4], "scores": np.s_[:, 4:]}),
    "yolov5n_fp16": Asset([LETTERBOX], BY_ROWS),
    "yolox_nano": Asset(
        [Pictures(SCENES, (416, 416), unchanged, pad=114, centred=False, bgr=True)], BY_ROWS
    ),
    "plate_detector": Asset(
        [Pictures(CARS, (320, 320), pad=0)],
        BY_ROWS | {"corners": np.s_[..., 5:13], "classes": np.s_[..., 13:]},
    ),
    "plate_reader_cct": Asset([Pictures(PLATES, (128, 64), unchanged, channels_last=True)]),
    "plate_colour": Asset([Pictures(CHINESE_PLATES, (96, 96), bgr=True)]),
    "ppocrv4_rec": Asset(
        [Pictures(CHINESE_PLATES, (320, 48), lambda x: x / 127.5 - 1, 127.5, False, bgr=True)]
    ),
    "simplepose": Asset([Pictures(PEOPLE, (192, 256), imagenet)]),
    "osnet_x0_25": Asset([Pictures(PEOPLE, (128, 256), imagenet)]),
    "vittrack": Asset(
        [Pictures(HEADS, (128, 128), imagenet), Pictures(AROUND_HEADS, (256, 256), imagenet)]
    ),
}
