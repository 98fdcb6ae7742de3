"""Records what Hugging Face transformers' logits processors make of the demo's logits.

tests/algorithms/sampling/transformers.rs holds the sampler to the result. No model and no GPU is needed.

    pip install numpy torch transformers
    python tests/data/record_transformers.py > tests/data/transformers.txt
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers as hf

LOGITS = Path(__file__).parents[2] / "crates/cli/data/logits.npy"
REPORTED = 20


@dataclass
class Case:
    row: int
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    # Whether there is a bias and a mask.
    constrained: bool = False


CASES = [
    Case(0, temperature=3.0, top_k=64),
    Case(1, top_k=40),
    Case(2, temperature=1.4, top_k=100),
    Case(3, temperature=0.8, top_k=50, top_p=0.9),
    Case(3, temperature=0.7, top_p=0.9),
    Case(1, top_p=0.7),
    Case(2, temperature=0.9, top_p=0.8),
    Case(3, min_p=0.02),
    Case(2, temperature=1.2, top_p=0.9, min_p=0.05, repetition_penalty=1.02),
    Case(1, 0.8, 50, 0.95, 0.001, repetition_penalty=1.1, constrained=True),
    Case(2, 0.7, 0, 0.8, 0.0, repetition_penalty=0.98, constrained=True),
    Case(3, 1.3, 64, 1.0, 0.0, repetition_penalty=1.01, constrained=True),
]


def record(case: Case, logits: torch.Tensor) -> dict[str, list[float]]:
    # The prompt and the bias fall on likely tokens, where they matter.
    best = logits[0].argsort(descending=True, stable=True).tolist()
    prompt = best[0:30:3]
    bias = (
        {best[0]: -1.5, best[1]: -torch.inf, best[200]: 6.0} if case.constrained else {}
    )
    mask_word = 0x7BDE_F7BD if case.constrained else -1
    allowed = [token for token in sorted(best) if mask_word >> token % 32 & 1]

    # These are in the order that `generate` gives them.
    processors = hf.LogitsProcessorList()
    if bias:
        processors.append(
            hf.SequenceBiasLogitsProcessor(
                {(token,): add for token, add in bias.items()}
            )
        )
    processors.append(hf.RepetitionPenaltyLogitsProcessor(case.repetition_penalty))
    processors.append(
        hf.PrefixConstrainedLogitsProcessor(lambda _row, _tokens: allowed, 1)
    )
    processors.append(hf.TemperatureLogitsWarper(case.temperature))
    if case.top_k:
        processors.append(hf.TopKLogitsWarper(case.top_k))
    filters = hf.LogitsProcessorList()
    if case.top_p < 1:
        filters.append(hf.TopPLogitsWarper(case.top_p))
    if case.min_p > 0:
        filters.append(hf.MinPLogitsWarper(case.min_p))

    history = torch.tensor([prompt])
    after_top_k = processors(history, logits.clone())
    scores = filters(history, after_top_k.clone())[0]
    kept = scores.argsort(descending=True, stable=True)[: int(scores.isfinite().sum())]
    return {
        **{
            name: [value] for name, value in vars(case).items() if name != "constrained"
        },
        "prompt": prompt,
        "biased": list(bias),
        "bias": list(bias.values()),
        "mask_word": [mask_word],
        "kept_by_top_k": [int(after_top_k.isfinite().sum())],
        "tokens": kept.tolist(),
        "probabilities": scores.softmax(0)[kept].tolist(),
        "top_tokens": best[:REPORTED],
        "top_log_probs": logits[0].log_softmax(0)[best[:REPORTED]].tolist(),
    }


def main() -> None:
    logits = torch.from_numpy(np.load(LOGITS)).float()
    print(
        f"# From record_transformers.py, with transformers {hf.__version__} and torch {torch.__version__}."
    )
    for case in CASES:
        print()
        for name, values in record(case, logits[case.row][None]).items():
            print(
                name,
                *(
                    value if isinstance(value, int) else f"{value:.6g}"
                    for value in values
                ),
            )


if __name__ == "__main__":
    main()
