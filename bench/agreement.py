#!/usr/bin/env python3
"""Compares `framejet infer` with onnxruntime on the CPU, by the relative L2 error of each output.

Rows are trained models from the assets, and architectures that PyTorch exports with random weights.
Nothing is downloaded. The exit status is 1 if a row fails.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from peers.onnxruntime_outputs import (
    Case,
    Outputs,
    compare,
    compare_sorted,
    relative_error,
    write_case,
)
from zoo.trained import ASSETS


@dataclass(frozen=True)
class Limits:
    error: float
    paired: float  # For outputs sorted by TopK: the minimum fraction of rows that must match.


LIMITS = {"fp32": Limits(1e-4, 0.99), "fp16": Limits(3e-2, 0.9)}
# The minimum difference between two pictures' outputs in a random network. Without this check, an
# engine that ignored its input could pass.
MIN_DEPENDENCE = 0.1

# Pairs of similar architectures, one for each of PyTorch's exporters. The slowest come first, so
# that parallel jobs end together.
PAIRS = (
    ("rtdetr_r50", "dfine"),
    ("vit_b", "swin"),
    ("maxvit", "segformer"),
    ("deeplabv3", "efficientnet_b0"),
    ("mobilevit", "detr"),
    ("mobilenet_v3", "resnet50"),
    ("depth_anything", "convnext"),
    ("efficientvit", "vitpose"),
    ("upernet", "yolos"),
    ("shufflenet_v2", "levit"),
    ("regnet_y", "dinov2"),
    ("densenet", "clip"),
    ("beit", "unet"),
    ("crnn_lstm", "crnn_gru"),
)
EXPORTERS = ("script", "dynamo")
NAMES = [*(name for pair in PAIRS for name in pair), *ASSETS]

# Each export runs in its own process, so a crash fails one row. The fork server imports torch once.
PROCESSES = multiprocessing.get_context("forkserver")


class RowError(Exception):
    pass


@dataclass(frozen=True)
class Row:
    name: str
    exporter: str | None
    assets: Path
    work: Path

    def __str__(self) -> str:
        return f"{self.name}-{self.exporter}" if self.exporter else self.name

    @property
    def folder(self) -> Path:
        return self.work / str(self)

    @property
    def model(self) -> Path:
        trained = self.assets / "models" / f"{self.name}.onnx"
        return self.folder / "model.onnx" if self.exporter else trained

    @property
    def is_prepared(self) -> bool:
        return Case.file(self.folder).exists()


def last_line(text: bytes) -> str:
    return text.decode(errors="replace").strip().rpartition("\n")[2]


def write_row(row: Row) -> None:
    """Writes a row's model, inputs and expected outputs. It runs in a child process."""
    with (row.folder / "log.txt").open("wb") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    if row.exporter:
        from zoo.export import export  # Only new exports need PyTorch.

        pictures, sorts = export(row.name, row.exporter == "dynamo", row.assets, row.model)
        write_case(row.model, [pictures], sorts, row.folder)
    else:
        asset = ASSETS[row.name]
        write_case(row.model, [make(row.assets) for make in asset.inputs], asset.sorts, row.folder)


def prepare(row: Row) -> Case:
    if not row.is_prepared:
        row.folder.mkdir(parents=True, exist_ok=True)
        process = PROCESSES.Process(target=write_row, args=(row,))
        process.start()
        process.join()
        if process.exitcode != 0:
            log = row.folder / "log.txt"
            raise RowError(f"not prepared, see {log}: {last_line(log.read_bytes())}")
    case = Case.read(row.folder)
    if row.exporter:
        for name, values in case.load(row.folder, "expected").items():
            dependence = relative_error(values[:1], values[1:])
            if not dependence >= MIN_DEPENDENCE:
                raise RowError(f"another picture changes {name} by only {dependence:.2g}")
    return case


def infer(row: Row, case: Case, precision: str, arguments: argparse.Namespace) -> Outputs:
    command = [arguments.framejet, "infer", row.model, "--tune=off"]
    command += [f"--device={arguments.device}", f"--precision={precision}"]
    for i, name in enumerate(case.inputs):
        command += ["--input", f"{name}={row.folder}/input_{i}.npy"]
    with tempfile.TemporaryDirectory() as out:
        command += ["--out", out]
        done = subprocess.run(command, capture_output=True, timeout=arguments.timeout, check=False)
        if done.returncode != 0:
            raise RowError(f"exit status {done.returncode}: {last_line(done.stderr)}")
        return case.load(Path(out), "output")


def judge(row: Row, case: Case, found: Outputs, limits: Limits) -> tuple[bool, str]:
    expected = case.load(row.folder, "expected")
    for name, values in found.items():
        if values.shape != expected[name].shape:
            raise RowError(f"{name} is {values.shape}, not {expected[name].shape}")
        expected[name] = expected[name].astype(values.dtype)  # A float16 output is rounded once.
    if not row.exporter and (parts := ASSETS[row.name].parts):
        found, expected = (
            {part: whole[case.outputs[0]][index] for part, index in parts.items()}
            for whole in (found, expected)
        )
    errors, paired = (
        compare_sorted(found, expected) if case.sorts else (compare(found, expected), 1)
    )
    figures = [f"{name} {error:.1e}" for name, error in errors.items()]
    figures += [f"{paired:.1%} of rows paired"] * case.sorts
    agrees = all(error < limits.error for error in errors.values()) and paired >= limits.paired
    return agrees, ", ".join(figures)


def run_row(row: Row, arguments: argparse.Namespace) -> list[tuple[bool, str]]:
    """Returns, for each precision, whether the row passed and the line to print."""
    results = []
    for step in ["export"] if arguments.export_only else arguments.precision or ["fp32"]:
        start = time.monotonic()
        try:
            case = prepare(row)
            if arguments.export_only:
                passed, text = True, str(row.model)
            else:
                start = time.monotonic()
                passed, text = judge(row, case, infer(row, case, step, arguments), LIMITS[step])
        except (RowError, OSError, ValueError, subprocess.TimeoutExpired) as error:
            passed, text = False, str(error)
        verdict = f"{'ok' if passed else 'FAILED':<7}{time.monotonic() - start:>5.1f} s"
        results.append((passed, f"{row!s:<24}{step:<7}{verdict}  {text}"))
        if not row.is_prepared:
            break
    return results


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")
    add("--framejet", type=Path, default=Path("build/framejet"))
    add("--assets", type=Path, required=True, help="holds models/ and images/")
    add("--work", type=Path, default=Path("build/agreement"), help="keeps exports for later runs")
    add("--device", default="auto", help="passed on to framejet")
    add("--precision", action="append", choices=LIMITS, help="repeatable; fp32 by default")
    add("--exporters", choices=("halves", "swapped", "both"), default="halves")
    add("--export-only", action="store_true", help="fill the work folder, and run no framejet")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="rows at a time")
    add("--timeout", type=float, default=600, help="seconds for one run of framejet")
    arguments = parser.parse_args()
    for name in arguments.rows:
        if name not in NAMES:
            parser.error(f"unknown row '{name}': use {', '.join(NAMES)}")
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    return arguments


def exporters_of(name: str, choice: str) -> list[str | None]:
    if name in ASSETS:
        return [None]
    half = NAMES.index(name) % 2
    halves = {"halves": [half], "swapped": [1 - half], "both": [half, 1 - half]}[choice]
    return [EXPORTERS[i] for i in halves]


def print_verdicts(rows: Iterable[list[tuple[bool, str]]]) -> int:
    """Prints each row's lines as they come, and returns the exit status."""
    verdicts = []
    for results in rows:
        for passed, line in results:
            print(line, flush=True)
            verdicts.append(passed)
    print(f"{sum(verdicts)} of {len(verdicts)} passed")
    return 0 if all(verdicts) else 1


def main() -> int:
    arguments = parse_arguments()
    rows = [
        Row(name, exporter, arguments.assets.resolve(), arguments.work.resolve())
        for name in dict.fromkeys(arguments.rows or NAMES)
        for exporter in exporters_of(name, arguments.exporters)
    ]
    if any(row.exporter and not row.is_prepared for row in rows):
        os.environ["HF_HUB_OFFLINE"] = "1"
        os.environ["TRANSFORMERS_DISABLE_TORCH_CHECK"] = "1"  # dynamo cannot export D-FINE's.
        # The fork server does not inherit sys.path.
        search = [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, search))
        PROCESSES.set_forkserver_preload(["peers.onnxruntime_outputs", "zoo.export", "onnxscript"])
    with ThreadPoolExecutor(arguments.jobs) as pool:
        jobs = as_completed(pool.submit(run_row, row, arguments) for row in rows)
        return print_verdicts(done.result() for done in jobs)


if __name__ == "__main__":
    sys.exit(main())
