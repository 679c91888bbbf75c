"""Exports an architecture with random weights, as its users would: with the exporter's defaults."""

from pathlib import Path
from typing import Any

import torch

from zoo.architectures import ARCHITECTURES, Module
from zoo.random_weights import randomise
from zoo.trained import CARS, SCENES, Array, Pictures, imagenet


class PlainOutputs(Module):  # type: ignore[misc]
    def __init__(self, network: Any, outputs: tuple[str, ...]) -> None:
        super().__init__()
        self.network = network
        self.outputs = outputs

    def forward(self, pixel_values: Any) -> tuple[Any, ...]:
        result = self.network(pixel_values)
        return (result,) if torch.is_tensor(result) else tuple(result[k] for k in self.outputs)


def export(name: str, dynamo: bool, assets: Path, model: Path) -> tuple[Array, bool]:
    """Returns pictures to feed the model, and whether it sorts its rows."""
    architecture = ARCHITECTURES[name]
    # A batch norm after global pooling needs several pictures. Detectors have none, and are slow.
    names = SCENES if architecture.sorts else SCENES + CARS
    pictures = Pictures(names, architecture.size, imagenet)(assets)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    network = architecture.make()
    randomise(network, torch.from_numpy(pictures))
    with torch.no_grad():
        torch.onnx.export(
            PlainOutputs(network, architecture.outputs).eval(),
            (torch.from_numpy(pictures[:1]),),
            str(model),
            input_names=["pixel_values"],
            output_names=list(architecture.outputs),
            dynamo=dynamo,
        )
    return pictures[: len(SCENES)], architecture.sorts
