"""Videos that spell out their own objects, and a perfect detector that reads them.

The top rows of a frame's red channel hold a YOLOv8 output: a column for each object. A plate is a
green rectangle, which a second model finds in whatever crop it is shown.
"""

import json
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from running import ffmpeg, framejet

SIDE = 128
COLUMNS = 64
LABELS = ["car", "truck", "bus", "person"]
ROWS = 4 + len(LABELS)


@dataclass(frozen=True)
class Thing:
    """An object in a scene. `box` and `plate` are x1, y1, x2, y2, and may pass the frame's edge."""

    box: tuple
    label: str = "car"
    plate: tuple | None = None


def save_model(path, nodes, constants, rows, labels):
    def floats(name, *shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, *shape])

    graph = helper.make_graph(
        [helper.make_node(kind, inputs, [output], **keys) for kind, inputs, output, keys in nodes],
        path.stem,
        [floats("images", 3, SIDE, SIDE)],
        [floats("output0", rows, COLUMNS)],
        [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 12)])
    helper.set_model_props(model, {"names": str(dict(enumerate(labels)))})
    onnx.save(model, path)


def save_detector(path):
    nodes = [
        ("Slice", ["images", "starts", "ends"], "corner", {}),
        ("Reshape", ["corner", "shape"], "table", {}),
        ("Mul", ["table", "units"], "output0", {}),
    ]
    constants = {
        "starts": [0, 0, 0, 0],
        "ends": [1, 1, ROWS, COLUMNS],
        "shape": [1, ROWS, COLUMNS],
        "units": np.float32([[255 / 2]] * 4 + [[1]] * len(LABELS)),
    }
    save_model(path, nodes, constants, ROWS, LABELS)


def save_plate_finder(path):
    nodes = [
        ("Gather", ["images", "green"], "greens", {"axis": 1}),
        ("Greater", ["greens", "threshold"], "is_plate", {}),
        ("Cast", ["is_plate"], "mask", {"to": TensorProto.FLOAT}),
    ]
    for name, across, along in (("x", 1, 2), ("y", 2, 1)):
        nodes += [
            ("ReduceMax", ["mask"], f"{name}_mask", {"axes": [across]}),
            ("ReduceSum", [f"{name}_mask"], f"{name}_size", {"axes": [along]}),
            ("Mul", [f"{name}_mask", f"{name}_places"], f"{name}_each", {}),
            ("ReduceSum", [f"{name}_each"], f"{name}_sum", {"axes": [along]}),
            ("Max", [f"{name}_size", "threshold"], f"{name}_count", {}),
            ("Div", [f"{name}_sum", f"{name}_count"], name, {}),
        ]
    nodes += [
        ("Min", ["x_size", "threshold"], "score", {}),
        ("Concat", ["x", "y", "x_size", "y_size", "score"], "column", {"axis": 1}),
        ("Mul", ["column", "first"], "output0", {}),
    ]
    places = np.arange(SIDE, dtype=np.float32) + 0.5
    constants = {
        "green": 1,
        "threshold": np.float32(0.6),
        "x_places": places,
        "y_places": places[:, None],
        "first": np.float32(np.arange(COLUMNS) == 0),
    }
    save_model(path, nodes, constants, 5, ["plate"])


def draw(things):
    pixels = np.zeros((SIDE, SIDE, 3), np.uint8)
    for column, thing in enumerate(things):
        x1, y1, x2, y2 = np.clip(thing.box, 0, SIDE)
        if min(x2 - x1, y2 - y1) >= 2:
            halves = np.rint([x1 + x2, y1 + y2, 2 * (x2 - x1), 2 * (y2 - y1)])
            pixels[:4, column, 0] = halves.clip(0, 255)
            pixels[4 + LABELS.index(thing.label), column, 0] = 230
        if thing.plate:
            x1, y1, x2, y2 = np.clip(thing.plate, 0, SIDE).round().astype(int)
            pixels[y1:y2, x1:x2, 1] = 255
    return pixels


class Studio:
    """Renders scenes as videos and runs pipelines on them, in one folder."""

    def __init__(self, folder):
        self.folder = folder
        save_detector(folder / "things.onnx")
        save_plate_finder(folder / "plates.onnx")

    def film(self, scene, seconds, fps=30, keep=lambda frame: True):
        """Renders `scene`, a function from time to things. Frames not kept leave gaps in time."""
        kept = [frame for frame in range(round(seconds * fps)) if keep(frame)]
        raw = self.folder / "frames.rgb"
        raw.write_bytes(b"".join(draw(scene(frame / fps)).tobytes() for frame in kept))
        gaps = [f"{gap - 1}*gt(N,{n})" for n, gap in enumerate(np.diff(kept)) if gap > 1]
        # FFmpeg limits how deep an expression may be.
        terms = ["N", *("(" + "+".join(gaps[i : i + 16]) + ")" for i in range(0, len(gaps), 16))]
        ffmpeg(
            *("-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{SIDE}x{SIDE}", "-r", fps, "-i", raw),
            *("-vf", f"setpts='{'+'.join(terms)}'", "-vsync", "passthrough"),
            *("-c:v", "qtrle", self.folder / "scene.mov"),
        )
        raw.unlink()

    def run(self, *stages, rules=(), **keys):
        """Runs the detector `things` with `keys`, and a plate detector for each of `stages`."""
        stages = [
            {"name": "things", "model": "things.onnx", **keys},
            *({"name": "plates", "model": "plates.onnx", **stage} for stage in stages),
        ]
        pipeline = {
            "device": "cpu",
            "sources": ["scene.mov"],
            "stages": [stage | {"format": "yolov8"} for stage in stages],
            "rules": [{"name": f"rule{i}", **rule} for i, rule in enumerate(rules)],
        }
        (self.folder / "pipeline.yaml").write_text(json.dumps(pipeline))
        return framejet("run", self.folder / "pipeline.yaml")


def ids_in(outcome):
    return {one["track"] for frame in outcome.frames for one in frame["objects"] if "track" in one}


def types_in(outcome):
    return [event["type"] for event in outcome.events]
