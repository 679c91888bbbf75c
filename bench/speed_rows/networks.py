"""The rows of speed.py that time one network in FP16, with random weights, against its peers."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from harness import Bench, Figure, output_of
from peers.onnxruntime_outputs import compare, compare_sorted
from peers.torch_compile import CompiledPeer, trtexec_ms
from zoo.architectures import Architecture
from zoo.export import PlainOutputs
from zoo.random_weights import randomise
from zoo.timed import NETWORKS
from zoo.trained import Array

MAX_ERROR = 0.03
MIN_PAIRED = 0.9  # Rounding exchanges some of the queries near a TopK's cut.
CHECKED_ITEMS = 2


def random_pictures(count: int, architecture: Architecture) -> Any:
    """Smooth blotches plus noise. On pure noise, every location would get nearly the same score."""
    width, height = architecture.size
    blotches = torch.randn(count, 3, height // 32, width // 32)
    grown = torch.nn.functional.interpolate(blotches, (height, width), mode="bilinear")
    return grown + 0.2 * torch.randn_like(grown)


def make_network(architecture: Architecture) -> Any:
    torch.manual_seed(0)
    network = PlainOutputs(architecture.make(), architecture.outputs).eval()
    randomise(network, random_pictures(4, architecture))
    for name, values in network.named_parameters():
        # A DETR's masked positions output only this bias, and could fill the TopK with equal rows.
        if name.endswith("enc_output.0.bias"):
            values.data.zero_()
    return network


def export(network: Any, pictures: Any, model: Path) -> Path:
    with torch.no_grad():
        torch.onnx.export(network, (pictures,), str(model), input_names=["images"], dynamo=False)
    return model


def parts_of(outputs: list[Array]) -> dict[str, Array]:
    """Splits off a lone output's first four rows: large box coordinates would hide score errors."""
    parts = np.split(outputs[0], [4], 1) if len(outputs) == 1 and outputs[0].ndim > 2 else outputs
    return {str(i): values[:CHECKED_ITEMS] for i, values in enumerate(parts)}


def differences(
    who: str, found: list[Array], expected: list[Array], sorts: bool
) -> Iterator[Figure]:
    ours, theirs = parts_of(found), parts_of(expected)
    errors, paired = compare_sorted(ours, theirs) if sorts else (compare(ours, theirs), 1.0)
    yield Figure(f"{who}: relative error", float(np.max(list(errors.values()))), most=MAX_ERROR)
    if sorts:
        yield Figure(f"{who}: share of rows alike", paired, least=MIN_PAIRED)


def network_row(bench: Bench, name: str, batch: int, times: float) -> Iterator[Figure]:
    architecture = NETWORKS[name]
    network = make_network(architecture)
    pictures = random_pictures(batch, architecture)
    model = export(network, pictures[:1], bench.scratch / f"{name}.onnx")
    with torch.no_grad():
        expected = [output.numpy() for output in network(pictures[:CHECKED_ITEMS])]

    options = ["--device", "cuda", "--batch", batch]
    ours = json.loads(output_of(bench.framejet, "bench", model, *options, "--json"))
    np.save(bench.scratch / "images.npy", pictures.numpy())
    feed = ["--input", f"images={bench.scratch / 'images.npy'}", "--out", bench.scratch]
    output_of(bench.framejet, "infer", model, *feed, *options)
    found = [np.load(bench.scratch / f"output_{i}.npy") for i in range(len(expected))]
    yield from differences("framejet", found, expected, architecture.sorts)
    yield Figure("framejet, ms", ours["median_ms"])
    yield Figure("framejet's start-up, s", ours["build_seconds"])

    for who, least in [("torch.compile", times), ("max-autotune", 1.0)][: 1 + bench.autotune]:
        # The transformers library's detectors check shapes on the host, which synchronises.
        peer = CompiledPeer(network, pictures, who == "max-autotune", architecture.sorts)
        yield from differences(who, peer.outputs(), expected, architecture.sorts)
        peer_ms = peer.median_ms()
        yield Figure(f"{who}, ms", peer_ms)
        yield Figure(f"{who}'s start-up, s", peer.build_seconds)
        yield Figure("times as fast", peer_ms / ours["median_ms"], least=least)
    if shutil.which("trtexec"):
        yield Figure("trtexec, ms", trtexec_ms(export(network, pictures, model)))
