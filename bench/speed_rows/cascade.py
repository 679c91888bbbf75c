"""The rows `cascade` and `siblings` of speed.py."""

import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from cascades import (
    VEHICLES,
    Json,
    frame_records,
    plate_readers,
    stage,
    texts_within,
    write_pipeline,
)
from harness import Bench, Figure

STREAMS = 32
EVERY = 5
SIBLINGS = ["yolov8n", "yolo11n_pose", "yolov5n_fp16"]


@dataclass(frozen=True)
class Run:
    stats: Json
    frames: list[Json]

    @property
    def objects(self) -> list[Json]:
        return [one for frame in self.frames for one in frame["objects"]]

    def total(self, key: str, first_stage: int = 0) -> float:
        return float(sum(one[key] for one in self.stats["stages"][first_stage:]))


def run_stages(bench: Bench, stages: list[Json], files: list[Path], *options: str) -> Run:
    pipeline = write_pipeline(bench.scratch / "pipeline.yaml", stages, bench.asset("models"))
    stats = bench.run_job(pipeline, *files, *bench.options, *options)
    run = Run(stats, frame_records(bench.results.read_text(encoding="utf-8")))
    lengths = Counter(frame["source"] for frame in run.frames)
    if list(lengths.values()) != [run.stats["frames"] / len(files)] * len(files):
        raise RuntimeError("the run's results are incomplete")
    return run


def count_ratio(found: list[Json], expected: list[Json]) -> float:
    if not expected:
        raise RuntimeError("nothing was detected")
    return len(found) / len(expected)


def streams_with_readings(run: Run) -> int:
    """Counts streams with any plate text. These are blurred, so accuracy.py checks the texts."""
    return len({frame["source"] for frame in run.frames if list(texts_within(frame))})


def cascade_row(bench: Bench) -> Iterator[Figure]:
    street = bench.asset("video/street.mp4")
    bench = replace(bench, video=street, scratch=bench.scratch / "cascade")
    bench.scratch.mkdir(exist_ok=True)
    # Long enough that most frames come after the last decoder has opened, when the clock starts.
    files = bench.files(STREAMS, loops=4)
    vehicles = stage("vehicles", "yolov8n", classes=VEHICLES, track=True)

    # The largest pipeline runs first, and fills the tuning cache for the others.
    cascade = run_stages(bench, [vehicles, *plate_readers(every=EVERY)], files)
    alone = run_stages(bench, [vehicles], files)
    frames, found = len(cascade.frames), cascade.objects
    yield Figure("vehicles a frame", len(found) / frames)
    yield Figure("vehicles, over the detector's own", count_ratio(found, alone.objects), 0.99, 1.01)
    searched = cascade.stats["stages"][1]["items"] / sum("track" in one for one in found)
    yield Figure("searches for each tracked vehicle", searched, least=0.95 / EVERY)
    yield Figure("streams in which a plate was read", streams_with_readings(cascade), least=STREAMS)
    yield Figure("the detector alone, fps", alone.stats["fps"])
    yield Figure("every 5th frame, fps", cascade.stats["fps"])
    yield Figure("share of the detector alone", cascade.stats["fps"] / alone.stats["fps"], 0.7)
    yield Figure("to the host, KB a frame", cascade.total("bytes_to_host") / frames / 1e3, most=64)
    yield Figure("crops a second", cascade.total("items_per_second", first_stage=1))
    yield Figure("of those, plates", cascade.total("items_per_second", first_stage=2))
    yield Figure("cores", cascade.stats["steady_cores"])
    yield Figure("framejet's start-up, s", cascade.stats["startup_seconds"])

    always = run_stages(bench, [vehicles, *plate_readers()], bench.files(STREAMS, loops=1))
    to_host = always.total("bytes_to_host") / len(always.frames)
    yield Figure("every frame: fps", always.stats["fps"])
    yield Figure("every frame: to the host, KB", to_host / 1e3)
    yield Figure("every frame: crops a second", always.total("items_per_second", first_stage=1))


def siblings_row(bench: Bench) -> Iterator[Figure]:
    def run_live(models: list[str]) -> Run:
        stages = [stage(model, model) for model in models]
        return run_stages(bench, stages, [bench.clip], "--batch=1", "--set=lockstep=true")

    together = run_live(SIBLINGS)
    alone = [run_live([model]) for model in SIBLINGS]
    expected = [one for run in alone for one in run.objects]
    yield Figure("objects, over those alone", count_ratio(together.objects, expected), 0.99, 1.01)

    whole_ms = [run.stats["median_latency_ms"] for run in alone]
    for model, milliseconds in zip(SIBLINGS, whole_ms, strict=True):
        yield Figure(f"{model} alone, ms", milliseconds)
    together_ms = together.stats["median_latency_ms"]
    yield Figure("together, ms", together_ms)
    yield Figure("together, 99th percentile, ms", together.stats["p99_latency_ms"])
    yield Figure("times as fast", sum(whole_ms) / together_ms, least=1.5)
    # Overhead is all but the device's own time: queues, launches, waking and the record.
    device_ms = [1000 * run.total("device_seconds") / len(run.frames) for run in alone]
    overhead_ms = statistics.mean(whole_ms) - statistics.mean(device_ms)
    yield Figure("with the overhead counted once", (sum(device_ms) + overhead_ms) / together_ms)
