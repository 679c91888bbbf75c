"""The rows of accuracy.py that score detectors, in floats and in INT8."""

import json
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from accuracy_rows.metrics import (
    Labelled,
    coco_average_precision,
)
from accuracy_rows.setup import Figure, Rows, Setup, corners
from cascades import (
    frame_records,
)
from harness import output_of
from speed_rows.int8 import CALIBRATION_IMAGES, COCO_IMAGES, calibrate, link_images

REFERENCE_AP = {"yolox_nano": 33.9, "yolov8n": 41.2, "yolov5n_fp16": 33.2, "deimv2_femto": 39.2}
QDQ_REFERENCE_AP = 39.5
QDQ_AP_OVER_BRIGHTNESS = 40.5  # onnxruntime's, by ap_over_brightness.
BRIGHTNESS_LEVELS = 8
MIN_INT8_PERCENT = {"yolov8n": 80, "yolov5n_fp16": 80, "yolox_nano": None}
AP_ALLOWANCE = 0.5
INT8_ALLOWANCE = 1.0


def near(metric: str, value: float, reference: float) -> Figure:
    return Figure(metric, value, reference, reference - AP_ALLOWANCE, reference + AP_ALLOWANCE)


def coco_images(setup: Setup) -> list[Path]:
    return sorted((setup.assets / COCO_IMAGES).iterdir())


def read_coco_truth(path: Path) -> list[Labelled]:
    truth = json.loads(path.read_bytes())
    files = {image["id"]: Path(image["file_name"]).stem for image in truth["images"]}
    return [
        Labelled(files[a["image_id"]], a["category_id"], corners(*a["bbox"]), crowd=a["iscrowd"])
        for a in truth["annotations"]
    ]


def average_precision(setup: Setup, found: list[Labelled], images: list[Path]) -> float:
    truth = read_coco_truth(setup.assets / "truth/coco_val128.json")
    names = {image.stem for image in images}
    return coco_average_precision([one for one in truth if one.image in names], found)


def detections(setup: Setup, model: Path, images: list[Path]) -> list[Labelled]:
    job = [*images, "--model", model, "--score=0.01", "--iou=0.65", *setup.options]
    return [
        Labelled(Path(frame["source"]).stem, o["class"], tuple(o["box"]), o["score"])
        for frame in frame_records(output_of(setup.framejet, "run", *job))
        for o in frame["objects"][:100]  # Objects are sorted by score.
    ]


def detection_ap(setup: Setup, model: Path, images: list[Path]) -> float:
    return average_precision(setup, detections(setup, model, images), images)


def measure_detection(setup: Setup, model: str) -> Iterator[Figure]:
    path = setup.assets / f"models/{model}.onnx"
    ap = detection_ap(setup, path, coco_images(setup))
    yield Figure("AP", ap, REFERENCE_AP[model], REFERENCE_AP[model] - AP_ALLOWANCE)


def onnxruntime_ap(setup: Setup, model: Path, images: list[Path]) -> float:
    """The AP of a YOLOv8 model through onnxruntime and OpenCV's preprocessing."""
    import cv2
    import onnxruntime

    from peers.opencv_loop import detect

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    found = []
    for image in images:
        pixels = cv2.imread(str(image))
        height, width = pixels.shape[:2]
        for o in detect(session, pixels, min_score=0.01, iou=0.65)[:100]:
            x1, y1, x2, y2 = corners(*o["box"])
            box = (max(x1, 0), max(y1, 0), min(x2, width), min(y2, height))
            found.append(Labelled(image.stem, o["class"], box, o["score"]))
    return average_precision(setup, found, images)


def ap_on_opencv_pixels(setup: Setup, model: Path, images: list[Path]) -> float:
    """framejet's AP on inputs that OpenCV preprocessed, so that only the engines differ."""
    import cv2

    from peers.opencv_loop import letterbox

    placings = {}
    with tempfile.TemporaryDirectory() as scratch:
        for image in images:
            pixels = cv2.imread(str(image))
            canvas, scale, left, top = letterbox(pixels)
            cv2.imwrite(f"{scratch}/{image.stem}.bmp", canvas)
            placings[image.stem] = (scale, (left, top), pixels.shape[1::-1])
        on_canvases = detections(setup, model, sorted(Path(scratch).iterdir()))
    found = []
    for one in on_canvases:
        scale, corner, size = placings[one.image]
        points = (np.reshape(one.box, (2, 2)) - corner) / scale
        found.append(replace(one, box=tuple(points.clip(0, size).flat)))
    return average_precision(setup, found, images)


def ap_over_brightness(
    ap_of: Callable[[Setup, Path, list[Path]], float], setup: Setup, model: Path, images: list[Path]
) -> float:
    """Averages over copies of the images, each set one grey level brighter than the last.

    A single level moves onnxruntime's own AP on an INT8 model by up to 1.5, since it changes what
    rounds up. The AP of one set therefore cannot tell whether two engines agree within 0.5.
    """
    import cv2

    results = []
    with tempfile.TemporaryDirectory() as scratch:
        copies = [Path(scratch, f"{image.stem}.bmp") for image in images]
        for level in range(BRIGHTNESS_LEVELS):
            for image, copy in zip(images, copies, strict=True):
                cv2.imwrite(str(copy), cv2.add(cv2.imread(str(image)), (level,) * 4))
            results.append(ap_of(setup, model, copies))
    return statistics.fmean(results)


def measure_qdq(setup: Setup) -> Iterator[Figure]:
    images, path = coco_images(setup), setup.assets / "models/yolov8n_qdq.onnx"
    ap = detection_ap(setup, path, images)
    yield Figure("AP", ap, QDQ_REFERENCE_AP, QDQ_REFERENCE_AP - AP_ALLOWANCE)
    same_pixels = ap_over_brightness(ap_on_opencv_pixels, setup, path, images)
    yield near("OpenCV AP", same_pixels, QDQ_AP_OVER_BRIGHTNESS)


def measure_int8(setup: Setup, model: str) -> Iterator[Figure]:
    """A Q/DQ model, made on the first images and scored on the others. FP32 is the reference."""
    images, path = coco_images(setup), setup.assets / f"models/{model}.onnx"
    scored = images[CALIBRATION_IMAGES:]
    options = tuple(option for option in setup.options if not option.startswith("--precision"))
    setup = replace(setup, options=options)
    with tempfile.TemporaryDirectory() as scratch:
        first = link_images(images[:CALIBRATION_IMAGES], Path(scratch, "first"))
        quantized = Path(scratch, "int8.onnx")
        percent = calibrate(setup.framejet, path, first, quantized, *options)
        yield Figure("% int8", percent, least=MIN_INT8_PERCENT[model])
        exact = detection_ap(replace(setup, options=(*options, "--precision=fp32")), path, scored)
        ours = detection_ap(setup, quantized, scored)
        yield Figure("AP", ours, exact, exact - INT8_ALLOWANCE)
        if model == "yolov8n":
            theirs = ap_over_brightness(onnxruntime_ap, setup, quantized, scored)
            yield near("ort AP", theirs, ap_over_brightness(detection_ap, setup, quantized, scored))
            same_pixels = ap_over_brightness(ap_on_opencv_pixels, setup, quantized, scored)
            yield near("OpenCV AP", same_pixels, theirs)


ROWS: Rows = {
    **{model: partial(measure_detection, model=model) for model in REFERENCE_AP},
    "yolov8n_qdq": measure_qdq,
    **{f"{model}_int8": partial(measure_int8, model=model) for model in MIN_INT8_PERCENT},
}
