"""Writes the operator tests of the installed onnx package as files, in the layout of Debian's.

python onnx_cases.py FOLDER
"""

import sys
import warnings
from pathlib import Path

import onnx
from onnx.backend.test.case import node
from onnx.backend.test.case.test_case import TestCase


def write_case(case: TestCase, folder: Path) -> None:
    assert case.model is not None and case.data_sets is not None
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    graph = case.model.graph
    inputs, outputs = case.data_sets[0]
    for kind, ports, values in ("input", graph.input, inputs), ("output", graph.output, outputs):
        for index, (port, value) in enumerate(zip(ports, values, strict=False)):
            # A model with a port that is no tensor is refused before its data is read.
            if port.type.HasField("tensor_type"):
                if not isinstance(value, onnx.TensorProto):
                    value = onnx.numpy_helper.from_array(value)
                onnx.save_tensor(value, data / f"{kind}_{index}.pb")


def main() -> None:
    warnings.simplefilter("ignore")  # Some cases overflow on purpose.
    for case in node.collect_testcases():
        write_case(case, Path(sys.argv[1]) / case.name)


if __name__ == "__main__":
    main()
