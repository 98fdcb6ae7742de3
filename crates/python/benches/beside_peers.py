"""Times warpkit on a card beside a peer that only Python can reach: quack-kernels 0.6.5 or vllm 0.35.0."""

import argparse
from functools import partial

import torch

import warpkit
from timing import print_header, print_row


def beside_quack() -> None:
    """QuACK's top-k is not exact: it drops the keys' low bits. It takes powers of two, and rows of up to 4,096."""
    from quack.softmax import softmax
    from quack.topk import topk

    print_header("QuACK")
    for rows, columns, k in ((16_384, 256, 8), (65_536, 512, 8), (4096, 4096, 32)):
        x = torch.randn(rows, columns, device="cuda")
        print_row(f"topk k={k}", x, partial(topk, x, k), partial(warpkit.topk, x, k))
        print_row("softmax", x, partial(softmax, x), partial(warpkit.softmax, x, -1))


def beside_vllm() -> None:
    """A draw with a temperature alone."""
    from vllm.v1.worker.gpu.sample.gumbel import gumbel_sample

    print_header("vLLM's Gumbel draw")
    for rows in (1, 8, 64, 256):
        logits = torch.randn(rows, 151_936, device="cuda")
        sampler = warpkit.Sampler(rows, like=logits)
        for slot in range(rows):
            sampler.set_slot(slot, seed=slot, temperature=0.8)
        seeds, temperatures = torch.arange(rows, device="cuda"), torch.full((rows,), 0.8, device="cuda")
        arguments = (logits, seeds.int(), temperatures, seeds, torch.zeros_like(seeds))
        theirs = partial(gumbel_sample, *arguments, apply_temperature=True, is_drafting=False)
        print_row("sample", logits, theirs, partial(sampler.sample, logits))


if __name__ == "__main__":
    peers = {"quack": beside_quack, "vllm": beside_vllm}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    peers[parser.parse_args().peer]()
