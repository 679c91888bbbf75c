"""A model and a video whose results can be worked out by hand. They need no other package."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

CLIP_FRAMES = 30
CLIP_SIDE = 64


def grey_of(frame: int) -> float:
    """The grey level of that frame of the clip, from 0 to 1."""
    return (60 + 4 * (frame % CLIP_FRAMES)) / 219


def box_in(frame: int) -> list[float]:
    """What the model finds in that frame of the clip, to about half a pixel."""
    centre = CLIP_SIDE * grey_of(frame)
    return [centre - 8, 24, centre + 8, 40]


def write_grey_clip(path: Path, frames: int = CLIP_FRAMES) -> Path:
    """A Y4M video at 10 frames a second, which gets lighter."""
    area = CLIP_SIDE**2
    with path.open("wb") as file:
        file.write(f"YUV4MPEG2 W{CLIP_SIDE} H{CLIP_SIDE} F10:1 Ip A1:1 C420jpeg\n".encode())
        for frame in range(frames):
            luma = 16 + round(219 * grey_of(frame))
            file.write(b"FRAME\n" + bytes([luma]) * area + b"\x80" * (area // 2))
    return path


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + _varint(value // 128)


def _message(*fields: tuple[int, int | str | bytes]) -> bytes:
    """Protobuf's encoding of numbered fields. The numbers below are those of onnx.proto."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += _varint(8 * number) + _varint(value)
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += _varint(8 * number + 2) + _varint(len(content)) + content
    return encoded


def _node(operator: str, inputs: list[str], output: str) -> tuple[int, bytes]:
    return 1, _message(*((1, name) for name in inputs), (2, output), (4, operator))


def _constant(name: str, values: ArrayLike, dtype: str = "<f4") -> tuple[int, bytes]:
    array = np.asarray(values, dtype)
    element = {"<f4": 1, "<i8": 7}[dtype]
    dims = ((1, extent) for extent in array.shape)
    return 5, _message(*dims, (2, element), (8, name), (9, array.tobytes()))


def _floats(name: str, *shape: int) -> bytes:
    dims = [_message((2, "batch")), *(_message((1, extent)) for extent in shape)]
    tensor = _message((1, 1), (2, _message(*((1, dim) for dim in dims))))
    return _message((1, name), (2, _message((1, tensor))))


def grey_model() -> bytes:
    """A detector in the yolov8 format, from `images`, Nx3x32x32, to Nx6x21.

    It finds one "cat" with a score of 0.9: a square a quarter as wide as the picture, halfway down.
    The lighter the picture is, the further it lies to the right. It never finds a "dog".
    """
    weights = np.zeros((6, 3, 1, 1))
    weights[0, 0] = 32
    graph = _message(
        _node("GlobalAveragePool", ["images"], "means"),
        _node("Conv", ["means", "weights", "biases"], "row"),
        _node("Reshape", ["row", "column_shape"], "column"),
        _node("Mul", ["column", "first_anchor"], "output0"),
        (2, "grey"),
        _constant("weights", weights),
        _constant("biases", [0, 16, 8, 8, 0.9, 0]),
        _constant("column_shape", [0, 6, 1], "<i8"),
        _constant("first_anchor", np.arange(21) == 0),
        (11, _floats("images", 3, 32, 32)),
        (12, _floats("output0", 6, 21)),
    )
    names = _message((1, "names"), (2, "{0: 'cat', 1: 'dog'}"))
    return _message((1, 7), (7, graph), (8, _message((2, 13))), (14, names))
