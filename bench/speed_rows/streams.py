"""The rows of speed.py that time the main job on files and on paced streams."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import Bench, Figure, gpu_readings, output_of

GIB = 2**30


def run_on_gpu(bench: Bench, files: list[Path], *options: object) -> tuple[dict[str, Any], float]:
    """Returns the run's statistics, and its peak GPU memory in GiB."""
    with gpu_readings("memory.used", every_ms=500) as mib:
        stats = bench.run(files, "--decode", "hardware", *bench.options, *options)
    return stats, max(mib) / 1024


def streams_row(bench: Bench, codec: str, target: float) -> Iterator[Figure]:
    if codec == "hevc":
        clip = bench.hevc or bench.encode("hevc", "-c:v", "libx265", "-preset", "ultrafast")
        files = bench.files(32, 6, clip)
    else:
        files = bench.files(32, 4)
    ours, gpu_gib = run_on_gpu(bench, files)
    peer_fps = float(output_of(bench.framejet.with_name("decode_alone"), *files))
    yield Figure("framejet, fps", ours["fps"])
    yield Figure("decoding alone, fps", peer_fps)
    yield Figure("share of decoding alone", ours["fps"] / peer_fps, least=target)
    yield Figure("cores", ours["steady_cores"], most=6 if codec == "h264" else None)
    yield Figure("host memory, GiB", ours["peak_host_bytes"] / GIB, most=4)
    yield Figure("GPU memory, GiB", gpu_gib, most=8)
    yield Figure("framejet's start-up, s", ours["startup_seconds"])


def one_file_row(bench: Bench) -> Iterator[Figure]:
    files, serial_frames = bench.files(1, 50), 1500
    ours, gpu_gib = run_on_gpu(bench, files, "--batch", 32)
    split = bench.results.read_text().splitlines()[:serial_frames]
    serial, _ = run_on_gpu(
        bench, files, "--batch", 32, "--set", "decoders=1", "--max-frames", serial_frames
    )
    differing = sum(map(str.__ne__, split, bench.results.read_text().splitlines()))
    yield Figure("records unlike one decoder's", differing, most=0)
    yield Figure("framejet, fps", ours["fps"], least=3000)
    yield Figure("on one decoder, fps", serial["fps"])
    yield Figure("GPU memory, GiB", gpu_gib)


def paced_figures(stats: dict[str, Any], max_ms: float) -> Iterator[Figure]:
    yield Figure("dropped frames", sum(one["dropped_frames"] for one in stats["sources"]), most=0)
    yield Figure("packet to record, median, ms", stats["median_latency_ms"])
    yield Figure("packet to record, p99, ms", stats["p99_latency_ms"], most=max_ms)
    yield Figure("cores", stats["steady_cores"])


def live_row(bench: Bench) -> Iterator[Figure]:
    stats, _ = run_on_gpu(bench, [bench.encode("camera", "-bf", 0)], "--realtime", "--batch", 1)
    yield from paced_figures(stats, max_ms=5)


def crowd_row(bench: Bench) -> Iterator[Figure]:
    files = bench.files(128, 1, bench.encode("camera", "-bf", 0))
    stats, gpu_gib = run_on_gpu(bench, files, "--realtime")
    yield from paced_figures(stats, max_ms=100)
    yield Figure("GPU memory, GiB", gpu_gib)
