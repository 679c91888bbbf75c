#!/usr/bin/env python3
"""Measures framejet's COCO AP and tracking scores beside the references.

The references come from onnxruntime with OpenCV's resize, and from the authors' ByteTrack at its
best threshold. The exit status is 1 if a row falls below its least value.
"""

import argparse
import csv
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metrics import Box, Labelled, Tracked, coco_average_precision, track_scores

REFERENCE_AP = {"yolox_nano": 33.9, "yolov8n": 41.2, "yolov5n_fp16": 33.2, "deimv2_femto": 39.2}
AP_ALLOWANCE = 0.5
# People are scored either way: chosen before tracking, or picked from the tracks of all classes.
TRACKING_OPTIONS = {"pets09": ["--classes", "person"], "pets09_all_classes": []}
ROWS = [*REFERENCE_AP, *TRACKING_OPTIONS]


@dataclass(frozen=True)
class Figure:
    metric: str
    value: float
    reference: float
    least: float


@dataclass(frozen=True)
class Setup:
    framejet: Path
    assets: Path
    options: list[str]

    def run(self, source: str, model: str, options: list[str]) -> list[dict[str, Any]]:
        """The frame records of one run."""
        command = [str(self.framejet), "run", str(self.assets / source)]
        command += ["--model", str(self.assets / "models" / f"{model}.onnx")]
        done = subprocess.run([*command, *self.options, *options], capture_output=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{model} on {source} failed:\n{done.stderr.decode(errors='replace')}")
        records = [json.loads(line) for line in done.stdout.splitlines()]
        return [record for record in records if record["kind"] == "frame"]


def corners(left: float, top: float, width: float, height: float) -> Box:
    return (left, top, left + width, top + height)


def read_coco_truth(path: Path) -> list[Labelled]:
    truth = json.loads(path.read_bytes())
    files = {image["id"]: image["file_name"] for image in truth["images"]}
    return [
        Labelled(files[a["image_id"]], a["category_id"], corners(*a["bbox"]), crowd=a["iscrowd"])
        for a in truth["annotations"]
    ]


def read_mot_truth(path: Path) -> list[Tracked]:
    """Rows whose seventh value is 0 are not to be scored. Frames come to count from 0."""
    with path.open(newline="", encoding="utf-8") as file:
        rows = [[float(value) for value in row] for row in csv.reader(file) if row]
    return [Tracked(int(r[0]) - 1, int(r[1]), corners(*r[2:6])) for r in rows if r[6] != 0]


def measure_detection(setup: Setup, model: str) -> Iterator[Figure]:
    frames = setup.run("images/coco_val128", model, ["--score", "0.01", "--iou", "0.65"])
    found = [
        Labelled(Path(frame["file"]).name, o["class"], tuple(o["box"]), o["score"])
        for frame in frames
        for o in frame["objects"][:100]  # They come best first.
    ]
    ap = coco_average_precision(read_coco_truth(setup.assets / "truth/coco_val128.json"), found)
    yield Figure("AP", ap, REFERENCE_AP[model], REFERENCE_AP[model] - AP_ALLOWANCE)


def measure_tracking(setup: Setup, row: str) -> Iterator[Figure]:
    found = [
        Tracked(frame["frame"], o["track"], tuple(o["box"]))
        for frame in setup.run("video/pets09.mp4", "yolov8n", ["--track", *TRACKING_OPTIONS[row]])
        for o in frame["objects"]
        if o["label"] == "person" and "track" in o
    ]
    scores = track_scores(read_mot_truth(setup.assets / "truth/pets09_gt.txt"), found)
    yield Figure("MOTA", scores.mota, reference=78.7, least=77)
    yield Figure("IDF1", scores.idf1, reference=69.9, least=68)


def parse_arguments() -> tuple[Setup, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; all by default")
    parser.add_argument("--framejet", type=Path, default=Path("build/framejet"))
    parser.add_argument(
        "--assets", type=Path, required=True, help="holds models/, images/, video/ and truth/"
    )
    passed_on = ("device", "precision", "tune")
    for name in passed_on:
        parser.add_argument(f"--{name}", help="passed on to framejet")
    arguments = parser.parse_args()
    for row in arguments.rows:
        if row not in ROWS:
            parser.error(f"unknown row '{row}': use {', '.join(ROWS)}")
    options = [f"--{name}={value}" for name in passed_on if (value := getattr(arguments, name))]
    return Setup(arguments.framejet, arguments.assets.resolve(), options), arguments.rows or ROWS


def main() -> int:
    setup, rows = parse_arguments()
    print(f"{'row':<20}{'metric':<8}{'framejet':>10}{'reference':>11}{'least':>8}")
    status = 0
    for row in rows:
        measure = measure_detection if row in REFERENCE_AP else measure_tracking
        try:
            figures = list(measure(setup, row))
        except OSError as error:
            sys.exit(f"{row}: {error}")
        for f in figures:
            verdict = "" if f.value >= f.least else "  too low"
            line = f"{row:<20}{f.metric:<8}{f.value:>10.2f}{f.reference:>11.1f}{f.least:>8.1f}"
            print(line + verdict, flush=True)
            status |= bool(verdict)
    return status


if __name__ == "__main__":
    sys.exit(main())
