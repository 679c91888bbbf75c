"""What the rows of accuracy.py share."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from accuracy_rows.metrics import (
    Box,
)
from cascades import (
    Json,
    frame_records,
    stage,
    write_pipeline,
)
from harness import lies_within, output_of

PEOPLE = stage("people", "yolov8n", classes=["person"])


@dataclass(frozen=True)
class Figure:
    metric: str
    value: float
    reference: float | None = None
    least: float | None = None
    most: float | None = None

    @property
    def is_met(self) -> bool:
        return lies_within(self.value, self.least, self.most)

    def __str__(self) -> str:
        limits = (self.reference, self.least, self.most)
        reference, least, most = ("" if x is None else f"{x:.4g}" for x in limits)
        line = f"{self.metric:<10}{self.value:>8.4g}{reference:>11}{least:>8}{most:>8}"
        return line.rstrip() if self.is_met else f"{line}  MISSED"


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


def file_name(frame: Json) -> str:
    return Path(frame["file"]).name


Rows = dict[str, Callable[[Setup], Iterator[Figure]]]
