"""Small ONNX files for the tests of Engine, written without the onnx package."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy
from made_up import _message
from numpy.typing import NDArray

# A name, NumPy's name for its type, and a shape in which a word stands for an open extent.
Port = tuple[str, str, Sequence[int | str]]
# An operator, its inputs and its output.
Node = tuple[str, Sequence[str], str]

_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7, "bool": 9, "float16": 10}


def _port(name: str, dtype: str, shape: Sequence[int | str]) -> bytes:
    axes = _message(*((1, _message((1 if isinstance(n, int) else 2, n))) for n in shape))
    return _message((1, name), (2, _message((1, _message((1, _TYPES[dtype]), (2, axes))))))


def write_model(
    path: Path,
    inputs: Sequence[Port],
    outputs: Sequence[Port],
    nodes: Sequence[Node],
    weights: Mapping[str, NDArray[numpy.float32]] = {},
) -> Path:
    graph = _message(
        *((1, _message(*((1, x) for x in xs), (2, y), (4, op))) for op, xs, y in nodes),
        *(
            (5, _message(*((1, n) for n in w.shape), (2, 1), (8, name), (9, w.tobytes())))
            for name, w in weights.items()
        ),
        *((11, _port(*port)) for port in inputs),
        *((12, _port(*port)) for port in outputs),
    )
    path.write_bytes(_message((1, 8), (7, graph), (8, _message((2, 14)))))
    return path


def noise(*shape: int, seed: int = 0) -> NDArray[numpy.float32]:
    return numpy.random.default_rng(seed).uniform(-1, 1, shape).astype(numpy.float32)


def sum_and_product(folder: Path, width: int | str = 3) -> Path:
    """A model that adds and multiplies `a` and `in/b`, whose name cannot be a Python keyword."""
    shape = [1, 2, width]
    return write_model(
        folder / "pair.onnx",
        [("a", "float32", shape), ("in/b", "float32", shape)],
        [("sum", "float32", shape), ("product", "float32", shape)],
        [("Add", ["a", "in/b"], "sum"), ("Mul", ["a", "in/b"], "product")],
    )


def identity(folder: Path, dtype: str, shape: Sequence[int]) -> Path:
    ports = [[(name, dtype, shape)] for name in "xy"]
    return write_model(folder / "same.onnx", ports[0], ports[1], [("Identity", ["x"], "y")])


def convolutions(folder: Path) -> Path:
    """From `x`, of 1x3x20x20, to `y`."""
    return write_model(
        folder / "conv.onnx",
        [("x", "float32", [1, 3, 20, 20])],
        [("y", "float32", [1, 16, 16, 16])],
        [("Conv", ["x", "v"], "a"), ("Relu", ["a"], "b"), ("Conv", ["b", "w"], "y")],
        {"v": noise(16, 3, 3, 3), "w": noise(16, 16, 3, 3)},
    )


def nonzero(folder: Path) -> Path:
    return write_model(
        folder / "nonzero.onnx",
        [("x", "float32", [1, 6])],
        [("y", "int64", [2, "n"])],
        [("NonZero", ["x"], "y")],
    )
