"""`find`: OWL-ViT from its weights, with CLIP's tokenizer."""

import json
import re

import numpy as np
import pytest
import small_owlvit
from PIL import Image
from running import framejet
from small_owlvit import MEAN, SIDE, STD, Reference, ids_of, sigmoid

PHRASES = "a hat, Van,the cat's"
LABELS = ["a hat", "Van", "the cat's"]
IDS = [
    ids_of("a</w>", "hat</w>"),
    ids_of("van</w>"),
    ids_of("t", "h", "e</w>", "cat</w>", "'s</w>"),
]
PICTURE = np.random.default_rng(1).integers(0, 256, (SIDE, SIDE, 3), np.uint8)
PIXELS = ((PICTURE / 255 - MEAN) / STD).transpose(2, 0, 1)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return small_owlvit.save(tmp_path_factory.mktemp("owlvit"))


@pytest.fixture
def picture(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "a.png")
    return tmp_path / "a.png"


def objects_in(picture, model, *flags):
    return framejet("run", picture, "--model", model, "--device=cpu", *flags).frames[0]["objects"]


def check_outputs(weights, folder, tolerance, *flags):
    np.save(folder / "x.npy", PIXELS[None].astype(np.float32))
    feed = "--input", f"pixel_values={folder}/x.npy"
    framejet("infer", weights, "--find", PHRASES, *feed, "--out", folder, *flags)
    for i, expected in enumerate(Reference().outputs(PIXELS, IDS)):
        np.testing.assert_allclose(np.load(folder / f"output_{i}.npy")[0], expected, atol=tolerance)


@pytest.mark.parametrize(("kind", "tokenizer_json"), [("owlvit", False), ("owlv2", True)])
def test_outputs_equal_the_reference(kind, tokenizer_json, tmp_path):
    weights = small_owlvit.save(tmp_path, kind, tokenizer_json)
    check_outputs(weights, tmp_path, 1e-4, "--device=cpu")


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("fp16", 0.05)])
def test_gpu_outputs_equal_the_reference(precision, tolerance, gpu, weights, tmp_path):
    flags = "--device", gpu, "--precision", precision, "--tune=off"
    check_outputs(weights, tmp_path, tolerance, *flags)


def test_a_phrase_means_the_same_among_many(weights, tmp_path):
    np.save(tmp_path / "x.npy", PIXELS[None].astype(np.float32))
    phrases = ",".join([*map(str, range(200)), PHRASES])
    feed = "--input", f"pixel_values={tmp_path}/x.npy", "--device=cpu"
    framejet("infer", weights, "--find", phrases, *feed, "--out", tmp_path)
    logits = np.load(tmp_path / "output_0.npy")[0, :, 200:]
    np.testing.assert_allclose(logits, Reference().outputs(PIXELS, IDS)[0], atol=1e-4)


def test_each_patch_gives_its_best_phrase_from_a_score_of_a_tenth(weights, picture):
    logits, _ = Reference().outputs(PIXELS, IDS)
    best = sorted(zip(sigmoid(logits.max(1)), logits.argmax(1), strict=True), reverse=True)
    expected = [(pytest.approx(score, abs=1e-3), LABELS[i]) for score, i in best if score >= 0.1]
    found = objects_in(picture, weights, "--find", PHRASES, "--iou=1")
    assert [(one["score"], one["label"]) for one in found] == expected
    assert found[-1]["score"] < 0.25
    assert len(objects_in(picture, weights, "--find", PHRASES, "--iou=0.01")) < len(found)


def test_token_ids(weights, picture, tmp_path):
    cases = {
        "  HAT\tvan ": ["hat</w>", "van</w>"],
        "É": ["Ã©</w>"],
        "e\u0301 42": ["Ã©</w>", "4</w>", "2</w>"],
        "cat's--hat, ok": ["cat</w>", "'s</w>", "--</w>", "hat</w>", ",</w>", "o", "k</w>"],
        "hat?!": ["hat</w>", "?</w>", "!"],
        "中": ["ä", "¸", "Ń</w>"],
    }
    pipeline = tmp_path / "find.yaml"
    pipeline.write_text(json.dumps({"stages": [{"model": str(weights), "find": list(cases)}]}))
    log = framejet("run", pipeline, picture, "--device=reference", "--verbose").log
    found = [list(map(int, ids.split())) for ids in re.findall("token ids of .*': (.*)", log)]
    assert found == [ids_of(*tokens) for tokens in cases.values()]


def test_an_engine_file_keeps_its_phrases(weights, picture, tmp_path):
    built = tmp_path / "finder.fje"
    framejet("build", weights, "--find", PHRASES, "--device=cpu", "--out", built)
    expected = objects_in(picture, weights, "--find", PHRASES)
    assert objects_in(picture, built) == objects_in(picture, built, "--find", PHRASES) == expected
    log = framejet("run", picture, "--model", built, "--find", "a van", status=2).log
    assert "built to find 'a hat,Van,the cat's'" in log


def test_another_size_has_other_patches(weights):
    words = "inspect", weights, "--find", PHRASES, "--shape"
    assert "1x12x3" in framejet(*words, "pixel_values=1x3x32x96").out
    assert "multiples of 16" in framejet(*words, "pixel_values=1x3x40x96", status=2).log


def test_eval_pairs_phrases_with_classes(weights, picture, tmp_path):
    best = objects_in(picture, weights, "--find", "a hat,a van")[0]
    x1, y1, x2, y2 = best["box"]
    box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "category_id": best["class"]}
    truth = {
        "images": [{"id": 1, "file_name": picture.name}, {"id": 2, "file_name": "absent.png"}],
        "categories": [
            {"id": -1, "name": "Hat"},
            {"id": 0, "name": "hat"},
            {"id": 1, "name": "van"},
        ],
        "annotations": [{"id": 1, "image_id": 1, **box}],
    }
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    words = "eval", weights, picture, "--truth", tmp_path / "truth.json", "--device=cpu"
    for flags in [], ["--find", "a van,a hat"]:
        result = framejet(*words, *flags)
        assert "100.00 on 1 image" in result.out
        assert result.log.count("scoring 1 of the 2 images") == 1


def test_a_rule_tests_a_phrase_of_a_child(weights, model, clip, tmp_path):
    stages = [
        {"name": "cats", "model": str(model), "track": True, "end_events": False},
        {"name": "hats", "model": str(weights), "find": "a van", "input": "cats"},
    ]
    rules = [{"name": key, "when": {key: "a hat"}} for key in ("has", "missing")]
    (tmp_path / "p.yaml").write_text(json.dumps({"stages": stages, "rules": rules}))
    words = "run", tmp_path / "p.yaml", clip, "--find", "a hat", "--max-frames=4", "--device=cpu"
    lenient = framejet(*words, "--set", "stages.hats.score=0")
    assert {event["rule"] for event in lenient.events} == {"has"}
    strict = framejet(*words, "--set", "stages.hats.score=1")
    assert {event["rule"] for event in strict.events} == {"missing"}


@pytest.mark.parametrize(
    ("phrases", "message"),
    [
        ("", "one phrase or more"),
        ("a hat, ,a van", "phrase 2 is empty"),
        ("a hat,A Hat", "'A Hat' is given twice"),
        ("a " * 15, "it has 15 tokens, which are words or their parts, and the model reads 14"),
        ("x" * 100_000, "phrase 1 is too long"),
        ("caf\udce9", "not UTF-8"),
        (None, "give `find`"),
    ],
    ids=range(7),
)
def test_wrong_phrases_are_refused(phrases, message, weights, picture):
    flags = [] if phrases is None else ["--find", phrases]
    assert message in framejet("run", picture, "--model", weights, *flags, status=2).log


def test_other_models_take_no_phrases(model, picture):
    assert "`classes`" in framejet("run", picture, "--model", model, "--find=a cat", status=2).log


def test_a_damaged_tokenizer_is_refused(tmp_path):
    weights = small_owlvit.save(tmp_path)
    (tmp_path / "merges.txt").write_text("#version: 0.2\na t</w>\n")
    assert "cut short" in framejet("inspect", weights, "--find=a hat", status=1).log
    (tmp_path / "merges.txt").unlink()
    assert "should lie beside" in framejet("inspect", weights, "--find=a hat", status=1).log
