"""What records, reports and the summary say of lost frames and of visits that are cut short."""

import contextlib
import csv
import json
import re
import sqlite3
from pathlib import Path

import pytest
from live_runs import EVERYWHERE
from running import framejet
from scripted import Studio, Thing

CAR = Thing((10, 60, 40, 90))
YARD = {"name": "yard", "zone": EVERYWHERE}


@pytest.fixture
def studio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Studio(tmp_path)


def run(rules, *flags, **stage):
    stage |= {"model": "things.onnx", "format": "yolov8", "track": True}
    keys = {"device": "cpu", "sources": ["scene.mov"], "stages": [stage]}
    keys |= {"rules": rules, "outputs": ["events.db", "all.jsonl", "-"]}
    Path("p.yaml").write_text(json.dumps(keys))
    return framejet("run", "p.yaml", *flags)


def column(path, name, direction, every):
    rows = csv.DictReader(framejet("report", path, "--every", every).out.splitlines())
    return [row[name] for row in rows if row["direction"] == direction]


@pytest.mark.parametrize(
    ("lost", "flags", "interval", "expected"),
    [
        (range(21, 35), [], 1, ["100", "25", "100"]),
        (range(21, 35), [], 5, ["100", "25", "100"]),
        (range(1, 15), [], 1, ["25", "100", "100"]),
        (range(21, 24), [], 1, ["100", "100", "100"]),
        ((), ["--fps=1"], 1, ["100", "100", "100"]),
        ((), [], 15, ["100", "100", "100"]),
    ],
)
def test_lost_frames_are_not_watched_and_sampled_ones_are(studio, lost, flags, interval, expected):
    studio.film(lambda _: [CAR], 4, fps=20, keep=lambda frame: frame not in lost)
    run([YARD], *flags, interval=interval)
    for path in ("events.db", "all.jsonl"):
        assert column(path, "coverage_percent", "inside", "1s")[:3] == expected


@pytest.mark.parametrize(
    ("lost", "film_fps", "flags", "expected"),
    [
        ((), 1, ["--fps=0.05"], ["100"] * 5),
        ((), 1, ["--fps=0.016666"], ["100"] * 5),
        ((), 0.05, [], ["100"] * 5),
        (range(121, 240), 1, ["--fps=0.05"], ["100"] * 3),
    ],
)
def test_frames_may_be_far_apart(studio, lost, film_fps, flags, expected):
    studio.film(lambda _: [CAR], 320, fps=film_fps, keep=lambda frame: frame not in lost)
    run([YARD], *flags)
    for path in ("events.db", "all.jsonl"):
        shares = column(path, "coverage_percent", "inside", "1m")
        assert [share for share in shares[:5] if share] == expected


def test_many_gaps_take_few_rows_and_keep_the_total(studio):
    """Of every 2 s, the last 1.5 s are lost."""
    studio.film(lambda _: [CAR], 241, fps=4, keep=lambda frame: frame % 8 < 3)
    run([YARD])
    with contextlib.closing(sqlite3.connect("events.db")) as store:
        assert store.execute("SELECT count(*) FROM coverage WHERE rule = 'yard'").fetchone()[0] < 60
    for path in ("events.db", "all.jsonl"):
        shares = column(path, "coverage_percent", "inside", "2m")[:2]
        assert [int(share) for share in shares] == pytest.approx([25, 25], abs=2)


def test_a_gap_does_not_raise_the_mean_occupancy(studio):
    person = Thing((80, 60, 110, 90), "person")
    studio.film(
        lambda time: [CAR, person] if time >= 3 else [CAR], 5, keep=lambda n: not 30 < n < 60
    )
    run([YARD])
    for path in ("events.db", "all.jsonl"):
        mean = float(column(path, "occupancy_mean", "inside", "1m")[0])
        assert mean == pytest.approx(1.4, abs=0.08)


def test_the_mean_dwell_leaves_out_a_visit_that_the_video_cuts_short(studio):
    person = Thing((80, 60, 110, 90), "person")
    studio.film(lambda time: [CAR, person] if time <= 1 else [CAR], 6, fps=10)
    rules = [YARD, {"name": "parked", "zone": EVERYWHERE, "for": "0.5s"}]
    rules += [{"name": "busy", "zone": EVERYWHERE, "when": {"count": ">0"}}]
    outcome = run(rules, end_events=True)
    endings = [one for one in outcome.events if one["type"] in ("left", "cleared", "ended")]
    assert sorted(one.get("interrupted", False) for one in endings) == [False] * 3 + [True] * 4
    assert all(("interrupted" in one) == (one["seconds"] > 5) for one in endings)
    for path in ("events.db", "all.jsonl"):
        assert column(path, "dwell_mean_s", "out", "1m") == ["", "1.0"]
        assert column(path, "dwell_max_s", "out", "1m") == ["5.9", "1.0"]
    assert re.findall(r"rule (\w+) on", outcome.log) == ["yard"]  # The others only raise alarms.


@pytest.mark.parametrize(("direction", "zeros"), [({}, ["0"]), ({"direction": "in"}, [])])
def test_only_a_line_that_reports_both_directions_has_zeros_for_the_other(studio, direction, zeros):
    studio.film(lambda time: [Thing((50, 10 + 70 * time, 80, 40 + 70 * time))], 1)
    run([{"name": "gate", "line": [[0, 0.6], [1, 0.6]], **direction}])
    assert column("events.db", "count", "in", "1m") == ["1"]
    assert column("events.db", "count", "out", "1m") == zeros
    framejet("report", "events.db", "--out", "x.html")
    assert "</i> once</span>" in Path("x.html").read_text()
