"""Pushed sources and failing outputs, as a program sees them."""

import json

import numpy as np
import pytest

import framejet

GREY = np.full((64, 64, 3), 128, np.uint8)


@pytest.mark.parametrize(("live", "lines"), [(True, 2), (False, 1)])
def test_a_live_feed_appends_and_any_other_replaces(tmp_path, model, live, lines):
    for _ in range(2):
        feed = framejet.Feed(name="gate", live=live)
        with framejet.run(feed, model=model, out=tmp_path / "r.jsonl") as run:
            feed.push(GREY)
            next(run)
    assert len(list(map(json.loads, (tmp_path / "r.jsonl").read_text().splitlines()))) == lines


def test_the_status_tells_of_a_failing_output(tmp_path, model):
    (tmp_path / "full.jsonl").symlink_to("/dev/full")
    feed = framejet.Feed(name="gate", live=True)
    with framejet.run(feed, model=model, out=tmp_path / "full.jsonl") as run:
        while not (output := run.status()["outputs"][0])["error"]:
            feed.push(GREY)
            next(run)
    assert "No space left" in output["error"] and not output["connected"]
    assert run.summary["outputs"][0]["lost"] == run.summary["frames"] > 0
