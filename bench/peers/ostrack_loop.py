"""The peer for one target: the loop that people write with OpenCV and eager PyTorch in FP32."""

import math
from typing import Any

import cv2
import torch

from accuracy_rows.metrics import Box


class EagerTracker:
    def __init__(self, network: Any, frame: Any, box: Box) -> None:
        self.network = network
        self.design = network.design
        self.box = box
        device = network.places.device
        self.mean = torch.tensor([0.485, 0.456, 0.406], device=device).view(1, 3, 1, 1)
        self.std = torch.tensor([0.229, 0.224, 0.225], device=device).view(1, 3, 1, 1)
        hann = torch.hann_window(self.design.cells + 2, periodic=False, device=device)[1:-1]
        self.hann = torch.outer(hann, hann)
        self.template = self.cut(frame, self.window(2), self.design.search // 2)

    def window(self, factor: float) -> tuple[int, int, int]:
        """The left, top and side of the square window around the target."""
        x1, y1, x2, y2 = self.box
        side = math.ceil(factor * math.sqrt((x2 - x1) * (y2 - y1)))
        return round((x1 + x2 - side) / 2), round((y1 + y2 - side) / 2), side

    def cut(self, frame: Any, window: tuple[int, int, int], pixels: int) -> Any:
        left, top, side = window
        height, width = frame.shape[:2]
        inside = frame[max(top, 0) : top + side, max(left, 0) : left + side]
        beyond = [max(0, n) for n in (-top, top + side - height, -left, left + side - width)]
        square = cv2.copyMakeBorder(inside, *beyond, cv2.BORDER_CONSTANT)
        rgb = cv2.cvtColor(cv2.resize(square, (pixels, pixels)), cv2.COLOR_BGR2RGB)
        image = torch.from_numpy(rgb).to(self.mean.device).permute(2, 0, 1)[None].float()
        return (image / 255 - self.mean) / self.std

    def track(self, frame: Any) -> Box:
        left, top, side = window = self.window(self.design.search_factor)
        with torch.no_grad():
            search = self.cut(frame, window, self.design.search)
            score, size, offset, _ = self.network(self.template, search)
            cell = int((score * self.hann).argmax())
            width, height, dx, dy = torch.cat([size, offset], 1).flatten(2)[0, :, cell].tolist()
        row, column = divmod(cell, self.design.cells)
        x = left + side * (column + dx) / self.design.cells
        y = top + side * (row + dy) / self.design.cells
        self.box = (
            max(x - side * width / 2, 0),
            max(y - side * height / 2, 0),
            min(x + side * width / 2, frame.shape[1]),
            min(y + side * height / 2, frame.shape[0]),
        )
        return self.box
