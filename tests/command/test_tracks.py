"""Tracks and rules go by time, whichever frames the detector gets to see."""

import random

import pytest
from scripted import Studio, Thing, ids_in, types_in

GATE = {"line": [[0.5, 0], [0.5, 1]]}
EVERYWHERE = {"zone": [[0, 0], [1, 0], [1, 1], [0, 1]]}
PARKED = Thing((40, 40, 80, 70), plate=(52, 60, 68, 66))
TOO_LOW = "frame rate is too low"


@pytest.fixture
def studio(tmp_path):
    return Studio(tmp_path)


def walkers(time):
    """24 people in six lanes, who walk 2.8 body widths a second. All have passed by 19 s.

    Half come in from the frame's edge, and half appear whole, as through a door.
    """
    things = []
    for i in range(24):
        x, y = -8 + 2.8 * 8 * (time - 0.5 * i), 3 + 21 * (i * 5 % 6)
        if i % 2 == 0 or x > 4:
            things.append(Thing((x, y, x + 8, y + 18), "person"))
    return things


def one_in_six_at_random():
    generator = random.Random(1)
    return lambda frame: generator.random() < 0.17


@pytest.mark.parametrize(
    ("film", "interval"),
    [({"keep": one_in_six_at_random()}, 1), ({"fps": 5}, 1), ({"fps": 2}, 1), ({"fps": 10}, 3)],
    ids=["dropped", "5 fps", "2 fps", "interval"],
)
def test_walkers_are_counted_from_few_frames(studio, film, interval):
    studio.film(walkers, 19, **film)
    outcome = studio.run(track=True, interval=interval, rules=[GATE])
    assert types_in(outcome) == ["crossed"] * 24
    assert len(ids_in(outcome)) == 24
    assert TOO_LOW not in outcome.log


def test_a_rate_too_low_to_track_gets_one_warning(studio):
    studio.film(walkers, 19, fps=0.5)
    assert studio.run(track=True).log.count(TOO_LOW) == 1


@pytest.mark.parametrize(("fps", "hidden"), [(60, 0.6), (30, 1.5), (25, 2.8)])
def test_a_still_object_that_is_hidden_keeps_its_id_and_its_alarm(studio, fps, hidden):
    studio.film(lambda time: [PARKED] * (time % 4 < 4 - hidden), 9, fps)
    outcome = studio.run(track=True, rules=[EVERYWHERE | {"for": "8s"}])
    assert ids_in(outcome) == {1}
    assert [(e["type"], e["time"]) for e in outcome.events][:1] == [("triggered", 8)]


def test_tracks_and_zones_hold_across_a_gap_of_seconds(studio):
    def scene(time):
        is_missed = (
            1.95 < time < 6.05
        )  # The detector misses it in the frames on both sides of the gap.
        return [Thing((5 + 12 * time, 90, 15 + 12 * time, 110))] + [PARKED] * (not is_missed)

    studio.film(scene, 8, keep=lambda frame: not 60 <= frame < 180)
    outcome = studio.run(track=True, rules=[GATE, EVERYWHERE | {"events": ["entered", "left"]}])
    assert ids_in(outcome) == {1, 2}
    assert types_in(outcome) == ["entered", "entered", "crossed", "left", "left"]


def test_a_long_break_ends_the_tracks(studio):
    studio.film(lambda _: [PARKED], 602, fps=10, keep=lambda frame: not 10 <= frame < 6010)
    assert ids_in(studio.run(track=True)) == {1, 2}


def test_repeated_frames_do_not_confirm_a_flicker(studio):
    def scene(time):
        left = 60 if 1 <= time < 1.09 else 52  # One picture at 10 fps, shown three times.
        return [Thing((left - 10, 40, left + 25, 70))]

    studio.film(scene, 2)
    outcome = studio.run(track=True, rules=[GATE])
    assert ids_in(outcome) == {1}
    assert outcome.events == []


def test_frames_that_a_stage_skipped_say_so_and_change_no_rule(studio):
    studio.film(lambda time: [PARKED] * (time < 1), 2)
    rules = [EVERYWHERE | {"stage": "things"}, {"stage": "things", "when": {"has": "plates"}}]
    outcome = studio.run({"input": "things"}, interval=10, rules=rules)
    assert [(e["frame"], e["type"], e.get("count")) for e in outcome.events] == [
        (0, "occupancy", 1),
        (0, "triggered", None),
        (40, "occupancy", 0),
        (40, "cleared", None),
    ]
    for frame in outcome.frames:
        assert frame.get("skipped") == (["things", "plates"] if frame["frame"] % 10 else None)


def test_a_condition_holds_while_its_own_stage_is_skipped(studio):
    studio.film(lambda _: [PARKED], 1)
    rule = {"stage": "things", "when": {"has": "plates"}}
    outcome = studio.run({"attach": "things", "interval": 10}, rules=[rule])
    assert types_in(outcome) == ["triggered"]


def test_a_tracked_child_outlasts_its_parents_interval(studio):
    studio.film(lambda _: [PARKED], 3)
    outcome = studio.run({"input": "things", "track": True}, interval=40)
    plates = [car["children"][0] for frame in outcome.frames for car in frame["objects"]]
    assert [plate.get("track") for plate in plates] == [1, 1, 1]


@pytest.mark.parametrize("bus_frames", [range(30, 43), range(26, 43), range(3, 8)])
def test_a_track_has_one_class_in_all_its_events(studio, bus_frames):
    def scene(time):
        frame = round(10 * time)
        label = "bus" if frame in bus_frames or frame == 42 else "truck"
        return [Thing((10 + 2 * frame, 40, 40 + 2 * frame, 70), label)]

    studio.film(scene, 4.3, fps=10)
    yard = {"zone": [[0.7, 0], [1, 0], [1, 1], [0.7, 1]], "events": ["entered", "left"]}
    outcome = studio.run(track=True, end_events=True, rules=[GATE, yard])
    assert types_in(outcome) == ["crossed", "entered", "left", "ended"]
    assert {(e["object"]["class"], e["object"]["label"]) for e in outcome.events} == {(1, "truck")}
