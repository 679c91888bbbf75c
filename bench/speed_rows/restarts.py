"""The row of speed.py that kills a camera's run again and again, and checks what it has left."""

import hashlib
import json
import random
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import Bench, Figure
from speed_rows.cameras import free_port, running, serving

# Half of the kills come within the first second of the run's video.
MAX_SECONDS_BEFORE_KILL = (1, 6)


def digests(folder: Path) -> dict[Path, bytes]:
    """A hash of each picture and video in the folder."""
    paths = [*folder.rglob("*.jpg"), *folder.rglob("*.mp4")]
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in paths}


def decodes(path: Path) -> bool:
    """Whether the file has a frame, and FFmpeg decodes it without a complaint."""
    strictly = ["-v", "error", "-err_detect", "explode", "-count_frames"]
    frames = ["-show_entries", "stream=nb_read_frames", "-of", "csv=p=0"]
    probe = subprocess.run(
        ["ffprobe", *strictly, *frames, str(path)], capture_output=True, text=True, check=False
    )
    count = probe.stdout.strip()
    return probe.returncode == 0 and not probe.stderr and count.isdigit() and int(count) > 0


def parse_line(line: bytes) -> dict[str, str] | None:
    try:
        return dict(json.loads(line))
    except ValueError:
        return None


def wait_until(framejet: "subprocess.Popen[bytes]", condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if framejet.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError("the run has ended, or writes nothing")
        time.sleep(0.01)


class Trial:
    def __init__(self, bench: Bench, port: int) -> None:
        self.folder = bench.scratch / "restarts"
        self.folder.mkdir()
        self.results = self.folder / "results.jsonl"
        self.lines = b""  # The complete lines at the time of the last kill.
        self.files: dict[Path, bytes] = {}
        self.runs_that_lost_lines = 0
        self.changed_files: set[Path] = set()

        everywhere = [[0, 0], [1, 0], [1, 1], [0, 1]]
        pipeline = {
            "sources": [{"name": "gate", "uri": f"rtsp://127.0.0.1:{port}/0"}],
            "stages": [{"model": str(bench.model.resolve()), "track": True, "best_crop": True}],
            "rules": [{"name": "in", "zone": everywhere, "snapshot": "alarms/{frame}-{track}.jpg"}],
            "outputs": ["results.jsonl", "video/{source}.mp4"],
        }
        pipeline_file = self.folder / "pipeline.yaml"
        pipeline_file.write_text(json.dumps(pipeline))
        self.command = [bench.framejet, "run", "-q", pipeline_file, *bench.options]

    def has_written(self, mark: bytes) -> bool:
        """Whether the current run has written a line that contains `mark`."""
        text = self.results.read_bytes() if self.results.exists() else b""
        return mark in text.removeprefix(self.lines)

    def kill_after(self, seconds: float) -> None:
        with running(*self.command) as framejet:
            wait_until(framejet, lambda: self.has_written(b'"kind":"frame"'))
            time.sleep(seconds)
        self.compare_with_earlier()

    def stop_after_a_picture(self) -> None:
        """Stops the run cleanly, which ends all tracks and so writes their best crops."""
        with running(*self.command) as framejet:
            wait_until(framejet, lambda: self.has_written(b'"image"'))
            framejet.terminate()
            framejet.wait(60)
        self.compare_with_earlier()

    def compare_with_earlier(self) -> None:
        text = self.results.read_bytes()
        self.runs_that_lost_lines += not text.startswith(self.lines)
        self.lines = text[: text.rfind(b"\n") + 1]
        files = digests(self.folder)
        self.changed_files |= {path for path in self.files if files.get(path) != self.files[path]}
        self.files = files


def restarts_row(bench: Bench) -> Iterator[Figure]:
    """The first and the last run are stopped, and those between them are killed."""
    clip = bench.encode("small-camera", "-bf", 0, "-vf", "scale=640:480", "-b:v", "1M")
    with serving(bench, port := free_port(), streams=1, clip=clip):
        trial = Trial(bench, port)
        trial.stop_after_a_picture()
        for kill in range(bench.kills):
            trial.kill_after(random.uniform(0, MAX_SECONDS_BEFORE_KILL[kill % 2]))
        trial.stop_after_a_picture()

    records = [parse_line(line) for line in trial.results.read_bytes().splitlines()]
    named = [trial.folder / record["image"] for record in records if record and "image" in record]
    videos = [path for path in trial.files if path.suffix == ".mp4"]
    pictures = [path for path in trial.files if path.suffix == ".jpg"]
    yield Figure("kills", bench.kills)
    yield Figure("lines", len(records), least=1)
    yield Figure("those that are broken", records.count(None), most=0)
    yield Figure("runs that lost earlier lines", trial.runs_that_lost_lines, most=0)
    yield Figure("files that were replaced", len(trial.changed_files), most=0)
    yield Figure("snapshots", sum("alarms" in path.parts for path in pictures), least=2)
    yield Figure("best crops", sum("crops" in path.parts for path in pictures), least=2)
    yield Figure("pictures that are broken", sum(not decodes(path) for path in pictures), most=0)
    yield Figure("events whose picture is missing", sum(not p.exists() for p in named), most=0)
    yield Figure("events that share a picture", len(named) - len(set(named)), most=0)
    yield Figure("videos", len(videos), least=2)
    yield Figure("those that do not play", sum(not decodes(path) for path in videos), most=0)
