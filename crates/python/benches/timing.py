"""How the benchmarks time a call on a card, and print their tables."""

import itertools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

CALLS_IN_A_GRAPH, REPLAYS, HOST_CALLS = 5, 9, 200


def device_microseconds(call: Callable[[], Any]) -> float:
    """From replays of a CUDA graph, which leave out the host. The input stays in L2 if it fits."""
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS_IN_A_GRAPH):
            call()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(REPLAYS + 1)]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    milliseconds = statistics.median(start.elapsed_time(end) for start, end in itertools.pairwise(events))
    return milliseconds * 1e3 / CALLS_IN_A_GRAPH


def host_microseconds(call: Callable[[], Any]) -> float:
    """The time to queue a call. Its input should be so small that the card keeps up."""
    times = []
    for _ in range(REPLAYS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(HOST_CALLS):
            call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6 / HOST_CALLS


def print_header(peer: str) -> None:
    print(f"On {torch.cuda.get_device_name()}, with PyTorch {torch.__version__}.\n")
    print(f"| Call | Input | {peer}, µs | warpkit, µs | Speed |\n|---|---|--:|--:|--:|")


def print_row(label: str, x: torch.Tensor, theirs: Callable[[], Any], ours: Callable[[], Any]) -> None:
    """Times both calls on the device."""
    peer, own = device_microseconds(theirs), device_microseconds(ours)
    print(
        f"| {label} | {x.shape[0]} x {x.shape[1]} {x.dtype} | {peer:.1f} | {own:.1f} | {peer / own:.2f} |", flush=True
    )
