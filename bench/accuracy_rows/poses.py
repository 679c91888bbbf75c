"""The rows of accuracy.py that score keypoints."""

import json
import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from accuracy_rows.metrics import (
    keypoint_similarity,
)
from accuracy_rows.setup import PEOPLE, Figure, Rows, Setup, corners, file_name
from cascades import (
    Json,
    stage,
)

OKS_ALLOWANCE = 0.02
POSE_PHOTOS = "images/coco_keypoints4"
HEATMAP_POSE = stage("pose", "simplepose", input="people", format="heatmap-pose")


def read_people(setup: Setup) -> list[tuple[Json, list[Json]]]:
    """Each image of the ground truth, with its people that have labelled keypoints."""
    truth = json.loads((setup.assets / "truth/coco_keypoints4.json").read_bytes())
    posed = [person for person in truth["annotations"] if person["num_keypoints"] > 0]
    return [
        (image, [p for p in posed if p["image_id"] == image["id"]]) for image in truth["images"]
    ]


def mean_oks(setup: Setup, frames: list[Json]) -> float:
    """The mean OKS of each labelled person's best matching pose, which is 0 if there is none."""
    found = {file_name(frame): frame["objects"] for frame in frames}

    def best(person: Json, objects: list[Json]) -> float:
        similarity = partial(keypoint_similarity, person["keypoints"], person["area"])
        poses = (o.get("attributes", {}).get("pose", o)["keypoints"] for o in objects)
        return max(map(similarity, poses), default=0)

    return statistics.mean(
        best(person, found[image["file_name"]])
        for image, people in read_people(setup)
        for person in people
    )


def measure_pose_detector(setup: Setup) -> Iterator[Figure]:
    frames = setup.run(POSE_PHOTOS, [stage("people", "yolo11n_pose")])
    yield Figure("OKS", mean_oks(setup, frames), reference=0.78, least=0.78 - OKS_ALLOWANCE)


def measure_heatmaps(setup: Setup) -> Iterator[Figure]:
    """Scores a top-down pose model on crops of the ground-truth boxes, as its reference was."""
    from accuracy_rows.true_boxes import true_box_stage

    frames = []
    for image, people in read_people(setup):
        boxes = [corners(*person["bbox"]) for person in people]
        with tempfile.TemporaryDirectory() as scratch:
            keys = true_box_stage(
                Path(scratch, "true.onnx"), boxes, image["width"], image["height"]
            )
            stages, photo = [{"name": "people", **keys}, HEATMAP_POSE], image["file_name"]
            exact = "--set=stages.people.precision=fp32"
            [frame] = setup.run(f"{POSE_PHOTOS}/{photo}", stages, exact)
        frames.append(frame | {"file": photo})
    yield Figure("OKS", mean_oks(setup, frames), reference=0.79, least=0.79 - OKS_ALLOWANCE)


def measure_heatmaps_of_detections(setup: Setup) -> Iterator[Figure]:
    yield Figure("OKS", mean_oks(setup, setup.run(POSE_PHOTOS, [PEOPLE, HEATMAP_POSE])))


ROWS: Rows = {
    "yolo11n_pose": measure_pose_detector,
    "simplepose": measure_heatmaps,
    "simplepose_detected": measure_heatmaps_of_detections,
}
