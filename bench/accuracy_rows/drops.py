"""The row of accuracy.py that counts crossings while an overloaded run drops most of its frames.

PETS09 is brought to 30 fps by repeating frames, and played in real time as so many cameras that the
CPU has time for a fifth of their frames. Each camera loses other frames, and the worst one counts.
"""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from accuracy_rows.setup import PEOPLE, Figure, Rows, Setup
from cascades import Json, write_pipeline
from harness import output_of

FPS = 30
FRAMES = 3 * 795
KEPT_SHARE = 0.2
TRIAL_FRAMES = 8 * FPS
LINES = [{"name": f"x{x}", "line": [[x, 0], [x, 1]]} for x in (0.35, 0.5, 0.7)]
TRUE_CROSSINGS = 89


def play(setup: Setup, clip: Path, cameras: int, frames: int) -> list[Json]:
    """Returns one run's records. It uses the CPU: overloading a GPU takes hundreds of cameras."""
    stages = [PEOPLE | {"track": True}]
    pipeline = write_pipeline(clip.with_name("row.yaml"), stages, setup.assets / "models")
    sources = [{"uri": str(clip), "name": f"camera{i}", "realtime": True} for i in range(cameras)]
    keys = json.loads(pipeline.read_text()) | {"sources": sources, "rules": LINES}
    pipeline.write_text(json.dumps(keys))
    text = output_of(setup.framejet, "run", pipeline, "--device=cpu", f"--max-frames={frames}")
    return [json.loads(line) for line in text.splitlines()]


def count_frames(records: list[Json]) -> int:
    return sum(record["kind"] == "frame" for record in records)


def measure_drops(setup: Setup) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        clip = Path(scratch, "repeated.mp4")
        repeat = ["-i", setup.assets / "video/pets09.mp4", "-vf", f"fps={FPS}", "-b:v", "4M"]
        output_of("ffmpeg", "-v", "error", *repeat, clip)
        cameras = 4
        for _ in range(2):  # Decoding uses the CPU too, so the first guess is corrected once.
            kept = count_frames(play(setup, clip, cameras, TRIAL_FRAMES))
            cameras = max(round(kept / TRIAL_FRAMES / KEPT_SHARE), 1)
        records = play(setup, clip, cameras, FRAMES)

    crossings = Counter(r["source"] for r in records if r.get("type") == "crossed")
    counts = [crossings[f"camera{i}"] for i in range(cameras)]
    ids = max(one.get("track", 0) for record in records for one in record.get("objects", []))
    yield Figure("cameras", cameras)
    yield Figure("dropped", 1 - count_frames(records) / cameras / FRAMES, least=0.75, most=0.87)
    yield Figure(
        "crossings",
        max(counts, key=lambda count: abs(count - TRUE_CROSSINGS)),
        reference=TRUE_CROSSINGS,
        least=TRUE_CROSSINGS - 4,
        most=TRUE_CROSSINGS + 4,
    )
    yield Figure("ids", ids, reference=19, most=35)


ROWS: Rows = {"pets09_drops": measure_drops}
