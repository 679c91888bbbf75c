"""Makes the fuzzers' first inputs from ONNX's own test cases: seeds.py FOLDER."""

import json
import shutil
import sys
from pathlib import Path

CASES = Path("/usr/share/libonnx-testdata/data")
ROOT = Path(__file__).resolve().parents[2]
NEWER_CASES = ROOT / ".deps" / "onnx-cases"  # They are there once the tests have been set up.
FIXTURE = ROOT / "tests" / "model" / "version1.fje"
MAX_SEED_BYTES = 4096


def field(number: int, content: bytes) -> bytes:
    """A protobuf field that holds bytes or a message."""
    head = bytearray([number << 3 | 2])
    size = len(content)
    while size >= 128:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + content


def variants(case: Path) -> list[bytes]:
    """With all inputs as constants, which are folded, and with all but the first."""
    model = (case / "model.onnx").read_bytes()
    inputs = [path.read_bytes() for path in sorted(case.glob("test_data_set_0/input_*.pb"))]
    # Protobuf merges messages that are joined. Field 7 is the graph, and its 5 an initializer.
    constants = [field(7, field(5, tensor)) for tensor in inputs]
    return [model + b"".join(constants[first:]) for first in (0, 1)]


def engine_sections(model: bytes) -> bytes:
    target = {"gpu": "G", "architecture": 90, "cuda": 12, "framejet": "0.1.0", "batches": [1, 2]}
    options = {
        "precision": "fp16",
        "tune": "off",
        "batch": 2,
        "shapes": ["x=1x4x5:3x4x5:9x4x5"] if b"\n\x01x" in model else [],
        "layer_precisions": ["a*=fp32"],
        "plugins": ["a.so"],
    }
    entry = b"\x01k" + (4).to_bytes(8, "little") + b"0" * 32 + b"code"
    return b"\n--\n".join([json.dumps(target).encode(), json.dumps(options).encode(), model, entry])


def main(folder: Path) -> None:
    for target in ("model", "engine_file"):
        (folder / target).mkdir(parents=True, exist_ok=True)
    shutil.copy(FIXTURE, folder / "engine_file")
    paths = [*CASES.glob("*/*/model.onnx"), *NEWER_CASES.glob("*/model.onnx")]
    for number, path in enumerate(sorted(paths)):
        for kind, model in enumerate(variants(path.parent)):
            name = f"{number}-{path.parent.name}-{kind}"
            if len(model) <= MAX_SEED_BYTES:
                (folder / "model" / name).write_bytes(model)
                if number % 100 == 0:
                    (folder / "engine_file" / name).write_bytes(engine_sections(model))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
