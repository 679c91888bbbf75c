"""The rows of speed.py that time INT8 against framejet's own float engines, and its calibration."""

import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Figure, output_of

COCO_IMAGES = "images/coco_val128"
CALIBRATION_IMAGES = 32


def link_images(images: list[Path], folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    for number, image in enumerate(images):
        (folder / f"{number}{image.suffix}").symlink_to(image)
    return folder


def calibrate(framejet: Path, model: Path, source: Path, out: Path, *options: object) -> float:
    """Returns the percentage of the multiply-adds that are INT8."""
    report = output_of(framejet, "calibrate", model, source, "--out", out, *options)
    return float(re.findall(r"([\d.]+)% of the multiply-adds", report)[0])


def speed_up(
    bench: Bench,
    model: Path,
    scales: Path,
    times: float,
    *options: object,
    rate: float | None = None,
) -> Iterator[Figure]:
    wide, narrow = (
        json.loads(output_of(bench.framejet, "bench", model, "--json", *options, *further))
        for further in ([], ["--calibration", scales])
    )
    for result in (wide, narrow):
        yield Figure(f"{result['precision']}, ms", result["median_ms"])
    yield Figure("times as fast", wide["median_ms"] / narrow["median_ms"], least=times)
    yield Figure("int8, items a second", narrow["items_per_second"], least=rate)


def gpu_int8_row(
    bench: Bench, name: str, batch: int, times: float, rate: float | None = None
) -> Iterator[Figure]:
    """Times INT8 against FP16. With random weights, no layer falls back to FP16 for accuracy."""
    from speed_rows.networks import export, make_network, random_pictures
    from zoo.timed import NETWORKS

    picture = random_pictures(1, NETWORKS[name])
    model = export(make_network(NETWORKS[name]), picture, bench.scratch / f"{name}.onnx")
    scales = bench.scratch / f"{name}.json"
    options = ["--device", "cuda", "--max-frames", 8, "--search", 0]
    share = calibrate(bench.framejet, model, bench.video, scales, *options)
    yield Figure("multiply-adds in int8, %", share)
    yield from speed_up(
        bench, model, scales, times, "--device", "cuda", "--batch", batch, rate=rate
    )


def cpu_int8_row(bench: Bench) -> Iterator[Figure]:
    first = sorted(bench.asset(COCO_IMAGES).iterdir())[:CALIBRATION_IMAGES]
    images = link_images(first, bench.scratch / "first")
    scales = bench.scratch / "cpu.json"
    share = calibrate(bench.framejet, bench.model, images, scales, "--device", "cpu")
    yield Figure("multiply-adds in int8, %", share)
    yield from speed_up(bench, bench.model, scales, 1.5, "--device", "cpu", "--seconds", 5)


def run_for_peak_mib(command: list[str], environment: dict[str, str]) -> float:
    """Reads peak memory from /proc, since a child's rusage starts at this process's own peak."""
    peak_kib = 0
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_kib = max([peak_kib, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
            time.sleep(0.05)
    if process.returncode != 0:
        raise RuntimeError(f"{command[0]} failed")
    return peak_kib / 1024


def calibration_row(bench: Bench) -> Iterator[Figure]:
    """Measures calibration's time and memory, each time with an empty kernel cache."""
    photos = sorted(bench.asset(COCO_IMAGES).iterdir())
    peaks_mib = []
    for count in (100, 500):
        images = link_images((photos * 4)[:count], bench.scratch / f"{count}")
        job = [bench.model, images, "--device", "cuda", "--out", bench.scratch / "scales.json"]
        cold = os.environ | {"FRAMEJET_CACHE": str(bench.scratch / f"cache-{count}")}
        command = list(map(str, [bench.framejet, "calibrate", "--quiet", *job]))
        started = time.perf_counter()
        peaks_mib.append(run_for_peak_mib(command, cold))
        yield Figure(f"{count} images, s", time.perf_counter() - started, most=60)
        yield Figure(f"{count} images, MiB", peaks_mib[-1])
    yield Figure("growth of the peak", peaks_mib[1] / peaks_mib[0], most=1.1)
