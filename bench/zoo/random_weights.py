"""Random weights under which every layer of a network shows in its outputs.

A library's own initialisation is made for training: it zeroes heads, layer scales and the last
norm of each block, so that a wrong layer would go unseen.
"""

import re
from typing import Any

import torch
from torch import nn

# The standard deviation of some layers' outputs in DETR decoders; all other layers have 1. Trained
# decoders refine boxes by small amounts. With large updates, rounding one box changes the features
# that the next layer samples, so errors grow until no two engines agree.
SPREADS = {
    r"(bbox_embed\.\d+|bbox_head)\.layers\.2$": 0.03,
    r"decoder\.layers\.\d+\.self_attn\.o_proj$": 0.05,
    r"decoder\.layers\.\d+\.(encoder_attn\.output_proj|mlp\.fc2)$": 0.3,
}


def has_statistics(layer: Any) -> bool:
    """Whether the layer is a batch norm, including detectors' own frozen batch norm classes."""
    return getattr(layer, "running_var", None) is not None


def draw(layer: Any) -> None:
    is_norm = has_statistics(layer) or "Norm" in type(layer).__name__
    if is_norm and getattr(layer, "weight", None) is not None:
        layer.weight.uniform_(0.5, 1)
        # With a bias near 0, each batch norm and ReLU would multiply any error by 1.2.
        layer.bias.normal_(0.7 if has_statistics(layer) else 0, 0.2)
        return
    for name, values in layer.named_parameters(recurse=False):
        if not values.requires_grad:  # A fixed constant of the architecture.
            continue
        if "weight" in name and values.dim() > 1 and not isinstance(layer, nn.Embedding):
            values.normal_(0, values[0].numel() ** -0.5)
        elif name.startswith("bias") or name.endswith("_bias"):
            values.normal_(0, 0.1)
        else:  # Layer scales, tokens, positions and tables.
            values.normal_(0, 0.5)


def take_statistics(layer: Any, inputs: tuple[Any, ...]) -> None:
    channels = inputs[0].transpose(0, 1).flatten(1)
    layer.running_mean.copy_(channels.mean(1))
    # On a few pictures some channels are nearly constant, and normalising would amplify rounding.
    layer.running_var.copy_(channels.var(1) + 0.15 * channels.square().mean())


def rescaling_to(spread: float) -> Any:
    def rescale(layer: Any, _: Any, output: Any) -> Any:
        if isinstance(layer, nn.Linear) and layer.bias is not None:
            # The mean that all pictures and tokens share would grow until it hid their differences.
            shared = 0.5 * output.flatten(0, -2).mean(0)
            layer.bias.sub_(shared)
            output = output - shared
        factor = spread / output.square().mean().sqrt()
        for values in layer.parameters(recurse=False):
            values.mul_(factor)
        return output * factor

    return rescale


def randomise(network: Any, *pictures: Any) -> None:
    """Draws all weights, then rescales each layer by its activations on `pictures`, in one pass."""
    hooks = []
    with torch.no_grad():
        for name, layer in network.eval().named_modules():
            draw(layer)
            if has_statistics(layer):
                hooks.append(layer.register_forward_pre_hook(take_statistics))
            elif isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
                spread = next((s for names, s in SPREADS.items() if re.search(names, name)), 1)
                hooks.append(layer.register_forward_hook(rescaling_to(spread)))
        network(*pictures)
    for hook in hooks:
        hook.remove()
