"""The event store of a real run: what it holds, and what kills, locks and full disks do to it."""

import contextlib
import json
import os
import random
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from live_runs import records_in, started
from needs import program, require
from PIL import Image
from running import framejet
from scripted import Studio, Thing
from test_brokers import BrokerRun
from test_webhooks import receiver

HOSTILE = "=<b>'\"%_../x"
GATE = {"name": "gate", "line": [[0.5, 0], [0.5, 1]]}
STRIPES = [
    {"name": f"stripe{i}", "zone": [[i / 8, 0], [i / 8 + 0.3, 0], [i / 8 + 0.3, 1], [i / 8, 1]]}
    for i in range(6)
]


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    """In scene.mov, a car crosses the middle at 0.4 s and a bus at 1.4 s."""

    def scene(time):
        x = 9 + 100 * (time % 1)
        return [Thing((x, 30, x + 30, 50)) if time < 1 else Thing((x, 80, x + 30, 110), "bus")]

    folder = tmp_path_factory.mktemp("store")
    Studio(folder).film(scene, 2)
    return folder


@pytest.fixture(autouse=True)
def _in_own_folder(studio, tmp_path, monkeypatch):
    for name in ("scene.mov", "things.onnx"):
        shutil.copy(studio / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "state"))


def pipeline(*outputs, rules=(GATE,), stage=(), **source):
    things = {"model": "things.onnx", "format": "yolov8", "track": True, "device": "cpu"}
    keys = {
        "sources": [{"uri": "scene.mov", **source}],
        "stages": [things | dict(stage)],
        "rules": rules,
        "outputs": outputs or ["events.db"],
    }
    Path("p.yaml").write_text(json.dumps(keys))
    return Path("p.yaml").resolve()


def camera(*outputs):
    return pipeline(*outputs, rules=STRIPES, realtime=True, loop=True)


def column(sql, path="events.db"):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return [row[0] for row in database.execute(sql)]


def pictures(path="events.db"):
    folder = Path(f"{path}-files")
    return sorted(str(file.relative_to(folder)) for file in folder.glob("pictures/*/*"))


def check_whole(path="events.db"):
    assert column("PRAGMA integrity_check", path) == ["ok"]
    for name in column("SELECT thumbnail FROM events WHERE thumbnail IS NOT NULL", path):
        assert Path(f"{path}-files", name).read_bytes().endswith(b"\xff\xd9")
    for name in column("SELECT DISTINCT clip FROM events WHERE clip IS NOT NULL", path):
        clip = Path(f"{path}-files", name)
        assert b"moov" in clip.read_bytes()
        assert json.loads(clip.with_suffix(".json").read_text())


def test_it_holds_each_record_with_a_thumbnail_and_names_stay_text():
    rules = [GATE | {"name": HOSTILE}, STRIPES[5]]
    keys = {"name": HOSTILE, "start_time": "2026-05-01T08:00Z", "stage": {"end_events": True}}
    events = framejet("run", pipeline("events.db", "-", rules=rules, **keys)).events
    stored = map(json.loads, column("SELECT record FROM events"))
    assert {event["id"]: event for event in stored} == {event["id"]: event for event in events}
    crossings = "FROM events WHERE type = 'crossed' AND rule = source ORDER BY key"
    assert column(f"SELECT label || ' ' || at || ' ' || rule {crossings}") == [
        f"car 2026-05-01T08:00:00.400Z {HOSTILE}",
        f"bus 2026-05-01T08:00:01.400Z {HOSTILE}",
    ]
    with_object = column("SELECT thumbnail FROM events WHERE label IS NOT NULL")
    assert set(with_object) <= set(pictures())
    assert Image.open(f"events.db-files/{column(f'SELECT thumbnail {crossings}')[0]}").width == 128
    for crop in column("SELECT thumbnail FROM events WHERE type = 'ended'"):
        assert Image.open(f"events.db-files/{crop}").width < 64


def test_resuming_redoes_all_for_a_deleted_store():
    framejet("run", pipeline())
    Path("events.db").unlink()
    framejet("run", pipeline(), "--resume")
    assert column("SELECT count(*) FROM events") == [2]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("PRAGMA user_version = 2", "a later framejet wrote this store"),
        ("PRAGMA application_id = 0; PRAGMA user_version = 0", "another program's database"),
        (None, "it is not an event store"),
    ],
)
@pytest.mark.parametrize("has_wal", [False, True])
def test_a_later_or_foreign_file_is_refused_and_untouched(sql, message, has_wal):
    Path("in").mkdir()
    if sql is None:
        Path("in/x.db").write_text("a,b\n" if has_wal else "a")
    else:
        framejet("run", pipeline(), "--max-frames=1")
        with contextlib.closing(sqlite3.connect("events.db")) as database:
            database.executescript(sql)
            if has_wal:
                shutil.copy("events.db", "in/x.db")
                shutil.copy("events.db-wal", "in/x.db-wal")
        if not has_wal:
            shutil.copy("events.db", "in/x.db")

    def contents():
        return {
            file: file.read_bytes() for file in Path("in").iterdir() if file.suffix != ".db-shm"
        }

    before = contents()
    assert message in framejet("run", pipeline("in/x.db"), status=1).log
    assert contents() == before


def test_a_run_has_one_store():
    for outputs in (["a.db", "b.db"], ["{source}.db"]):
        assert "a run has one event store" in framejet("run", pipeline(*outputs), status=2).log


def test_a_second_run_is_refused_and_a_lock_holds_up_no_camera():
    log = Path("events.jsonl")
    with started(camera("events.db", {"uri": str(log), "send": "events"})) as run:
        run.writes_more(log)
        Path("link.db").symlink_to("events.db")
        second = framejet("run", pipeline("link.db"), status=1)
        assert "link.db: another run is writing to it" in second.log
        with contextlib.closing(sqlite3.connect("events.db")) as database:
            database.execute("BEGIN IMMEDIATE")
            run.writes_more(log, 30)
        assert run.end() == 143
    assert "another program has locked it" in run.log
    assert set(column("SELECT id FROM events")) == {one["id"] for one in records_in(log, "event")}


def test_events_that_a_lock_keeps_out_until_the_stop_are_reported_as_lost():
    log = Path("events.jsonl")
    with started(camera("events.db", {"uri": str(log), "send": "events"})) as run:
        run.writes_more(log)
        with contextlib.closing(sqlite3.connect("events.db")) as database:
            database.execute("BEGIN IMMEDIATE")
            run.writes_more(log, 5)
            run.end()
    stored = column("SELECT count(*) FROM events")[0]
    lost = len(records_in(log, "event")) - stored
    assert f"events.db: {stored} written, {lost} lost" in run.log


@pytest.mark.parametrize("limits", [{"retain": "30d"}, {"max_size": "1MiB"}])
def test_after_a_kill_it_is_whole_and_holds_all_that_was_sent(limits):
    """Every fifth kill comes while the run starts. FRAMEJET_TEST_KILLS sets how many there are."""
    chance = random.Random(21)
    mqtt = BrokerRun(Path.cwd(), None)
    rules = [rule | {"clip": {"before": 0, "after": 0.05}} for rule in STRIPES[:2]] + STRIPES[2:]
    with receiver() as hook, mqtt.broker():
        broker = {"uri": f"mqtt://127.0.0.1:{mqtt.port}", "send": "events"}
        outputs = hook.url, broker, {"uri": "events.db", **limits}
        for kill in range(int(os.environ.get("FRAMEJET_TEST_KILLS", "3"))):
            sent = len(hook.requests) + (0 if kill % 5 == 1 else chance.randrange(1, 40))
            with started(pipeline(*outputs, rules=rules, realtime=True, loop=True)) as run:
                run.until(lambda sent=sent: len(hook.requests) >= sent)
                time.sleep(chance.random() / 3)
            check_whole()
            stored = set(column("SELECT id FROM events"))
            posted = [request.event for request in hook.requests]
            for events in posted, map(json.loads, mqtt.lines("got")):
                is_kept = list({one["id"]: one["id"] in stored for one in events}.values())
                # Only a size limit deletes any, and then the oldest.
                assert all(is_kept) or ("max_size" in limits and is_kept == sorted(is_kept))
                assert all(is_kept[-20:])
    framejet("run", pipeline())
    assert pictures() == sorted(column("SELECT thumbnail FROM events WHERE thumbnail NOT NULL"))


def test_a_full_disk_costs_pictures_and_no_event():
    """The run gets a disk of 8 MiB, which is copied out at the end."""
    script = 'mount -t tmpfs -o size=8m none disk && "$@" && cp -r disk/events.db* .'
    prefix = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    Path("disk").mkdir()
    can_mount = subprocess.run([*prefix[:5], script.partition("&&")[0]], check=False)
    require(can_mount.returncode == 0, "no user namespaces")
    log = Path("events.jsonl")
    outputs = "disk/events.db", {"uri": str(log), "send": "events"}
    with started(camera(*outputs), "--max-frames=120", prefix=prefix) as run:
        run.writes_more(log, 10)
        filler = Path(f"/proc/{run.process.pid}/cwd/disk/filler")
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(9 << 20))
        assert run.process.wait(60) == 0, run.log
    assert "the disk is full" in run.log
    check_whole()
    assert set(column("SELECT id FROM events")) == {one["id"] for one in records_in(log, "event")}
    assert column("SELECT thumbnail FROM events ORDER BY key")[-1] is None
