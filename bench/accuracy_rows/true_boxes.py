"""A stand-in detector that reports one photo's true boxes, so that a child is scored on its own."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from accuracy_rows.metrics import Box
from cascades import Json

SIDE = 32


def true_box_stage(path: Path, boxes: list[Box], width: int, height: int) -> Json:
    """Writes the model, and returns the keys of its stage."""
    rows = np.array([[(*box, 1, 0) for box in boxes]]) * [*[SIDE / width, SIDE / height] * 2, 1, 1]
    constants = {"rows": rows, "dark": np.array(-1)}
    # An output must depend on the input. No pixel is negative, so this adds 0.
    nodes = [
        helper.make_node("ReduceMax", ["images"], ["brightest"], axes=[1, 2, 3], keepdims=0),
        helper.make_node("Less", ["brightest", "dark"], ["never"]),
        helper.make_node("Cast", ["never"], ["zero"], to=TensorProto.FLOAT),
        helper.make_node("Add", ["rows", "zero"], ["boxes"]),
    ]
    graph = helper.make_graph(
        nodes,
        "true_boxes",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
        [helper.make_tensor_value_info("boxes", TensorProto.FLOAT, rows.shape)],
        [numpy_helper.from_array(np.asarray(x, np.float32), name) for name, x in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return {"model": str(path), "format": "yolo-end2end", "preprocess": {"fit": "stretch"}}
