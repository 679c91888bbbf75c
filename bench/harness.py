"""What the rows of speed.py share."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


def lies_within(value: float, least: float | None, most: float | None) -> bool:
    return (least is None or value >= least) and (most is None or value <= most)


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    least: float | None = None
    most: float | None = None

    @property
    def is_met(self) -> bool:
        return lies_within(self.value, self.least, self.most)

    def __str__(self) -> str:
        target = f"at least {self.least}" if self.least else ""
        target = f"at most {self.most}" if self.most is not None else target
        target = f"{self.least} to {self.most}" if self.least and self.most else target
        return f"{self.name:<34}{self.value:>10.3f}  {target}{'' if self.is_met else '  MISSED'}"


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def gpu_query(field: str) -> list[str]:
    return ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader,nounits", "--id=0"]


@contextmanager
def gpu_readings(field: str, every_ms: int) -> Iterator[list[float]]:
    """Polls one nvidia-smi field during the block. The list is filled when the block ends."""
    readings: list[float] = []
    command = [*gpu_query(field), f"--loop-ms={every_ms}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            yield readings
        finally:
            watcher.terminate()
        readings += map(float, watcher.communicate()[0].split())
    if not readings:
        raise RuntimeError("nvidia-smi gave no reading")


@dataclass
class Bench:
    framejet: Path
    model: Path
    video: Path
    scratch: Path
    assets: Path | None = None
    hevc: Path | None = None
    autotune: bool = False  # Whether a network must beat torch.compile's max-autotune mode too.
    options: list[str] = field(default_factory=list)  # For the rows that run pipeline files.
    cameras: int = 64
    camera_seconds: float = 300
    kills: int = 20

    def asset(self, path: str) -> Path:
        if self.assets is None:
            raise RuntimeError("it needs --assets")
        return self.assets / path

    def encode(self, name: str, *options: object) -> Path:
        """Encodes 300 frames of the video as 1080p at 4 Mbit/s."""
        path = self.scratch / f"{name}.mp4"
        encoding = ["-frames:v", 300, "-vf", "scale=1920:1080", "-b:v", "4M", "-g", 30, *options]
        if not path.exists():
            output_of("ffmpeg", "-r", 30, "-i", self.video, *encoding, path)
        return path

    @property
    def clip(self) -> Path:
        return self.encode("h264")

    def files(self, count: int, loops: int, clip: Path | None = None) -> list[Path]:
        clip = clip or self.clip
        paths = [self.scratch / f"{clip.stem}-{i}-of-{count}-{loops}.mp4" for i in range(count)]
        if not paths[0].exists():
            output_of("ffmpeg", "-stream_loop", loops - 1, "-i", clip, "-c", "copy", paths[0])
            for path in paths[1:]:
                path.hardlink_to(paths[0])
        return paths

    @property
    def results(self) -> Path:
        """The JSON Lines file of the latest run."""
        return self.scratch / "results.jsonl"

    def run_job(self, *job: object) -> dict[str, Any]:
        """Runs `framejet run` with these arguments, and returns its statistics."""
        stats = self.scratch / "stats.json"
        self.results.unlink(missing_ok=True)  # A live run would append to it.
        output_of(self.framejet, "run", *job, "--out", self.results, "--stats", stats)
        summary: dict[str, Any] = json.loads(stats.read_text())
        return summary

    def run(self, files: list[Path], *options: object) -> dict[str, Any]:
        """Detects and tracks in the files, and returns the run's statistics."""
        summary = self.run_job(*files, "--model", self.model, "--track", *options)
        if self.results.read_bytes().count(b"\n") != summary["frames"] or summary["objects"] == 0:
            raise RuntimeError("the run's results are incomplete")
        return summary
