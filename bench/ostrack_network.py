#!/usr/bin/env python3
"""OSTrack's architecture (Ye et al., ECCV 2022) with seeded random weights. Run it to export it.

One ViT-B reads the template's and the search window's tokens together. Three of its blocks drop the
search tokens to which the template's centre attends least, and a head of convolutions reads the
rest, back in their places.
"""

import argparse
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from zoo.random_weights import randomise

Module: Any = nn.Module  # The lint has no torch, and mypy wants to know a base class.

PATCH = 16
HEAD_DEPTH = 64
KEPT_SHARE = 0.7
INPUTS = ("template", "search")
MAPS = ("score_map", "size_map", "offset_map")


@dataclass(frozen=True)
class Design:
    search: int = 256  # Pixels on a side. The template has half as many.
    width: int = 768
    depth: int = 12

    @property
    def cells(self) -> int:
        return self.search // PATCH

    @property
    def search_factor(self) -> int:
        return 5 if self.search == 384 else 4

    @property
    def kept_tokens(self) -> int:
        """The number of search tokens that remain after the last candidate elimination."""
        count = self.cells**2
        for _ in filter(self.eliminates_at, range(self.depth)):
            count = math.ceil(KEPT_SHARE * count)
        return count

    def eliminates_at(self, block: int) -> bool:
        """Whether the block eliminates candidates, as blocks 3, 6 and 9 of twelve do."""
        return block in (self.depth // 4, self.depth // 2, self.depth * 3 // 4)


class Block(Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.qkv = nn.Linear(width, 3 * width)
        self.projection = nn.Linear(width, width)
        layers = [nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)]
        self.mlp = nn.Sequential(nn.LayerNorm(width, eps=1e-6), *layers)

    def attend(self, tokens: Any) -> tuple[Any, Any]:
        """Attention with explicit weights, as in the paper: candidate elimination reads them."""
        items, count, width = tokens.shape
        heads = self.qkv(self.norm(tokens)).reshape(items, count, 3, -1, HEAD_DEPTH)
        queries, keys, values = heads.permute(2, 0, 3, 1, 4).unbind(0)
        weights = (queries @ keys.transpose(-2, -1) * HEAD_DEPTH**-0.5).softmax(-1)
        mixed = (weights @ values).transpose(1, 2).reshape(items, count, width)
        return tokens + self.projection(mixed), weights


def head_branch(width: int, outputs: int) -> Any:
    layers = []
    for before, after in [(width, 256), (256, 128), (128, 64), (64, 32)]:
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.Conv2d(32, outputs, 1))


def to_share(logits: Any) -> Any:
    return logits.sigmoid().clamp(1e-4, 1 - 1e-4)


class OsTrack(Module):  # type: ignore[misc]
    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        cells, width = design.cells, design.width
        self.template_tokens = (cells // 2) ** 2
        self.embed = nn.Conv2d(3, width, PATCH, PATCH)
        self.template_positions = nn.Parameter(torch.zeros(1, self.template_tokens, width))
        self.search_positions = nn.Parameter(torch.zeros(1, cells**2, width))
        self.blocks = nn.ModuleList(Block(width) for _ in range(design.depth))
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.score, self.size, self.offset = (head_branch(width, count) for count in (1, 2, 2))
        self.register_buffer("places", torch.arange(cells**2)[None])
        self.register_buffer("score_prior", torch.zeros(cells, cells))

    def forward(self, template: Any, search: Any, given_ranking: Any = None) -> tuple[Any, ...]:
        """Returns the score, size and offset maps, and the search tokens ranked by survival.

        Given another engine's ranking, it drops the same tokens, however close the choice was.
        """
        first = self.template_tokens
        centre = (self.design.cells // 4 - 1) * (self.design.cells // 2 + 1)
        parts = [(template, self.template_positions), (search, self.search_positions)]
        tokens = torch.cat([self.embed(x).flatten(2).transpose(1, 2) + at for x, at in parts], 1)
        places = self.places.expand(tokens.shape[0], -1)
        count = self.design.cells**2
        dropped: list[Any] = []
        for index, block in enumerate(self.blocks):
            tokens, weights = block.attend(tokens)
            if self.design.eliminates_at(index):
                interest = weights[:, :, centre : centre + 1, first:].mean(2).mean(1)
                if given_ranking is not None:
                    interest = -given_ranking.argsort(1).gather(1, places)
                order = interest.sort(1, descending=True).indices
                count = math.ceil(KEPT_SHARE * count)
                dropped.insert(0, places.gather(1, order[:, count:]))
                places = places.gather(1, order[:, :count])
                kept = tokens[:, first:].gather(1, self.for_each_channel(order[:, :count]))
                tokens = torch.cat([tokens[:, :first], kept], 1)
            tokens = tokens + block.mlp(tokens)

        ranking = torch.cat([places, *dropped], 1)
        rows = nn.functional.pad(self.norm(tokens)[:, first:], (0, 0, 0, ranking.shape[1] - count))
        rows = torch.zeros_like(rows).scatter(1, self.for_each_channel(ranking), rows)
        features = rows.transpose(1, 2).unflatten(2, self.score_prior.shape)
        score = to_share(self.score(features) + self.score_prior)
        return score, to_share(self.size(features)), self.offset(features), ranking

    def for_each_channel(self, positions: Any) -> Any:
        return positions[..., None].expand(-1, -1, self.design.width)


def noise_inputs(design: Design, seed: int) -> tuple[Any, ...]:
    generator = torch.Generator().manual_seed(seed)
    sides = (design.search // 2, design.search)
    return tuple(torch.randn(1, 3, side, side, generator=generator) for side in sides)


def make_network(design: Design) -> Any:
    """Makes a network whose box stays nearly still. Plain random weights would shrink the box or
    move it off the frame, and an empty search window is less work to sample."""
    torch.manual_seed(0)
    network = OsTrack(design)
    randomise(network, *noise_inputs(design, seed=0))
    with torch.no_grad():
        network.score_prior -= 2
        network.score_prior[design.cells // 2, design.cells // 2] = 8
        for branch, spread in [(network.size, 0.001), (network.offset, 0.01)]:
            for values in branch[-1].parameters():
                values.mul_(spread)
        network.size[-1].bias -= math.log(design.search_factor - 1)
    return network


def export(network: Any, model: Path, dynamo: bool = False) -> None:
    with torch.no_grad():
        torch.onnx.export(
            network,
            noise_inputs(network.design, seed=0),
            str(model),
            input_names=list(INPUTS),
            output_names=[*MAPS, "ranking"],
            dynamo=dynamo,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the ONNX file to write")
    parser.add_argument("--search", type=int, choices=(256, 384), default=Design.search)
    parser.add_argument("--width", type=int, default=Design.width, help="a multiple of 64")
    parser.add_argument("--depth", type=int, default=Design.depth, help="4 or more")
    parser.add_argument("--dynamo", action="store_true", help="use PyTorch's newer exporter")
    arguments = parser.parse_args()
    design = Design(arguments.search, arguments.width, arguments.depth)
    export(make_network(design), arguments.model, arguments.dynamo)


if __name__ == "__main__":
    main()
