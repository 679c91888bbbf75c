#!/usr/bin/env python3
"""Measures how well framejet detects, tracks, reads and finds poses, beside the references.

The references come from onnxruntime with OpenCV's resize, and from the authors' ByteTrack at its
best threshold. The exit status is 1 if a row lies outside its limits or cannot run.
"""

import argparse
import csv
import json
import statistics
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from cascades import (
    VEHICLES,
    Json,
    frame_records,
    plate_finder,
    plate_readers,
    stage,
    texts_within,
    write_pipeline,
)
from harness import output_of
from int8_rows import CALIBRATION_IMAGES, calibrate, coco_images, link_images
from metrics import (
    Box,
    Labelled,
    Tracked,
    TrackScores,
    coco_average_precision,
    keypoint_similarity,
    overlaps,
    track_scores,
)

REFERENCE_AP = {"yolox_nano": 33.9, "yolov8n": 41.2, "yolov5n_fp16": 33.2, "deimv2_femto": 39.2}
QDQ_REFERENCE_AP = 39.5
LEAST_INT8_PERCENT = {"yolov8n": 80, "yolov5n_fp16": 80, "yolox_nano": None}
AP_ALLOWANCE = 0.5
INT8_ALLOWANCE = 1.0
OKS_ALLOWANCE = 0.02
PEOPLE = stage("people", "yolov8n", classes=["person"])
POSE_PHOTOS = "images/coco_keypoints4"
HEATMAP_POSE = stage("pose", "simplepose", input="people", format="heatmap-pose")
PADDLE_READER = stage("number", "ppocrv4_rec", format="ctc", labels="ppocr_keys.txt")


@dataclass(frozen=True)
class Figure:
    metric: str
    value: float
    reference: float | None = None
    least: float | None = None
    most: float | None = None

    @property
    def is_met(self) -> bool:
        is_enough = self.least is None or self.value >= self.least
        return is_enough and (self.most is None or self.value <= self.most)

    def __str__(self) -> str:
        limits = (self.reference, self.least, self.most)
        reference, least, most = ("" if x is None else f"{x:.4g}" for x in limits)
        line = f"{self.metric:<10}{self.value:>8.4g}{reference:>11}{least:>8}{most:>8}"
        return line.rstrip() if self.is_met else f"{line}  MISSED"


def near(metric: str, value: float, reference: float) -> Figure:
    return Figure(metric, value, reference, reference - AP_ALLOWANCE, reference + AP_ALLOWANCE)


@dataclass(frozen=True)
class Setup:
    framejet: Path
    assets: Path
    options: tuple[str, ...]

    def run(self, source: str, stages: list[Json], *options: str) -> list[Json]:
        """The frame records of one run."""
        with tempfile.TemporaryDirectory() as scratch:
            pipeline = write_pipeline(Path(scratch, "row.yaml"), stages, self.assets / "models")
            job = [pipeline, self.assets / source, *self.options, *options]
            return frame_records(output_of(self.framejet, "run", *job))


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


def file_name(frame: Json) -> str:
    return Path(frame["file"]).name


def average_precision(setup: Setup, found: list[Labelled], images: list[Path]) -> float:
    truth = read_coco_truth(setup.assets / "truth/coco_val128.json")
    names = {image.name for image in images}
    return coco_average_precision([one for one in truth if one.image in names], found)


def detections(setup: Setup, model: Path, images: list[Path], *options: object) -> list[Labelled]:
    job = [*images, "--model", model, "--score=0.01", "--iou=0.65", *options]
    return [
        Labelled(Path(frame["source"]).name, o["class"], tuple(o["box"]), o["score"])
        for frame in frame_records(output_of(setup.framejet, "run", *job))
        for o in frame["objects"][:100]  # They come best first.
    ]


def detection_ap(setup: Setup, model: Path, images: list[Path], *options: object) -> float:
    return average_precision(setup, detections(setup, model, images, *options), images)


def measure_detection(setup: Setup, model: str) -> Iterator[Figure]:
    path = setup.assets / f"models/{model}.onnx"
    ap = detection_ap(setup, path, coco_images(setup.assets), *setup.options)
    yield Figure("AP", ap, REFERENCE_AP[model], REFERENCE_AP[model] - AP_ALLOWANCE)


def onnxruntime_ap(setup: Setup, model: Path, images: list[Path]) -> float:
    """For YOLOv8."""
    import cv2
    import onnxruntime
    from opencv_peer import detect

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    found = []
    for image in images:
        pixels = cv2.imread(str(image))
        height, width = pixels.shape[:2]
        for o in detect(session, pixels, least_score=0.01, iou=0.65)[:100]:
            x1, y1, x2, y2 = corners(*o["box"])
            box = (max(x1, 0), max(y1, 0), min(x2, width), min(y2, height))
            found.append(Labelled(image.name, o["class"], box, o["score"]))
    return average_precision(setup, found, images)


def ap_on_opencv_pixels(setup: Setup, model: Path, images: list[Path]) -> float:
    """framejet gets YOLOv8's input as OpenCV makes it, so only the engines differ."""
    import cv2
    from opencv_peer import letterbox

    placings = {}
    with tempfile.TemporaryDirectory() as scratch:
        for image in images:
            pixels = cv2.imread(str(image))
            canvas, scale, left, top = letterbox(pixels)
            cv2.imwrite(f"{scratch}/{image.name}.png", canvas)
            placings[image.name] = (scale, left, top, *pixels.shape[:2])
        on_canvases = detections(setup, model, sorted(Path(scratch).iterdir()), *setup.options)
    found = []
    for one in on_canvases:
        name = one.image.removesuffix(".png")
        scale, left, top, height, width = placings[name]
        x1, x2 = (min(max((x - left) / scale, 0), width) for x in one.box[0::2])
        y1, y2 = (min(max((y - top) / scale, 0), height) for y in one.box[1::2])
        found.append(replace(one, image=name, box=(x1, y1, x2, y2)))
    return average_precision(setup, found, images)


def measure_qdq(setup: Setup) -> Iterator[Figure]:
    """This model's AP moves by more than the allowance with the rounding of its pixels."""
    images, path = coco_images(setup.assets), setup.assets / "models/yolov8n_qdq.onnx"
    ap = detection_ap(setup, path, images, *setup.options)
    yield Figure("AP", ap, QDQ_REFERENCE_AP, QDQ_REFERENCE_AP - AP_ALLOWANCE)
    yield near("OpenCV AP", ap_on_opencv_pixels(setup, path, images), QDQ_REFERENCE_AP)


def measure_int8(setup: Setup, model: str) -> Iterator[Figure]:
    """A Q/DQ model, made on the first images and scored on the others. FP32 is the reference."""
    images, path = coco_images(setup.assets), setup.assets / f"models/{model}.onnx"
    scored = images[CALIBRATION_IMAGES:]
    options = [option for option in setup.options if not option.startswith("--precision")]
    with tempfile.TemporaryDirectory() as scratch:
        first = link_images(images[:CALIBRATION_IMAGES], Path(scratch, "first"))
        quantized = Path(scratch, "int8.onnx")
        percent = calibrate(setup.framejet, path, first, quantized, *options)
        yield Figure("% int8", percent, least=LEAST_INT8_PERCENT[model])
        exact = detection_ap(setup, path, scored, *options, "--precision=fp32")
        ours = detection_ap(setup, quantized, scored, *options)
        yield Figure("AP", ours, exact, exact - INT8_ALLOWANCE)
        if model == "yolov8n":
            yield near("ort AP", onnxruntime_ap(setup, quantized, scored), ours)


def score_pets09(setup: Setup, stages: list[Json]) -> TrackScores:
    found = [
        Tracked(frame["frame"], o["track"], tuple(o["box"]))
        for frame in setup.run("video/pets09.mp4", stages)
        for o in frame["objects"]
        if o["label"] == "person" and "track" in o
    ]
    return track_scores(read_mot_truth(setup.assets / "truth/pets09_gt.txt"), found)


# Two rows need these scores, and may ask at once.
BOXES_ALONE = threading.Lock()


@cache
def score_boxes_alone(setup: Setup) -> TrackScores:
    return score_pets09(setup, [PEOPLE | {"track": True}])


def beside_bytetrack(scores: TrackScores, least_idf1: float = 68) -> Iterator[Figure]:
    yield Figure("MOTA", scores.mota, reference=78.7, least=77)
    yield Figure("IDF1", scores.idf1, reference=69.9, least=least_idf1)


def measure_tracking(setup: Setup) -> Iterator[Figure]:
    with BOXES_ALONE:
        return beside_bytetrack(score_boxes_alone(setup))


def measure_tracking_of_all(setup: Setup) -> Iterator[Figure]:
    """People are picked from the tracks of all classes."""
    return beside_bytetrack(score_pets09(setup, [stage("detect", "yolov8n", track=True)]))


def measure_appearance(setup: Setup) -> Iterator[Figure]:
    """IDF1 must be a point above that of the same tracker without it."""
    look = stage("look", "osnet_x0_25", input="people", format="embedding", report=False)
    scores = score_pets09(setup, [PEOPLE | {"track": True}, look])
    with BOXES_ALONE:
        return beside_bytetrack(scores, least_idf1=score_boxes_alone(setup).idf1 + 1)


def plate_number(text: str) -> str:
    return "".join(filter(str.isalnum, text.upper()))


def count_read(setup: Setup, name: str, stages: list[Json], alike: Callable[[str], str]) -> int:
    """The photos whose true text is among those that were read."""
    with (setup.assets / f"truth/{name}.tsv").open(newline="", encoding="utf-8") as file:
        truth = {row["file"]: row["text"] for row in csv.DictReader(file, delimiter="\t")}
    return sum(
        alike(truth[file_name(frame)]) in map(alike, texts_within(frame))
        for frame in setup.run(f"images/{name}", stages)
    )


def measure_european_plates(setup: Setup) -> Iterator[Figure]:
    vehicles = stage("vehicles", "yolox_nano", format="yolox", classes=VEHICLES)
    stages = [vehicles, *plate_readers(where={"min_size": 32})]
    read = count_read(setup, "plates_eu", stages, lambda text: text.replace("O", "0"))
    yield Figure("of 54", read, reference=52, least=51)


def measure_chinese_plates(setup: Setup) -> Iterator[Figure]:
    read = count_read(setup, "plate_crops_cn", [PADDLE_READER], plate_number)
    yield Figure("of 100", read, reference=97, least=96)


def measure_slanted_plate(setup: Setup) -> Iterator[Figure]:
    stages = [plate_finder(), PADDLE_READER | {"input": "plates"}]
    [frame] = setup.run("images/slanted_plate.jpg", stages)
    yield Figure("of 1", list(map(plate_number, texts_within(frame))) == ["苏ED51712"], 1, least=1)


def read_people(setup: Setup) -> list[tuple[Json, list[Json]]]:
    """Each image, with its people who have keypoints."""
    truth = json.loads((setup.assets / "truth/coco_keypoints4.json").read_bytes())
    posed = [person for person in truth["annotations"] if person["num_keypoints"] > 0]
    return [
        (image, [p for p in posed if p["image_id"] == image["id"]]) for image in truth["images"]
    ]


def mean_oks(setup: Setup, frames: list[Json]) -> float:
    """Each true person counts with the most similar pose in the image, or as 0 without any."""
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
    """From the true boxes, as the reference is."""
    from cascade_true_boxes import true_box_stage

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
    yield Figure("OKS", mean_oks(setup, frames), reference=0.75, least=0.75 - OKS_ALLOWANCE)


def measure_heatmaps_of_detections(setup: Setup) -> Iterator[Figure]:
    yield Figure("OKS", mean_oks(setup, setup.run(POSE_PHOTOS, [PEOPLE, HEATMAP_POSE])))


def measure_following(setup: Setup) -> Iterator[Figure]:
    lines = (setup.assets / "truth/dragonbaby.txt").read_text().splitlines()
    truth = [corners(*map(float, line.replace(",", " ").split())) for line in lines if line]
    target = stage("target", "vittrack", format="ostrack", start=truth[0])
    found = [frame["objects"][0]["box"] for frame in setup.run("video/dragonbaby.mp4", [target])]
    yield Figure("IoU", overlaps(found, truth).trace() / len(truth), reference=0.76, least=0.7)


ROWS: dict[str, Callable[[Setup], Iterator[Figure]]] = {
    **{model: partial(measure_detection, model=model) for model in REFERENCE_AP},
    "yolov8n_qdq": measure_qdq,
    **{f"{model}_int8": partial(measure_int8, model=model) for model in LEAST_INT8_PERCENT},
    "pets09": measure_tracking,
    "pets09_all_classes": measure_tracking_of_all,
    "pets09_appearance": measure_appearance,
    "plates_eu": measure_european_plates,
    "plate_crops_cn": measure_chinese_plates,
    "slanted_plate": measure_slanted_plate,
    "yolo11n_pose": measure_pose_detector,
    "simplepose": measure_heatmaps,
    "simplepose_detected": measure_heatmaps_of_detections,
    "dragonbaby": measure_following,
}


def report(setup: Setup, row: str) -> bool:
    try:
        figures = list(ROWS[row](setup))
    except (RuntimeError, ImportError, OSError) as error:
        print(f"{row:<21}cannot run: {error}\n", end="", flush=True)
        return False
    print("".join(f"{row:<21}{figure}\n" for figure in figures), end="", flush=True)
    return all(figure.is_met for figure in figures)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; all by default")
    parser.add_argument("--framejet", type=Path, default=Path("build/framejet"))
    parser.add_argument(
        "--assets", type=Path, required=True, help="holds models/, images/, video/ and truth/"
    )
    parser.add_argument("--jobs", type=int, default=1, help="the rows to run side by side")
    passed_on = ("device", "precision", "batch", "tune")
    for name in passed_on:
        parser.add_argument(f"--{name}", help="passed on to framejet")
    arguments = parser.parse_args()
    for row in arguments.rows:
        if row not in ROWS:
            parser.error(f"unknown row '{row}': use {', '.join(ROWS)}")
    options = [f"--{name}={value}" for name in passed_on if (value := getattr(arguments, name))]
    setup = Setup(arguments.framejet, arguments.assets.resolve(), tuple(options))

    print(f"{'row':<21}{'metric':<10}framejet  reference   least    most", flush=True)
    with ThreadPoolExecutor(max(arguments.jobs, 1)) as pool:
        results = list(pool.map(partial(report, setup), arguments.rows or ROWS))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
