"""Pipeline files for accuracy.py and speed.py, and what their records hold."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

VEHICLES = ["car", "bus", "truck"]


def stage(name: str, model: str, **keys: object) -> Json:
    return {"name": name, "model": f"{model}.onnx", **keys}


def plate_finder(**keys: object) -> Json:
    return stage(
        "plates", "plate_detector", format="yolov5-landmarks", preprocess={"pad": 0}, **keys
    )


def plate_readers(**keys: object) -> list[Json]:
    """The plate stages below `vehicles`. `keys` are added to the first of them."""
    reader = stage("number", "plate_reader_cct", input="plates", format="slots")
    reader["labels"] = "cct_alphabet.txt"
    reader["preprocess"] = {"color": "rgb", "fit": "stretch", "scale": 1}
    return [plate_finder(input="vehicles", **keys), reader]


def write_pipeline(path: Path, stages: list[Json], models: Path) -> Path:
    """Writes JSON, which is YAML too. Relative paths are those of files in `models`."""
    located = [
        one | {key: str(models / one[key]) for key in ("model", "labels") if key in one}
        for one in stages
    ]
    path.write_text(json.dumps({"stages": located}))
    return path


def frame_records(text: str) -> list[Json]:
    records = (json.loads(line) for line in text.split("\n") if line)
    return [record for record in records if record["kind"] == "frame"]


def texts_within(holder: Json) -> Iterator[str]:
    """The texts that the stage `number` read in a frame or an object, and in all its children."""
    if reading := holder.get("attributes", {}).get("number"):
        yield reading["text"]
    for inner in holder.get("objects", []) + holder.get("children", []):
        yield from texts_within(inner)
