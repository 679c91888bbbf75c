"""The rows of speed.py that time many short clips, and long files of which --fps takes a little."""

import resource
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import Bench, Figure, output_of

CLIPS, CLIP_FRAMES = 200, 90
# NVDEC has a path for MPEG-4 too, for an ffmpeg without libx265.
SECOND_CODECS = {"libx265": ["-preset", "ultrafast"], "mpeg4": []}


def timed_run(bench: Bench, files: list[Path], *options: object) -> tuple[dict[str, Any], float]:
    """Returns the run's statistics, and the seconds of its whole process."""
    started = time.perf_counter()
    stats = bench.run_job(*files, "--model", bench.model, *bench.options, *options)
    return stats, time.perf_counter() - started


def short_clip(bench: Bench, size: str, encoder: str) -> Path:
    path = bench.scratch / f"short-{size}-{encoder}.mp4"
    if not path.exists():
        encoding = ["-c:v", encoder, *SECOND_CODECS.get(encoder, []), "-b:v", "4M", "-g", 30]
        source = ["-r", 30, "-i", bench.video, "-frames:v", CLIP_FRAMES, "-s", size]
        output_of("ffmpeg", *source, *encoding, path)
    return path


def folder_of(bench: Bench, name: str, clips: list[Path]) -> Path:
    folder = bench.scratch / name
    if not folder.exists():
        folder.mkdir()
        for number in range(CLIPS):
            (folder / f"{number}.mp4").hardlink_to(clips[number % len(clips)])
    return folder


def clip_figures(bench: Bench, clips: list[Path], name: str, least: float) -> Iterator[Figure]:
    folder = folder_of(bench, name, clips)
    timed_run(bench, clips[:1] * 4, "--max-frames", 8)  # Builds the engine.
    stats, seconds = timed_run(bench, [folder])
    if stats["frames"] != CLIPS * CLIP_FRAMES:
        raise RuntimeError("the run's results are incomplete")
    # The peer gets the clips as 18 longer files, and opens their decoders before its clock starts.
    joined = [file for clip in clips for file in bench.files(18 // len(clips), 4, clip)]
    peer_fps = float(output_of(bench.framejet.with_name("decode_alone"), *joined))
    yield Figure("framejet, fps", stats["fps"], least=least)
    yield Figure("decoding alone, as long files, fps", peer_fps)
    yield Figure("framejet's whole process, s", seconds)


def clips_row(bench: Bench) -> Iterator[Figure]:
    yield from clip_figures(bench, [short_clip(bench, "1920x1080", "libx264")], "clips", 4100)


def mixed_clips_row(bench: Bench) -> Iterator[Figure]:
    encoders = output_of("ffmpeg", "-hide_banner", "-encoders")
    second = next(name for name in SECOND_CODECS if f" {name} " in encoders)
    yield Figure(f"clips in {second}, beside H.264", CLIPS // 2)
    sizes = ["1920x1080", "1280x720", "854x480"]
    clips = [short_clip(bench, size, encoder) for size in sizes for encoder in ("libx264", second)]
    yield from clip_figures(bench, clips, "mixed", 3500)


def ffmpeg_keyframe_seconds(path: Path, length_seconds: int, processes: int = 7) -> float:
    """Times FFmpeg on the file's keyframes alone, with one NVDEC process for each part of it."""
    part = length_seconds / processes
    decoding = ["-v", "error", "-hwaccel", "cuda", "-hwaccel_output_format", "cuda"]
    started = time.perf_counter()
    running = [
        subprocess.Popen(
            ["ffmpeg", *decoding, "-discard", "nokey", "-ss", str(number * part), "-t", str(part)]
            + ["-i", str(path), "-vsync", "passthrough", "-f", "null", "-"],
            stdin=subprocess.DEVNULL,
        )
        for number in range(processes)
    ]
    if any([process.wait() for process in running]):
        raise RuntimeError("ffmpeg could not decode the keyframes")
    return time.perf_counter() - started


def hour_row(bench: Bench) -> Iterator[Figure]:
    files = bench.files(1, 360)
    timed_run(bench, files, "--fps", 1, "--max-frames", 8)  # Builds the engine.
    stats, seconds = timed_run(bench, files, "--fps", 1)
    if abs(stats["frames"] - 3600) > 1:
        raise RuntimeError("the run did not take one frame of each second")
    yield Figure("framejet's whole process, s", seconds, most=3.5)
    yield Figure("of which start-up, s", stats["startup_seconds"])
    yield Figure("7 FFmpegs on its keyframes, s", ffmpeg_keyframe_seconds(files[0], 3600))


def sparse_keyframes_row(bench: Bench) -> Iterator[Figure]:
    files = bench.files(1, 24, bench.encode("sparse", "-frames:v", 250, "-g", 250))
    for options in ["--fps", 1], []:  # Builds the engines. A shorter job would get other kernels.
        timed_run(bench, files, *options)
    _, sampled = timed_run(bench, files, "--fps", 1)
    _, whole = timed_run(bench, files)
    yield Figure("--fps 1, whole process, s", sampled)
    yield Figure("every frame, whole process, s", whole)
    yield Figure("share of the time", sampled / whole, most=1)


def core_seconds(*command: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output_of(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def save_mean_colour_model(path: Path) -> None:
    from onnx import TensorProto, helper, save

    graph = helper.make_graph(
        [helper.make_node("ReduceMean", ["image"], ["scores"], axes=[2, 3], keepdims=0)],
        "mean colour",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 32, 32])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, 3])],
    )
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)


def cpu_fps_row(bench: Bench) -> Iterator[Figure]:
    """Compares whole processes, with a model that costs next to nothing beside decoding."""
    (file,), model = bench.files(1, 12), bench.scratch / "mean-colour.onnx"
    save_mean_colour_model(model)
    job = [file, "--model", model, "--format", "classify", "--device", "cpu", "--fps", 1]
    ours = core_seconds(bench.framejet, "run", *job, "--out", bench.results)
    peer = core_seconds("ffmpeg", "-threads", 1, "-i", file, "-f", "null", "-")
    yield Figure("framejet --fps 1, core-seconds", ours)
    yield Figure("ffmpeg decoding all, core-seconds", peer)
    yield Figure("share of decoding all", ours / peer, most=0.2)
