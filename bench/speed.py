#!/usr/bin/env python3
"""Times framejet and its peers in one run. docs/reference/figures.md explains each row.

The exit status is 1 if a row misses its target or cannot run.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from harness import Bench, Figure
from speed_rows.adding import adding_row
from speed_rows.annotated import annotated_pictures_row, annotated_video_row
from speed_rows.cameras import cameras_row
from speed_rows.cascade import cascade_row, siblings_row
from speed_rows.clips import clips_row, cpu_fps_row, hour_row, mixed_clips_row, sparse_keyframes_row
from speed_rows.cpu_rectangle import cpu_rectangle_row
from speed_rows.events import events_row
from speed_rows.first_run import first_files_row, first_photo_row, model_row
from speed_rows.int8 import calibration_row, cpu_int8_row, gpu_int8_row
from speed_rows.pictures import jpeg_row, motion_jpeg_row, picture_memory_row, software_row
from speed_rows.power import power_row
from speed_rows.python_loop import python_row
from speed_rows.restarts import restarts_row
from speed_rows.shapes import masks_row, oriented_row
from speed_rows.streams import crowd_row, live_row, one_file_row, streams_row
from speed_rows.tiles import tiles_row
from speed_rows.tracker import camera_motion_row, tracker_row


def network_row(bench: Bench, **row: Any) -> Iterator[Figure]:
    from speed_rows import networks

    yield from networks.network_row(bench, **row)


def from_torch_row(bench: Bench, **row: Any) -> Iterator[Figure]:
    from speed_rows import from_torch

    yield from from_torch.from_torch_row(bench, **row)


def startup_row(bench: Bench) -> Iterator[Figure]:
    """Times building the engine that a job of many files gets, with batch sizes up to 32."""
    options = ["--device", "cuda", "--batch", 32, "--max-frames", 1]
    files = [bench.clip]
    for name, cache, tuning, most in [
        ("first build, s", "tuned", "quick", 60),
        ("start from the cache, s", "tuned", "quick", 2),
        ("first build with --tune off, s", "untuned", "off", 10),
    ]:
        os.environ["FRAMEJET_CACHE"] = str(bench.scratch / cache)
        started = time.perf_counter()
        bench.run(files, *options, "--tune", tuning)
        yield Figure(name, time.perf_counter() - started, most=most)
    os.environ["FRAMEJET_CACHE"] = str(bench.scratch / "tuned")  # Later rows need not build again.


def cpu_row(bench: Bench) -> Iterator[Figure]:
    from peers.opencv_loop import run_loop

    files, frames = bench.files(count=32, loops=1), 15
    ours = bench.run(files, "--device", "cpu", "--max-frames", frames)
    peer_fps, peer_startup = run_loop(bench.model, files, frames, bench.scratch / "peer.jsonl")
    yield Figure("framejet, fps", ours["fps"])
    yield Figure("OpenCV and onnxruntime, fps", peer_fps)
    yield Figure("times as fast", ours["fps"] / peer_fps, least=1.2)
    yield Figure("framejet's start-up, s", ours["startup_seconds"])
    yield Figure("the loop's start-up, s", peer_startup)


def follow_row(bench: Bench) -> Iterator[Figure]:
    from speed_rows.ostrack import ostrack_row

    yield from ostrack_row(bench)


def owlvit_row(bench: Bench, row: str) -> Iterator[Figure]:
    from speed_rows import owlvit

    yield from getattr(owlvit, row)(bench)


ROWS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    "startup": startup_row,
    "first-photo": first_photo_row,
    "first-files": first_files_row,
    "h264": partial(streams_row, codec="h264", target=0.95),
    "hevc": partial(streams_row, codec="hevc", target=0.85),
    "python": python_row,
    "model": model_row,
    "one-file": one_file_row,
    "annotated": annotated_video_row,
    "annotated-pictures": annotated_pictures_row,
    "jpeg-1080p": partial(jpeg_row, size="1920x1080", count=4000, target=4000),
    "jpeg-576p": partial(jpeg_row, size="768x576", count=6000, target=12000),
    "jpeg-software": partial(software_row, extension="jpg", count=2000),
    "png": partial(software_row, extension="png", count=600),
    "motion-jpeg": motion_jpeg_row,
    "many-pictures": picture_memory_row,
    "clips": clips_row,
    "mixed-clips": mixed_clips_row,
    "hour": hour_row,
    "sparse-keys": sparse_keyframes_row,
    "tiles": tiles_row,
    "live": live_row,
    "crowd": crowd_row,
    "power": power_row,
    "cameras": cameras_row,
    "events": events_row,
    "tracker": tracker_row,
    "camera-motion": camera_motion_row,
    "adding": adding_row,
    "restarts": restarts_row,
    "yolov8n-1": partial(network_row, name="yolov8n", batch=1, times=2.0),
    "yolov8n-32": partial(network_row, name="yolov8n", batch=32, times=1.7),
    "yolov8s-32": partial(network_row, name="yolov8s", batch=32, times=1.6),
    "resnet-1": partial(network_row, name="resnet50", batch=1, times=1.6),
    "resnet-128": partial(network_row, name="resnet50", batch=128, times=2.0),
    "torch-resnet": partial(from_torch_row, name="resnet50", batch=64),
    "torch-vit": partial(from_torch_row, name="vit_b", batch=64),
    "vit-1": partial(network_row, name="vit_b", batch=1, times=1.2),
    "rtdetr-1": partial(network_row, name="rtdetr_r50", batch=1, times=2.4),
    "rtdetr-16": partial(network_row, name="rtdetr_r50", batch=16, times=2.1),
    "vit-64": partial(network_row, name="vit_b16", batch=64, times=1.4),
    "depth-1": partial(network_row, name="depth_anything", batch=1, times=2.0),
    "depth-16": partial(network_row, name="depth_anything", batch=16, times=1.7),
    "convnext-1": partial(network_row, name="convnext_t", batch=1, times=2.0),
    "convnext-64": partial(network_row, name="convnext_t", batch=64, times=1.9),
    "swin-1": partial(network_row, name="swin_t", batch=1, times=2.0),
    "swin-64": partial(network_row, name="swin_t", batch=64, times=2.0),
    "segformer-16": partial(network_row, name="segformer_b0", batch=16, times=2.2),
    "densenet-64": partial(network_row, name="densenet121", batch=64, times=2.3),
    "resnext-64": partial(network_row, name="resnext50", batch=64, times=2.0),
    "effnet-64": partial(network_row, name="efficientnet_b0", batch=64, times=2.5),
    "resnet-int8": partial(gpu_int8_row, name="resnet50", batch=128, times=1.4),
    # The rate is that of TensorRT's MLPerf entry for an H100.
    "resnet-rate": partial(gpu_int8_row, name="resnet50", batch=1024, times=1.4, rate=88714),
    "yolov8s-int8": partial(gpu_int8_row, name="yolov8s", batch=32, times=1.3),
    "calibrate": calibration_row,
    "cascade": cascade_row,
    "siblings": siblings_row,
    "masks": masks_row,
    "oriented": oriented_row,
    "follow": follow_row,
    "find": partial(owlvit_row, row="find_row"),
    "find-outputs": partial(owlvit_row, row="agreement_row"),
    "cpu": cpu_row,
    "cpu-rectangle": cpu_rectangle_row,
    "cpu-fps": cpu_fps_row,
    "cpu-int8": cpu_int8_row,
}


def report(name: str, bench: Bench) -> bool:
    all_met = True
    try:
        for figure in ROWS[name](bench):
            print(f"{name:<14}{figure}", flush=True)
            all_met &= figure.is_met
    except (RuntimeError, ImportError, OSError) as error:
        print(f"{name:<14}cannot run: {error}", flush=True)
        return False
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; all by default")
    parser.add_argument("--framejet", type=Path, default=Path("build/framejet"))
    parser.add_argument("--model", type=Path, required=True, help="YOLOv8n with an open batch")
    parser.add_argument("--video", type=Path, required=True, help="300 frames or more")
    parser.add_argument("--hevc", type=Path, help="the clip as HEVC, if ffmpeg has no libx265")
    parser.add_argument("--autotune", action="store_true", help="time max-autotune too: minutes")
    parser.add_argument("--cameras", type=int, default=64, help="for the rows cameras and events")
    parser.add_argument("--camera-seconds", type=float, default=300, help="those rows' length")
    parser.add_argument("--kills", type=int, default=20, help="for the row restarts")
    pipelines = parser.add_argument_group(
        "for cascade, siblings, masks, oriented, calibrate, restarts, adding and cpu-int8;"
        " follow and python take --tune"
    )
    pipelines.add_argument("--assets", type=Path, help="holds models/ and video/street.mp4")
    passed_on = {"device": "cuda", "precision": None, "tune": None, "max-frames": None}
    for name, default in passed_on.items():
        pipelines.add_argument(f"--{name}", dest=name, default=default, help="passed on")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"unknown rows: {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory() as scratch:
        # Neither our cache nor the driver's, which NVRTC uses, may shorten a first build.
        os.environ.update(FRAMEJET_CACHE=f"{scratch}/cache", CUDA_CACHE_DISABLE="1")
        bench = Bench(arguments.framejet.resolve(), arguments.model, arguments.video, Path(scratch))
        bench.assets = arguments.assets and arguments.assets.resolve()
        bench.autotune = arguments.autotune
        bench.kills = arguments.kills
        bench.hevc = arguments.hevc
        bench.cameras, bench.camera_seconds = arguments.cameras, arguments.camera_seconds
        bench.options = [f"--{n}={value}" for n in passed_on if (value := getattr(arguments, n))]
        results = [report(name, bench) for name in arguments.rows or ROWS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
