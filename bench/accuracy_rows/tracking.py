"""The rows of accuracy.py that score tracks, and one followed target."""

import csv
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from accuracy_rows.metrics import (
    Tracked,
    TrackScores,
    overlaps,
    track_scores,
)
from accuracy_rows.setup import PEOPLE, Figure, Rows, Setup, corners
from cascades import (
    Json,
    stage,
)


def read_mot_truth(path: Path) -> list[Tracked]:
    """Reads MOTChallenge ground truth, without its ignored rows, and with frames counted from 0."""
    with path.open(newline="", encoding="utf-8") as file:
        rows = [[float(value) for value in row] for row in csv.reader(file) if row]
    return [Tracked(int(r[0]) - 1, int(r[1]), corners(*r[2:6])) for r in rows if r[6] != 0]


def score_pets09(setup: Setup, stages: list[Json]) -> TrackScores:
    found = [
        Tracked(frame["frame"], o["track"], tuple(o["box"]))
        for frame in setup.run("video/pets09.mp4", stages)
        for o in frame["objects"]
        if o["label"] == "person" and "track" in o
    ]
    return track_scores(read_mot_truth(setup.assets / "truth/pets09_gt.txt"), found)


# Two rows share the scores of tracking without appearance, and may run at the same time.
BOXES_ALONE = threading.Lock()


@cache
def score_boxes_alone(setup: Setup) -> TrackScores:
    return score_pets09(setup, [PEOPLE | {"track": True}])


def beside_bytetrack(scores: TrackScores, min_idf1: float = 78) -> Iterator[Figure]:
    yield Figure("MOTA", scores.mota, reference=78.7, least=79)
    yield Figure("IDF1", scores.idf1, reference=69.9, least=min_idf1)


def measure_tracking(setup: Setup) -> Iterator[Figure]:
    with BOXES_ALONE:
        return beside_bytetrack(score_boxes_alone(setup))


def measure_tracking_of_all(setup: Setup) -> Iterator[Figure]:
    """Tracks all classes, and scores only the people's tracks."""
    return beside_bytetrack(score_pets09(setup, [stage("detect", "yolov8n", track=True)]))


def measure_appearance(setup: Setup) -> Iterator[Figure]:
    """Scores tracking with re-identification, which must raise IDF1 by a point or more."""
    look = stage("look", "osnet_x0_25", input="people", format="embedding", report=False)
    scores = score_pets09(setup, [PEOPLE | {"track": True}, look])
    with BOXES_ALONE:
        return beside_bytetrack(scores, min_idf1=max(score_boxes_alone(setup).idf1 + 1, 89))


def measure_following(setup: Setup) -> Iterator[Figure]:
    lines = (setup.assets / "truth/dragonbaby.txt").read_text().splitlines()
    truth = [corners(*map(float, line.replace(",", " ").split())) for line in lines if line]
    target = stage("target", "vittrack", format="ostrack", start=truth[0])
    found = [frame["objects"][0]["box"] for frame in setup.run("video/dragonbaby.mp4", [target])]
    yield Figure("IoU", overlaps(found, truth).trace() / len(truth), reference=0.76, least=0.7)


ROWS: Rows = {
    "pets09": measure_tracking,
    "pets09_all_classes": measure_tracking_of_all,
    "pets09_appearance": measure_appearance,
    "dragonbaby": measure_following,
}
