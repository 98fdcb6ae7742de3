"""Times each call beside PyTorch's on a card, and prints a Markdown table."""

import argparse
import itertools
from collections.abc import Iterator
from functools import partial

import torch

import warpkit
from timing import host_microseconds, print_header, print_row

SHAPES = [(1, 151_936), (64, 151_936), (256, 32_000), (4096, 4096), (65_536, 256), (1, 1 << 24)]
DTYPES = [torch.float32, torch.bfloat16]
CALLS: list[tuple[str, dict[str, int]]] = [
    ("topk", {"k": 8}),
    ("topk", {"k": 50}),
    ("kthvalue", {"k": 100}),
    ("sort", {}),
    ("argsort", {}),
    ("argmax", {"dim": -1}),
    *((name, {"dim": dim}) for name in ("sum", "cumsum", "softmax", "log_softmax", "logsumexp") for dim in (-1, 0)),
]


def cases() -> Iterator[tuple[str, tuple[torch.Tensor, ...], dict[str, int]]]:
    """A function's name and its arguments. The last tensor is the input."""
    for shape, dtype in itertools.product(SHAPES, DTYPES):
        x = torch.randn(shape, dtype=dtype, device="cuda")
        for name, keywords in CALLS:
            if keywords.get("dim") != 0 or shape[0] > 1:
                yield name, (x,), keywords
        yield "searchsorted", (x[0].sort().values, x), {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the functions to time; by default, all")
    names = parser.parse_args().names

    print_header("PyTorch")
    for name, tensors, keywords in cases():
        if name in names or not names:
            label = " ".join([name, *(f"{key}={value}" for key, value in keywords.items())])
            calls = (partial(getattr(module, name), *tensors, **keywords) for module in (torch, warpkit))
            print_row(label, tensors[-1], *calls)

    x = torch.randn(1, 256, device="cuda")
    out = tuple(torch.topk(x, 8))
    theirs, ours = (host_microseconds(partial(module.topk, x, 8, out=out)) for module in (torch, warpkit))
    print(f"\nThe host's time for topk with out=: PyTorch {theirs:.1f} µs, warpkit {ours:.1f} µs.")


if __name__ == "__main__":
    main()
