"""The GPU peer: an ONNX model's own operators as PyTorch calls, under torch.compile."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

functional = torch.nn.functional
Attributes = dict[str, Any]


def convolve(a: Attributes, x: Any, weights: Any, bias: Any = None) -> Any:
    padding = a.get("pads", [0] * 4)[:2]
    steps = (a.get("strides", 1), padding, a.get("dilations", 1), a.get("group", 1))
    return functional.conv2d(x, weights, bias, *steps)


def take_slice(_: Attributes, x: Any, starts: Any, ends: Any, axes: Any, steps: Any = None) -> Any:
    index = [slice(None)] * x.dim()
    for i, axis in enumerate(axes):
        index[axis] = slice(starts[i], ends[i], steps[i] if steps else 1)
    return x[tuple(index)]


def reshape(_: Attributes, x: Any, shape: list[int]) -> Any:
    return x.reshape(
        [x.shape[axis] if extent == 0 else extent for axis, extent in enumerate(shape)]
    )


# Enough for the networks that are timed. Every run checks the peer's outputs against ours.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": lambda _, x, y: x + y,
    "Concat": lambda a, *parts: torch.cat(parts, a["axis"]),
    "Conv": convolve,
    "Div": lambda _, x, y: x / y,
    "MaxPool": lambda a, x: functional.max_pool2d(
        x, a["kernel_shape"], a["strides"], a["pads"][:2]
    ),
    "Mul": lambda _, x, y: x * y,
    "Reshape": reshape,
    "Resize": lambda _, x, _roi, scales: functional.interpolate(x, scale_factor=scales[2:]),
    "Sigmoid": lambda _, x: torch.sigmoid(x),
    "Slice": take_slice,
    "Softmax": lambda a, x: torch.softmax(x, a["axis"]),
    "Split": lambda a, x, sizes: torch.split(x, sizes, a["axis"]),
    "Sub": lambda _, x, y: x - y,
    "Transpose": lambda a, x: x.permute(a["perm"]),
}
TAKE_NUMBERS = ("Reshape", "Resize", "Slice", "Split")


def load_network(path: Path) -> Callable[[Any], Any]:
    """The model in FP16 and channels-last, as a function of its one input."""
    graph = onnx.load(path).graph
    numbers = {name for node in graph.node if node.op_type in TAKE_NUMBERS for name in node.input}
    constants: dict[str, Any] = {"": None}
    for initializer in graph.initializer:
        array = onnx.numpy_helper.to_array(initializer)
        if initializer.name in numbers:
            constants[initializer.name] = array.tolist()
            continue
        tensor = torch.tensor(array).cuda().half()
        is_filter = tensor.dim() == 4
        constants[initializer.name] = (
            tensor.contiguous(memory_format=torch.channels_last) if is_filter else tensor
        )
    steps = [
        (
            OPERATORS[node.op_type],
            {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute},
            list(node.input),
            list(node.output),
        )
        for node in graph.node
    ]
    first, last = graph.input[0].name, graph.output[0].name

    def network(image: Any) -> Any:
        values = {**constants, first: image}
        for operator, attributes, inputs, outputs in steps:
            result = operator(attributes, *[values[name] for name in inputs])
            values.update(zip(outputs, result if len(outputs) > 1 else [result], strict=True))
        return values[last]

    return network


class CompiledPeer:
    """torch.compile in its default mode, recorded as one CUDA graph."""

    def __init__(self, model: Path, images: NDArray[np.float32]) -> None:
        started = time.perf_counter()
        torch.backends.cudnn.benchmark = True
        self._network = torch.compile(load_network(model), fullgraph=True, dynamic=False)
        self._input = torch.tensor(images).cuda().half().to(memory_format=torch.channels_last)
        self._graph = torch.cuda.CUDAGraph()
        with torch.no_grad():
            for _ in range(3):
                self._network(self._input)
            torch.cuda.synchronize()
            with torch.cuda.graph(self._graph):
                self._output = self._network(self._input)
        self.build_seconds = time.perf_counter() - started

    def output(self) -> NDArray[np.float32]:
        self._graph.replay()
        return np.asarray(self._output.float().cpu().numpy())

    def median_ms(self, replays: int = 600) -> float:
        """Timed as `framejet bench` times: events between replays that are queued back to back."""
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(replays)]
        for mark in marks:
            self._graph.replay()
            mark.record()
        torch.cuda.synchronize()
        warm = range(replays // 4, replays)
        return float(statistics.median(marks[i - 1].elapsed_time(marks[i]) for i in warm))
