"""Generates text with a Hugging Face model through warpkit's sampler, beside transformers' own sampling.

It fails unless the greedy tokens are those of `model.generate`. It needs PyTorch and transformers.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

import warpkit

TEMPERATURE, TOP_K, TOP_P = 0.8, 50, 0.95

# From the tokens so far and the next one's logits, to that token.
Step = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def warpkit_step(like: torch.Tensor, **options: Any) -> Step:
    sampler = warpkit.Sampler(1, like=like)
    sampler.set_slot(0, seed=0, **options)
    return lambda _, logits: sampler.sample(logits)


def transformers_step() -> Step:
    """What `generate` does at each step with `do_sample=True`."""
    processors = transformers.LogitsProcessorList(
        [
            transformers.TemperatureLogitsWarper(TEMPERATURE),
            transformers.TopKLogitsWarper(TOP_K),
            transformers.TopPLogitsWarper(TOP_P),
        ]
    )
    return lambda tokens, logits: torch.multinomial(processors(tokens, logits).softmax(-1), 1)


def generate(model: Any, tokens: torch.Tensor, count: int, step: Step) -> tuple[torch.Tensor, float]:
    """All the tokens, and a step's median time from finished logits to a token on the host, in microseconds."""
    times = []
    for _ in range(count):
        logits = model(tokens, use_cache=False).logits[:, -1]
        if logits.is_cuda:
            torch.cuda.synchronize()
        start = time.perf_counter()
        token = step(tokens, logits).item()
        times.append(time.perf_counter() - start)
        tokens = torch.cat([tokens, tokens.new_tensor([[token]])], dim=1)
    return tokens, statistics.median(times) * 1e6


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="EleutherAI/pythia-14m", help="a name on the hub, or a folder")
    parser.add_argument("prompt", nargs="?", default="Once upon a time")
    parser.add_argument("--tokens", type=int, default=64, help="how many to generate")
    parser.add_argument("--simulator", action="store_true", help="run on the CPU, and print no times")
    options = parser.parse_args()
    if options.tokens < 1:
        parser.error("--tokens must be at least 1")
    if options.simulator:
        warpkit.use_simulator()
    device = "cpu" if options.simulator else "cuda"

    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32).to(device)
    prompt = tokenizer(options.prompt, return_tensors="pt").input_ids.to(device)

    expected = model.generate(
        prompt, attention_mask=torch.ones_like(prompt), do_sample=False, use_cache=False, max_new_tokens=options.tokens
    )
    # `generate` ends early at the end of the text.
    greedy, _ = generate(model, prompt, expected.shape[1] - prompt.shape[1], warpkit_step(prompt, temperature=0))
    print(f"Greedy: {tokenizer.decode(greedy[0])!r}")
    if not torch.equal(greedy, expected):
        sys.exit(f"transformers generated {tokenizer.decode(expected[0])!r}")
    print("Those are the tokens of transformers' generate.")

    ours = warpkit_step(prompt, temperature=TEMPERATURE, top_k=TOP_K, top_p=TOP_P)
    for name, step in (("warpkit", ours), ("transformers", transformers_step())):
        tokens, microseconds = generate(model, prompt, options.tokens, step)
        timing = "" if options.simulator else f", {microseconds:.1f} µs a step"
        print(f"Sampled by {name}{timing}: {tokenizer.decode(tokens[0])!r}")


if __name__ == "__main__":
    main()
