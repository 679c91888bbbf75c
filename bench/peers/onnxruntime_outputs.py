"""onnxruntime's outputs for a model, cached in a folder, and other engines' errors against them."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from zoo.trained import Array

Outputs = dict[str, Array]


@dataclass(frozen=True)
class Case:
    """Describes a folder's input_N.npy and expected_N.npy. It is saved after them."""

    inputs: list[str]
    outputs: list[str]
    sorts: bool

    @staticmethod
    def file(folder: Path) -> Path:
        return folder / "case.json"

    @staticmethod
    def read(folder: Path) -> "Case":
        return Case(**json.loads(Case.file(folder).read_bytes()))

    def load(self, folder: Path, stem: str) -> Outputs:
        return {name: np.load(folder / f"{stem}_{i}.npy") for i, name in enumerate(self.outputs)}


def widened(model: Any) -> bytes:
    """Converts a float16 graph to float32, or onnxruntime would round between its layers."""
    half, single = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
    graph = model.graph
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == half:
            values = onnx.numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == half:
            attribute.i = single
    for value in [*graph.input, *graph.output, *graph.value_info]:
        if value.type.tensor_type.elem_type == half:
            value.type.tensor_type.elem_type = single
    return bytes(model.SerializeToString())


def write_case(model: Path, inputs: list[Array], sorts: bool, folder: Path) -> None:
    proto = onnx.load(model, load_external_data=False)
    weights = {tensor.name for tensor in proto.graph.initializer}
    ports = [port for port in proto.graph.input if port.name not in weights]
    feed = {}
    for i, (port, values) in enumerate(zip(ports, inputs, strict=True)):
        fed = values.astype(onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type))
        np.save(folder / f"input_{i}.npy", fed)
        feed[port.name] = fed.astype(np.float32) if fed.dtype == np.float16 else fed

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Version 1.30 folds a Pad of zeros into the MaxPool after it, which changes D-FINE's results.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    is_half = ports[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    session = onnxruntime.InferenceSession(
        widened(proto) if is_half else model, options, ["CPUExecutionProvider"]
    )
    items = [
        session.run(None, {name: values[item : item + 1] for name, values in feed.items()})
        for item in range(len(inputs[0]))
    ]
    for i, parts in enumerate(zip(*items, strict=True)):
        np.save(folder / f"expected_{i}.npy", np.concatenate(parts))
    case = Case(list(feed), [output.name for output in session.get_outputs()], sorts)
    Case.file(folder).write_text(json.dumps(asdict(case)))


def relative_error(found: Array, expected: Array) -> float:
    """The relative L2 error of the worst item."""
    pairs = zip(found.astype(np.float64), expected.astype(np.float64), strict=True)
    return float(np.max([np.linalg.norm(f - e) / np.linalg.norm(e) for f, e in pairs]))


def pair_rows(found: Outputs, expected: Outputs, item: int) -> tuple[Array, Array]:
    """The indices of rows that are each other's nearest, and equal in their integers (labels).

    At a TopK's cut, two engines may keep different queries, and those can be each other's nearest
    too. So a partner must be twice as near as the runner-up. There is no threshold on the distance.
    """
    distances: Any = 0
    for name, values in expected.items():
        ours, theirs = (x[item].reshape(values.shape[1], -1) for x in (found[name], values))
        squares = np.square(ours[:, None].astype(np.float64) - theirs).sum(-1)
        if values.dtype.kind == "f":
            distances += squares / np.square(theirs).sum()
        else:
            distances += np.where(squares == 0, 0, np.inf)
    rows = np.arange(len(distances))
    nearest = distances.argmin(1)
    mutual = distances.argmin(0)[nearest] == rows
    best, runner_up = np.sort(distances, axis=1)[:, :2].T  # Squared.
    paired = mutual & np.isfinite(best) & (4 * best <= runner_up)
    return rows[paired], nearest[paired]


def compare(found: Outputs, expected: Outputs) -> dict[str, float]:
    return {name: relative_error(found[name], values) for name, values in expected.items()}


def compare_sorted(found: Outputs, expected: Outputs) -> tuple[dict[str, float], float]:
    """The errors of the rows that match, and the worst item's fraction of rows that match."""
    errors = {name: 0.0 for name, values in expected.items() if values.dtype.kind == "f"}
    items, rows = next(iter(expected.values())).shape[:2]
    share = 1.0
    for item in range(items):
        ours, theirs = pair_rows(found, expected, item)
        share = min(share, len(theirs) / rows)
        for name in errors:
            error = relative_error(
                found[name][None, item, ours], expected[name][None, item, theirs]
            )
            errors[name] = float(np.maximum(errors[name], error))  # Unlike max(), this keeps a NaN.
    return errors, share
