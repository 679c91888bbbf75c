"""COCO's AP and keypoint similarity, and MOTA and IDF1. They need only NumPy and SciPy."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment  # type: ignore[import-untyped, unused-ignore]

Box = tuple[float, float, float, float]  # x1, y1, x2, y2.

COCO_OVERLAPS = np.linspace(0.5, 0.95, 10)
COCO_RECALLS = np.linspace(0, 1, 101)
COCO_MAX_BOXES = 100
COCO_SIGMAS = np.array([26, 25, 25, 35, 35, 79, 79, 72, 72, 62, 62, 107, 107, 87, 87, 89, 89]) / 1e3
TRACK_OVERLAP = 0.5


@dataclass(frozen=True)
class Labelled:
    """A true or a detected box in one image."""

    image: str
    category: int
    box: Box
    score: float = 1.0
    crowd: bool = False


@dataclass(frozen=True)
class Tracked:
    """A true or a reported box of one track in one frame."""

    frame: int
    track: int
    box: Box


@dataclass(frozen=True)
class TrackScores:
    """MOTA and IDF1 in percent, and the errors that MOTA counts."""

    mota: float
    idf1: float
    misses: int
    false_boxes: int
    switches: int


def overlaps(
    rows: Sequence[Box], columns: Sequence[Box], crowd: Sequence[bool] | None = None
) -> NDArray[np.float64]:
    """IoU of each pair. For a crowd region, the intersection is divided by the detection's area."""
    a = np.array(rows, dtype=np.float64).reshape(-1, 1, 4)
    b = np.array(columns, dtype=np.float64).reshape(1, -1, 4)
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(0).prod(-1)
    own = (a[..., 2:] - a[..., :2]).prod(-1)
    whole = own + (b[..., 2:] - b[..., :2]).prod(-1) - shared
    if crowd is not None:
        whole = np.where(np.array(crowd, dtype=bool), own, whole)
    return np.asarray(shared / np.maximum(whole, 1e-12), dtype=np.float64)


def judge_image(truth: list[Labelled], found: list[Labelled], least: float) -> list[bool | None]:
    """Whether each detection is a true positive, by falling score. None if it lies in a crowd."""
    crowd = np.array([t.crowd for t in truth], dtype=bool)
    free = ~crowd
    verdicts: list[bool | None] = []
    for row in overlaps([f.box for f in found], [t.box for t in truth], list(crowd)):
        close = row >= least
        if (close & free).any():
            free[np.argmax(row * free)] = False
            verdicts.append(True)
        else:
            verdicts.append(None if (close & crowd).any() else False)
    return verdicts


def category_precision(truth: list[Labelled], found: list[Labelled], least: float) -> float:
    """The mean precision over COCO's recall points, for one category at one IoU threshold."""
    judged: list[tuple[float, bool]] = []
    for image in sorted({f.image for f in found}):
        best = sorted((f for f in found if f.image == image), key=lambda f: -f.score)
        best = best[:COCO_MAX_BOXES]
        verdicts = judge_image([t for t in truth if t.image == image], best, least)
        judged += [(f.score, v) for f, v in zip(best, verdicts, strict=True) if v is not None]
    judged.sort(key=lambda pair: -pair[0])
    hits = np.cumsum([right for _, right in judged])
    recall = hits / sum(not t.crowd for t in truth)
    precision = np.append(hits / np.arange(1, len(hits) + 1), 0.0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[np.searchsorted(recall, COCO_RECALLS)].mean())


def coco_average_precision(truth: Sequence[Labelled], found: Sequence[Labelled]) -> float:
    """AP over IoU thresholds of 0.5 to 0.95 and boxes of all sizes, in percent."""
    precisions: list[float] = []
    for category in {t.category for t in truth if not t.crowd}:
        true = [t for t in truth if t.category == category]
        detected = [f for f in found if f.category == category]
        precisions += [category_precision(true, detected, least) for least in COCO_OVERLAPS]
    return 100 * float(np.mean(precisions))


def keypoint_similarity(
    truth: Sequence[float], area: float, found: Sequence[Sequence[float]]
) -> float:
    """OKS. `truth` is COCO's flat list of x, y and visibility; `found` has a row for each point."""
    true = np.reshape(truth, (-1, 3))
    squares = ((np.array(found)[:, :2] - true[:, :2]) ** 2).sum(1)
    return float(np.exp(-squares / (8 * COCO_SIGMAS**2 * area))[true[:, 2] > 0].mean())


def by_frame(boxes: Iterable[Tracked]) -> defaultdict[int, list[Tracked]]:
    frames: defaultdict[int, list[Tracked]] = defaultdict(list)
    for box in boxes:
        frames[box.frame].append(box)
    return frames


def match_frame(
    true_ids: list[int], found_ids: list[int], iou: NDArray[np.float64], last: dict[int, int]
) -> dict[int, int]:
    """CLEAR MOT's matching: keeps the `last` pairs that still overlap, then assigns the rest."""
    allowed = iou >= TRACK_OVERLAP
    pairs: dict[int, int] = {}
    for row, true_id in enumerate(true_ids):
        if last.get(true_id) in found_ids:
            column = found_ids.index(last[true_id])
            if allowed[row, column]:
                pairs[true_id] = last[true_id]
                allowed[row, :] = allowed[:, column] = False
    gains = np.where(allowed, len(true_ids) + iou, 0)
    for row, column in zip(*linear_sum_assignment(gains, maximize=True), strict=True):
        if allowed[row, column]:
            pairs[true_ids[row]] = found_ids[column]
    return pairs


def identity_matches(together: Counter[tuple[int, int]]) -> int:
    """IDF1's true positives, under the best one-to-one matching of true and reported tracks."""
    rows = {track: i for i, track in enumerate({pair[0] for pair in together})}
    columns = {track: i for i, track in enumerate({pair[1] for pair in together})}
    counts = np.zeros((len(rows), len(columns)))
    for (true_id, found_id), frames in together.items():
        counts[rows[true_id], columns[found_id]] = frames
    return int(counts[linear_sum_assignment(counts, maximize=True)].sum())


def track_scores(truth: Sequence[Tracked], found: Sequence[Tracked]) -> TrackScores:
    true_frames, found_frames = by_frame(truth), by_frame(found)
    last: dict[int, int] = {}
    together: Counter[tuple[int, int]] = Counter()
    matches = switches = 0
    for frame in sorted(true_frames):
        true, reported = true_frames[frame], found_frames[frame]
        iou = overlaps([t.box for t in true], [r.box for r in reported])
        together.update(
            (true[row].track, reported[column].track)
            for row, column in np.argwhere(iou >= TRACK_OVERLAP)
        )
        pairs = match_frame([t.track for t in true], [r.track for r in reported], iou, last)
        matches += len(pairs)
        switches += sum(last.get(true_id, now) != now for true_id, now in pairs.items())
        last |= pairs
    misses, false_boxes = len(truth) - matches, len(found) - matches
    return TrackScores(
        mota=100 * (1 - (misses + false_boxes + switches) / len(truth)),
        idf1=200 * identity_matches(together) / (len(truth) + len(found)),
        misses=misses,
        false_boxes=false_boxes,
        switches=switches,
    )
