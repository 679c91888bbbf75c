"""The row `follow` of speed.py: OSTrack-256, from a decoded 1080p frame to its box."""

import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from accuracy_rows.metrics import Box, overlaps
from harness import Bench, Figure, output_of
from ostrack_network import INPUTS, Design, export, make_network, noise_inputs
from peers.ostrack_loop import EagerTracker

FRAMES = 200
START: Box = (900, 480, 1000, 600)
# For each precision: the target speed-up, and the maximum relative error of an output map.
TARGETS = {"fp16": (5, 0.01), "tf32": (5, 0.01), "fp32": (2, 0.0002)}


def run_peer(network: Any, clip: Path) -> tuple[float, list[Box]]:
    """The median milliseconds for a frame, and the boxes."""
    capture = cv2.VideoCapture(str(clip))
    first, *others = [capture.read()[1] for _ in range(FRAMES)]
    tracker = EagerTracker(network, first, START)
    boxes, seconds = [START], []
    for frame in others:
        started = time.perf_counter()
        boxes.append(tracker.track(frame))
        seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds[FRAMES // 4 :]), boxes


def run_ours(bench: Bench, model: Path, options: list[str]) -> tuple[float, list[Box]]:
    """framejet's median milliseconds for a frame through the whole pipeline, and its boxes."""
    job = ["--model", model, "--start", ",".join(map(str, START)), "--max-frames", FRAMES]
    stats = bench.run_job(bench.clip, *job, *options)
    targets = [json.loads(line)["objects"][0] for line in bench.results.read_text().splitlines()]
    if len(targets) != FRAMES or any(target["state"] != "tracked" for target in targets):
        raise RuntimeError("the target was not followed through every frame")
    return stats["stages"][0]["latency_ms"], [tuple(target["box"]) for target in targets]


def compare(bench: Bench, network: Any, model: Path, options: list[str]) -> tuple[float, float]:
    """The worst map's relative difference from PyTorch on the CPU, and the share of the tokens that
    both keep. One token that rounding exchanges changes whole maps, so PyTorch's are computed with
    the tokens that we kept."""
    inputs = noise_inputs(network.design, seed=1)
    feed = []
    for name, tensor in zip(INPUTS, inputs, strict=True):
        np.save(bench.scratch / f"{name}.npy", tensor.numpy())
        feed += ["--input", f"{name}={bench.scratch / name}.npy"]
    output_of(bench.framejet, "infer", model, *feed, *options, "--out", bench.scratch)
    *maps, ranking = (np.load(bench.scratch / f"output_{i}.npy") for i in range(4))
    with torch.no_grad():
        own_ranking = network(*inputs)[-1].numpy()
        expected = [part.numpy() for part in network(*inputs, torch.from_numpy(ranking))[:-1]]
    errors = [
        np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(maps, expected, strict=True)
    ]
    kept = network.design.kept_tokens
    return float(max(errors)), float(np.isin(ranking[0, :kept], own_ranking[0, :kept]).mean())


def ostrack_row(bench: Bench) -> Iterator[Figure]:
    model = bench.scratch / "ostrack.onnx"
    network = make_network(Design())
    export(network, model)
    peer_ms, peer_boxes = run_peer(network.cuda(), bench.clip)
    network.cpu()
    yield Figure("OpenCV and eager PyTorch, ms", peer_ms)

    tuning = [option for option in bench.options if option.startswith("--tune")]
    for precision, (times, tolerance) in TARGETS.items():
        options = ["--device", "cuda", "--precision", precision, "--batch", "1", *tuning]
        error, same_tokens = compare(bench, network, model, options)
        yield Figure(f"{precision}: maps' relative difference", error, most=tolerance)
        yield Figure(f"{precision}: share of tokens alike", same_tokens, least=0.9)
        ours_ms, boxes = run_ours(bench, model, options)
        agreement = overlaps(boxes, peer_boxes).trace() / FRAMES
        yield Figure(f"{precision}: mean IoU with the loop", agreement, least=0.8)
        yield Figure(f"{precision}: framejet, ms", ours_ms)
        yield Figure(f"{precision}: times as fast", peer_ms / ours_ms, least=times)
