"""`framejet report`: its counts, its clock, its gaps, and the page."""

import collections
import contextlib
import csv
import datetime
import itertools
import json
import random
import sqlite3
import statistics
import zoneinfo
from html.parser import HTMLParser
from pathlib import Path

import pytest
from live_runs import EVERYWHERE, started, write_pipeline
from running import framejet
from scripted import Studio, Thing

HOSTILE = '=<script>alert("x")</script>\'%_../{},;@1'
SERIALS = itertools.count()


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TZ", "UTC")


def event(at, kind="crossed", *, run="a", label="car", speed=None, **keys):
    """`at` is a date and time, or only a time on the first of May, in UTC."""
    record = {"kind": "event", "id": f"{run}-{next(SERIALS)}", "source": "north", "time": 0}
    record |= {"timestamp": "2030-01-01T00:00:00Z", "type": kind}
    record["recorded"] = at if "T" in at else f"2026-05-01T{at}Z"
    if kind not in ("down", "up"):
        record["rule"] = "gate"
    if kind not in ("down", "up", "occupancy"):
        child = {"label": "plate", "speed_kmh": 999}
        record["object"] = {"class": 2, "label": label, "speed_kmh": speed, "children": [child]}
    return record | ({"direction": "in"} if kind == "crossed" else {}) | keys


def lines_of(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(*words, **options):
    return list(csv.DictReader(framejet("report", *words, **options).out.splitlines()))


def report(records, *flags):
    return table("-", *flags, input=lines_of(records).encode())


def cells(rows, *columns):
    """Each row's time of day and those columns, as one text."""
    return [" ".join([row["start"][11:16], *(row[name] for name in columns)]) for row in rows]


def test_counts_dwell_and_speeds_agree_with_a_plain_count():
    chance = random.Random(5)
    records, groups = [], collections.defaultdict(list)
    for second in sorted(chance.choices(range(7200), k=9000)):
        at = f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"
        kind, rule, way = chance.choice(
            [("crossed", "gate", "in"), ("crossed", "gate", "out"), ("left", "bay", "out")]
        )
        keys = {"direction": way} if kind == "crossed" else {"seconds": chance.random() * 90}
        source, label = chance.choice("ab"), chance.choice(["car", "bus"])
        speed = chance.choice([None, chance.random() * 80])
        records.append(event(at, kind, source=source, rule=rule, label=label, speed=speed, **keys))
        start = f"2026-05-01T{second // 3600:02}:{second // 900 % 4 * 15:02}:00+00:00"
        groups[start, source, rule, way, label].append((keys.get("seconds"), speed))
    rows = report(records + chance.choices(records, k=500))  # A broker may repeat an event.
    assert list(rows[0])[:6] == ["start", "source", "rule", "direction", "label", "count"]
    assert [tuple(row.values())[:5] for row in rows] == sorted(groups)
    for row in rows:
        group = groups[tuple(row.values())[:5]]
        dwells = [dwell for dwell, _ in group if dwell is not None]
        speeds = [speed for _, speed in group if speed is not None]
        expected = {
            "count": len(group),
            "dwell_mean_s": statistics.mean(dwells) if dwells else None,
            "dwell_max_s": max(dwells, default=None),
            "speed_mean_kmh": statistics.mean(speeds),
            "speed_85_kmh": statistics.quantiles(speeds, n=20, method="inclusive")[16],
            "speed_max_kmh": max(speeds),
        }
        found = {name: float(row[name]) if row[name] else None for name in expected}
        assert found == pytest.approx(expected, abs=0.051)


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Paris", "2026-03-29"),
        ("Europe/Paris", "2026-10-25"),
        ("America/Havana", "2026-03-08"),  # It has no midnight,
        ("America/Havana", "2026-11-01"),  # and then two.
        ("Australia/Lord_Howe", "2026-04-05"),
        ("Asia/Kathmandu", "2026-05-04"),
    ],
)
def test_intervals_follow_the_local_clock(zone, day):
    first = datetime.datetime.fromisoformat(f"{day}T00:02+00:00") - datetime.timedelta(days=1)
    times = [first + datetime.timedelta(minutes=5 * i) for i in range(12 * 60)]
    records = [event(time.isoformat()) for time in times]
    local = [time.astimezone(zoneinfo.ZoneInfo(zone)) for time in times]
    for every, interval_of in {
        "15m": lambda time: (time.date(), time.hour, time.minute // 15, time.fold),
        "1h": lambda time: (time.date(), time.hour, time.fold and zone != "Australia/Lord_Howe"),
        "6h": lambda time: (time.date(), time.hour // 6),
        "1d": lambda time: time.date(),
        "7d": lambda time: time.isocalendar().week,
    }.items():
        groups = [list(group) for _, group in itertools.groupby(local, interval_of)]
        rows = report(records, "--every", every, "--time-zone", zone)
        assert [int(row["count"]) for row in rows] == [len(group) for group in groups], every
        starts = [group[0].replace(minute=group[0].minute - 2) for group in groups[1:]]
        assert [row["start"] for row in rows[1:]] == [start.isoformat() for start in starts]


def test_the_default_zone_is_the_machines_and_applies_to_the_window(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    records = [event(f"00:{minute}:00") for minute in (10, 20, 30, 50)]
    rows = report(records, "--since", "2026-05-01 09:15", "--until", "2026-05-01 09:50")
    assert cells(rows, "count") == ["09:15 1", "09:30 1", "09:45 0"]
    assert rows[0]["start"].endswith("+09:00")


def test_a_quiet_interval_is_zero_and_a_missing_one_has_no_row():
    records = [
        event("08:10:00"),
        event("10:10:00", label="bus", direction="out"),
        event("10:20:00", "down"),
        event("13:00:00", "up", seconds=9600),
        event("14:10:00"),
        event("20:10:00", run="b"),
    ]
    rows = report(records, "--every", "1h")
    assert cells(rows[:4], "direction", "label", "count") == [
        "08:00 in bus 0",
        "08:00 in car 1",
        "08:00 out bus 0",
        "08:00 out car 0",
    ]
    hours = ["08:00 1", "09:00 0", "10:00 0", "13:00 0", "14:00 1", "20:00 1"]
    assert cells(rows[1::4], "count") == hours
    assert {row["coverage_percent"] for row in rows} == {""}


def test_an_outage_between_a_slow_cameras_frames_is_not_watched():
    records = [
        {"kind": "frame", "source": "north", "time": 0, "timestamp": f"2026-05-01T08:0{minute}Z"}
        for minute in range(6)
    ]
    records[4:4] = [event("08:03:10", "down"), event("08:04:00", "up", seconds=50)]
    rows = report([*records, event("08:04:30")], "--every=1m", "--until=2026-05-01 08:05")
    assert cells(rows, "coverage_percent") == ["08:00 100", "08:01 100", "08:02 100", "08:04 100"]


def test_occupancy_is_weighted_by_time_and_alarms_count_once():
    levels = {"08:00:00": 2, "08:45:00": 6, "10:30:00": 0, "11:00:00": 0}
    records = [event(at, "occupancy", count=count) for at, count in levels.items()]
    rows = report(records, "--every", "1h", "--until", "2026-05-01 11:00")
    assert cells(rows, "direction", "count", "occupancy_mean", "occupancy_max") == [
        "08:00 inside  3.0 6",
        "09:00 inside  6.0 6",
        "10:00 inside  3.0 6",
    ]
    alarm = [event("08:01:00", "triggered", seconds=2), event("08:02:00", "cleared", seconds=62)]
    rows = report(alarm)
    assert cells(rows, "direction", "count", "dwell_max_s") == [
        "08:00 triggered 1 ",
        "08:00 cleared 1 62.0",
    ]


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    """In the 4 s of scene.mov, a car crosses the middle at 1.4 s."""
    folder = tmp_path_factory.mktemp("reports")
    Studio(folder).film(
        lambda time: [Thing((100 * time - 91, 30, 100 * time - 61, 50))] if 1 <= time < 2 else [], 4
    )
    return folder


def run(studio, rule="gate", **source):
    keys = {
        "sources": [{"uri": str(studio / "scene.mov"), **source}],
        "stages": [
            {"model": str(studio / "things.onnx"), "format": "yolov8", "track": True}
            | {"device": "cpu"}
        ],
        "rules": [
            {"name": rule, "line": [[0.5, 0], [0.5, 1]]},
            {"name": "unused", "line": [[0, 0.9], [1, 0.9]]},
        ],
        "outputs": ["events.db", "all.jsonl"],
    }
    Path("p.yaml").write_text(json.dumps(keys))
    framejet("run", "p.yaml")


def test_a_files_events_go_by_its_start_time_and_its_quiet_ends_are_zeros(studio):
    run(studio, start_time="2020-01-01 00:00")  # The next run replaces this one's results.
    run(studio, start_time="2026-05-01T07:59:59.5Z")
    both_ways = table("events.db", "--every=1s", "--rule=gate")
    rows = [row for row in both_ways if row["direction"] == "out"]
    assert [(row["start"][11:19], row["count"], row["coverage_percent"]) for row in rows] == [
        ("07:59:59", "0", "50"),
        ("08:00:00", "1", "100"),
        ("08:00:01", "0", "100"),
        ("08:00:02", "0", "100"),
        ("08:00:03", "0", rows[-1]["coverage_percent"]),
    ]
    assert 35 <= int(rows[-1]["coverage_percent"]) <= 50
    assert table("all.jsonl", "--every=1s") == rows
    assert table("all.jsonl", "events.db", "--every=1s", "--rule=gate") == both_ways
    unused = table("events.db", "--rule=unused")
    assert cells(unused, "rule", "count") == ["07:45 unused 0", "08:00 unused 0"]


def test_a_file_without_a_start_time_counts_from_its_start(studio):
    run(studio)
    for path in ("events.db", "all.jsonl"):
        outcome = framejet("report", path, "--every=2s", "--rule=gate")
        assert "it has no start_time" in outcome.log
        rows = csv.DictReader(outcome.out.splitlines())
        assert [(row["start"], row["count"]) for row in rows if row["direction"] == "out"] == [
            ("0:00:00", "1"),
            ("0:00:02", "0"),
        ]


def test_a_cameras_rule_has_rows_only_while_it_exists(tmp_path, model):
    log = tmp_path / "all.jsonl"
    rules = [{"name": "old", "zone": EVERYWHERE}]
    pipeline = write_pipeline(tmp_path, model, ["events.db", log.name], rules=rules)
    with started(pipeline, "--listen=0") as live:
        live.writes_more(log, 60)
        assert live.request("/rules/old", method="DELETE")[0] == 200
        assert live.request("/rules/new", {"zone": EVERYWHERE}, "PUT")[0] == 201
        live.writes_more(log, 60)
        live.end()
    rows = table("events.db", "--every=1s")
    old, new = ([row for row in rows if row["rule"] == name] for name in ("old", "new"))
    assert old[0]["start"] < old[-1]["start"] <= new[0]["start"] < new[-1]["start"]
    assert all("100" in [row["coverage_percent"] for row in rule] for rule in (old, new))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_and_the_page_stands_alone(studio):
    run(studio, rule=HOSTILE, name=HOSTILE, start_time="2026-05-01 08:00")
    Path("more.jsonl").write_text(lines_of([event("08:00:00", label=HOSTILE)]))
    framejet("report", "events.db", "more.jsonl", "--out", "x.csv")
    rows = list(csv.DictReader(Path("x.csv").read_text().splitlines()))
    marked = "'" + HOSTILE.replace(";", ";'")
    assert (rows[0]["source"], rows[0]["rule"], rows[-1]["label"]) == (marked,) * 3

    framejet("report", "events.db", "more.jsonl", "--out", "x.html")
    page = Page("x.html")
    assert page.texts.count(HOSTILE) == 5  # The link, two headings, the table and the legend.
    assert "Where objects stood at their events" in page.texts
    assert not page.tags & {"script", "image"}
    assert page.links == ["#source0", "#source1"]
    framejet("report", "events.db", "--pictures", "--out", "x.html")
    assert [link[:27] for link in Page("x.html").links] == ["data:image/jpeg;base64,/9j/"]


def test_the_page_finds_the_peak_hour():
    counts = [1, 2, 9, 5, 6, 4, 3, 1, 1, 1]
    records = [
        event(f"{7 + i // 4:02}:{i % 4 * 15:02}:01") for i, n in enumerate(counts) for _ in range(n)
    ]
    framejet("report", "-", "--out", "x.html", input=lines_of(records).encode())
    text = "".join(Page("x.html").texts)
    assert "hour is Fri 1 May 2026, 07:30 to 08:30, with 24. Its peak hour factor is 0.67." in text
    assert "Count by day and hour" in text


def test_a_few_seconds_of_video_have_no_peak_hour(studio):
    run(studio, start_time="2026-05-01 08:00")
    framejet("report", "events.db", "--every=1h", "--out", "x.html")
    assert "for 0.1% of that time. The busiest interval is" in "".join(Page("x.html").texts)


def test_a_long_report_has_means_by_weekday():
    """May 4th is a Monday. Each day has as many events at 08:00 as its date."""
    records = [event(f"2026-05-{day:02}T08:00Z") for day in range(4, 26) for _ in range(day)]
    framejet("report", "-", "--out", "x.html", input=lines_of(records).encode())
    texts = Page("x.html").texts
    assert texts[texts.index("Tue") + 1 :][7:10] == ["0", "12", "0"]


def test_lines_are_read_as_editors_and_kills_leave_them():
    first, second = (json.dumps(event(at), sort_keys=True) for at in ("08:00:00", "08:01:00"))
    for text in (f"\ufeff{first}\r\n\r\n{second}", f"{first}\n{second}\n{first[:40]}"):
        assert cells(table("-", input=text.encode()), "count") == ["08:00 2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines_of([event("08:00:00")]).encode() + b"{]\n", "line 2: it is not JSON"),
        (b"start,source\n", "line 1: it is not JSON"),
        (b"SQLite format 3\0", "a store's name must end in .db"),
        (b'[{"image_id": 1}]', "it is a JSON list"),
        (b'{"kind": "event"}\n', "not a record of framejet's"),
        (lines_of([event("yesterday at T")]).encode(), "is not a date and time"),
        (lines_of([event("08:00:00", seconds=1e300)]).encode(), "too large"),
        (lines_of([event("08:00:00")]).encode("utf-16"), "save it as UTF-8"),
        (lines_of([event("08:00:00"), event("2900-01-01T00:00Z")]).encode(), "--every longer"),
    ],
)
def test_bad_input_is_named_and_replaces_nothing(content, message):
    Path("in.jsonl").write_bytes(content)
    Path("x.csv").write_text("earlier")
    outcome = framejet("report", "in.jsonl", "--out", "x.csv", status=None)
    assert outcome.status in (1, 2)
    assert message in outcome.log
    assert Path("x.csv").read_text() == "earlier"


def test_wrong_options_and_a_later_store_are_refused(studio):
    Path("in.csv").write_text("")
    for flags, message in {
        "--every=7m": "--every: intervals follow the clock",
        "--every=0": "--every: intervals follow the clock",
        "--time-zone=Mars": "is not a time zone",
        "--since=2026-05-02 --until=2026-05-01": "later than --since",
        "--out=x.xlsx": "must end in .csv or .html",
        "--out=./in.csv": "would replace its own input",
    }.items():
        assert message in framejet("report", "in.csv", *flags.split(), status=2).log
    assert "No such file" in framejet("report", "absent.db", status=1).log
    run(studio)
    with contextlib.closing(sqlite3.connect("events.db")) as database:
        database.execute("PRAGMA user_version = 2")
    before = Path("events.db").read_bytes()
    assert "a later framejet" in framejet("report", "events.db", status=1).log
    assert Path("events.db").read_bytes() == before
