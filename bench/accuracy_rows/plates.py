"""The rows of accuracy.py that count the plates that are read right."""

import csv
from collections.abc import Callable, Iterator

from accuracy_rows.setup import Figure, Rows, Setup, file_name
from cascades import (
    VEHICLES,
    Json,
    plate_finder,
    plate_readers,
    stage,
    texts_within,
)

PADDLE_READER = stage("number", "ppocrv4_rec", format="ctc", labels="ppocr_keys.txt")


def plate_number(text: str) -> str:
    return "".join(filter(str.isalnum, text.upper()))


def count_read(setup: Setup, name: str, stages: list[Json], alike: Callable[[str], str]) -> int:
    """Counts the photos in which one of the texts that were read is the true plate."""
    with (setup.assets / f"truth/{name}.tsv").open(newline="", encoding="utf-8") as file:
        truth = {row["file"]: row["text"] for row in csv.DictReader(file, delimiter="\t")}
    return sum(
        alike(truth[file_name(frame)]) in map(alike, texts_within(frame))
        for frame in setup.run(f"images/{name}", stages)
    )


def measure_european_plates(setup: Setup) -> Iterator[Figure]:
    vehicles = stage("vehicles", "yolox_nano", format="yolox", classes=VEHICLES)
    stages = [vehicles, *plate_readers(where={"min_size": 32})]
    read = count_read(setup, "plates_eu", stages, lambda text: text.replace("O", "0"))
    yield Figure("of 54", read, reference=52, least=51)


def measure_chinese_plates(setup: Setup) -> Iterator[Figure]:
    read = count_read(setup, "plate_crops_cn", [PADDLE_READER], plate_number)
    yield Figure("of 100", read, reference=97, least=96)


def measure_slanted_plate(setup: Setup) -> Iterator[Figure]:
    stages = [plate_finder(), PADDLE_READER | {"input": "plates"}]
    [frame] = setup.run("images/slanted_plate.jpg", stages)
    yield Figure("of 1", list(map(plate_number, texts_within(frame))) == ["苏ED51712"], 1, least=1)


ROWS: Rows = {
    "plates_eu": measure_european_plates,
    "plate_crops_cn": measure_chinese_plates,
    "slanted_plate": measure_slanted_plate,
}
