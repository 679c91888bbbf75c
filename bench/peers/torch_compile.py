"""The GPU peers: a network under torch.compile, and TensorRT where it is installed."""

import copy
import re
import statistics
import time
from pathlib import Path
from typing import Any

import torch

from harness import output_of
from zoo.trained import Array


class CompiledPeer:
    """torch.compile in FP16 and channels last, replayed as a CUDA graph.

    One CUDA graph captures the whole network. If the network synchronises with the host
    (`waits_for_gpu`), torch.compile cuts it into several graphs instead.
    """

    def __init__(self, network: Any, images: Any, autotune: bool, waits_for_gpu: bool) -> None:
        started = time.perf_counter()
        torch.backends.cudnn.benchmark = True
        torch.compiler.reset()
        halved = copy.deepcopy(network).cuda().half().to(memory_format=torch.channels_last)
        options = {
            "max_autotune": autotune,
            "coordinate_descent_tuning": autotune,
            "triton.cudagraphs": waits_for_gpu,
        }
        self._network = torch.compile(halved, dynamic=False, options=options)
        self._input = images.cuda().half().to(memory_format=torch.channels_last)
        for _ in range(3):
            self._call()
        self._replay = self._call
        if not waits_for_gpu:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                self._call()
            self._replay = graph.replay
        self.build_seconds = time.perf_counter() - started

    def _call(self) -> None:
        with torch.no_grad():
            torch.compiler.cudagraph_mark_step_begin()
            self._outputs = self._network(self._input)

    def outputs(self) -> list[Array]:
        self._replay()
        return [output.float().cpu().numpy() for output in self._outputs]

    def median_ms(self, replays: int = 400) -> float:
        """Timed as `framejet bench` times: events between replays that are queued back to back."""
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(replays)]
        for mark in marks:
            self._replay()
            mark.record()
        torch.cuda.synchronize()
        warm = range(replays // 4, replays)
        return float(statistics.median(marks[i - 1].elapsed_time(marks[i]) for i in warm))


def trtexec_ms(model: Path) -> float:
    options = ["--fp16", "--useCudaGraph", "--noDataTransfers"]
    log = output_of("trtexec", f"--onnx={model}", *options)
    median = re.search(r"GPU Compute Time:.*median = ([\d.]+) ms", log)
    if median is None:
        raise RuntimeError("trtexec printed no median of its GPU compute time")
    return float(median[1])
