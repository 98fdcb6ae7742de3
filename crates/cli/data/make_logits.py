"""Makes the demo's data: distilgpt2's logits for the token after each line of prompts.txt, and each token's text.

distilgpt2 is by Hugging Face, under the Apache License 2.0: https://huggingface.co/distilbert/distilgpt2. Its
vocabulary is that of OpenAI's GPT-2, under the MIT licence.

    pip install numpy safetensors "tokenizers>=1" huggingface_hub
    python make_logits.py
"""

import json
from pathlib import Path
from typing import TypeAlias

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

MODEL = "distilbert/distilgpt2"
LAYERS = 6
HEADS = 12

Array: TypeAlias = NDArray[np.float32]


class Model:
    def __init__(self, path: str) -> None:
        self.weights: dict[str, Array] = {
            name.removeprefix("transformer."): tensor
            for name, tensor in load_file(path).items()
        }

    def linear(self, name: str, x: Array) -> Array:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def norm(self, name: str, x: Array) -> Array:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def attention(self, name: str, x: Array) -> Array:
        count = len(x)
        packed = self.linear(f"{name}.c_attn", x).reshape(count, 3, HEADS, -1)
        queries, keys, values = packed.transpose(1, 2, 0, 3)
        scores = queries @ keys.swapaxes(1, 2) / keys.shape[-1] ** 0.5
        scores = np.where(np.tri(count, dtype=bool), scores, -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = shares / shares.sum(-1, keepdims=True) @ values
        return self.linear(f"{name}.c_proj", mixed.swapaxes(0, 1).reshape(count, -1))

    def feed_forward(self, name: str, x: Array) -> Array:
        x = self.linear(f"{name}.c_fc", x)
        gelu = 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))
        return self.linear(f"{name}.c_proj", gelu)

    def next_logits(self, tokens: list[int]) -> Array:
        embeddings = self.weights["wte.weight"]
        x = embeddings[tokens] + self.weights["wpe.weight"][: len(tokens)]
        for layer in range(LAYERS):
            x = x + self.attention(f"h.{layer}.attn", self.norm(f"h.{layer}.ln_1", x))
            x = x + self.feed_forward(f"h.{layer}.mlp", self.norm(f"h.{layer}.ln_2", x))
        return embeddings @ self.norm("ln_f", x)[-1]


def main() -> None:
    folder = Path(__file__).parent
    model = Model(hf_hub_download(MODEL, "model.safetensors"))
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    prompts = (folder / "prompts.txt").read_text().splitlines()
    logits = [model.next_logits(tokenizer.encode(prompt).ids) for prompt in prompts]
    np.save(folder / "logits.npy", np.array(logits, dtype="<f2"))

    texts = [
        tokenizer.decode([token], skip_special_tokens=False)
        for token in range(len(logits[0]))
    ]
    (folder / "tokens.json").write_text(json.dumps(texts, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
