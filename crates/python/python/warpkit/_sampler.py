"""From logits to tokens, with each request's state on the device."""

import random
from collections.abc import Iterable, Mapping
from typing import Any, Generic, Literal, NamedTuple

from warpkit import _native
from warpkit._arguments import Array, as_matrix, as_rows, check_shape, integer
from warpkit._native import Call


class Verified(NamedTuple, Generic[Array]):
    """What `Sampler.verify` accepted. All are int32.

    Attributes:
        tokens: `[requests, drafts + 1]`: the accepted drafts and one token more, and then -1.
        rows: The row of logits that each came from, counted through the whole batch.
        counts: How many each request got: 0 if it is idle, and -1 if its tree is malformed or its slot is shared.
    """

    tokens: Array
    rows: Array
    counts: Array


class Sampler:
    """Slots on the device, each with one request's options, seed and position. A new slot is greedy.

    A token depends only on its row of logits and its slot: not on the batch or the card.

    Args:
        num_slots: How many requests it can hold at once.
        like: Any array of the library and the device that the logits will have.
        vocab_size: How many of a row's logits are tokens, if the model pads its rows or the slots keep histories.
        history_capacity: Gives each slot a history of up to so many distinct tokens. Penalties, `logit_bias` and
            `stop_tokens` need one. A slot whose history is full gives -1, which cannot happen at `vocab_size`.
        draw_order: "rank" draws the tokens of Rust's `Sampling::seeded`. Without a top-k it is slower.
    """

    def __init__(
        self,
        num_slots: int,
        *,
        like: Any,
        vocab_size: int | None = None,
        history_capacity: int | None = None,
        draw_order: Literal["index", "rank"] = "index",
    ) -> None:
        if draw_order not in ("rank", "index"):
            raise ValueError(f'draw_order must be "rank" or "index", not {draw_order!r}')
        self._is_by_index = draw_order == "index"
        self._library = Call("like", like).library
        self._device = self._library.device(like)
        if vocab_size is not None:
            vocab_size = integer("vocab_size", vocab_size, 1, 2**31 - 1)
        if history_capacity is not None:
            history_capacity = integer("history_capacity", history_capacity, 1)
            if vocab_size is None:
                raise ValueError("history_capacity needs a vocab_size")
        self._num_slots, self._has_history = integer("num_slots", num_slots, 1, 2**20), history_capacity is not None
        self._slots = _native.Slots(self._queue(), self._num_slots, vocab_size, history_capacity)

    def set_slot(
        self,
        slot: int,
        *,
        seed: int | None = None,
        temperature: float = 1.0,
        top_k: int = 0,
        top_p: float = 1.0,
        min_p: float = 0.0,
        repetition_penalty: float = 1.0,
        frequency_penalty: float = 0.0,
        presence_penalty: float = 0.0,
        logit_bias: Mapping[int, float] | None = None,
        stop_tokens: Iterable[int] = (),
        min_tokens: int = 0,
        prompt: Iterable[int] = (),
        output: Iterable[int] = (),
        position: int = 0,
    ) -> None:
        """Puts a new request in a slot, after the work that is already queued. This cannot be captured in a graph.

        Each default turns its step off. A temperature of 0 is greedy.

        Args:
            seed: With the position, decides each draw. By default it comes from Python's `random`.
            logit_bias: What to add to some tokens' logits. Minus infinity bans a token.
            stop_tokens: Are banned until the output has `min_tokens`. `verify` accepts nothing after one.
            prompt: The tokens that the repetition penalty counts besides the output.
            output: What a resumed request has drawn already.
            position: How many tokens a resumed request has drawn.
        """
        if not isinstance(logit_bias, Mapping | None):
            raise TypeError(f"logit_bias must be a mapping from tokens to numbers, not {type(logit_bias).__name__}")
        history = {
            "prompt": _tokens("prompt", prompt),
            "output": _tokens("output", output),
            "logit_bias": [(*_tokens("logit_bias", [token]), bias) for token, bias in (logit_bias or {}).items()],
            "stop_tokens": _tokens("stop_tokens", stop_tokens),
            "min_tokens": integer("min_tokens", min_tokens, 0),
        }
        has_penalty = (repetition_penalty, frequency_penalty, presence_penalty) != (1, 0, 0)
        if not self._has_history and (has_penalty or any(history.values())):
            raise ValueError("penalties, a bias, and stop, prompt or output tokens need a history_capacity")
        request = {
            "seed": _seed(seed),
            "is_by_index": self._is_by_index,
            "position": integer("position", position, 0),
            "temperature": temperature,
            "top_k": integer("top_k", top_k, 0),
            "top_p": top_p,
            "min_p": min_p,
            "repetition_penalty": repetition_penalty,
            "frequency_penalty": frequency_penalty,
            "presence_penalty": presence_penalty,
        }
        self._slots.set(self._queue(), self._slot("slot", slot), request | history)

    def fork_slot(self, parent: int, child: int, *, seed: int | None = None) -> None:
        """Copies one slot's options, position and history to another, which draws with a seed of its own."""
        self._slots.fork(self._queue(), self._slot("parent", parent), self._slot("child", child), _seed(seed))

    def sample(
        self, logits: Array, *, slots: Array | None = None, mask: Array | None = None, out: Array | None = None
    ) -> Array:
        """Draws an int32 token from each row of float16, bfloat16 or float32 logits, and advances the row's slot.

        A row gives -1 if it is idle, holds a NaN or has no allowed token.

        Args:
            slots: Each row's int32 slot, or -1 if the row is idle. By default row i has slot i.
            mask: For each row, `ceil(vocab_size / 32)` int32 words with a 1 for each allowed token, lowest bit first.
        """
        call = self._call(logits, slots=slots, mask=mask)
        rows, _ = as_rows("logits", logits)
        check_shape("slots", slots, rows)
        return call.run(self._slots.sample, logits, (slots, mask), call.output(out, rows, "int32"))[0]

    def verify(
        self,
        logits: Array,
        drafts: Array,
        *,
        lengths: Array | None = None,
        parents: Array | None = None,
        slots: Array | None = None,
        mask: Array | None = None,
        out: tuple[Array, Array, Array] | None = None,
    ) -> Verified[Array]:
        """One step of speculative decoding: the tokens that `sample` would draw, for as long as they are the drafts.

        Args:
            logits: `[requests, drafts + 1, vocabulary]`: for the next token, and then after each draft.
            drafts: The int32 guesses, `[requests, drafts]`, with at most 255 for a request.
            lengths: How many drafts each request has, as int32, if not all.
            parents: For a tree, the int32 place of the earlier draft that each follows, or -1 for the root.
            slots: As for `sample`, with one for each request.
            mask: As for `sample`, with words for each row of logits.
        """
        call = self._call(logits, lengths=lengths, parents=parents, slots=slots, mask=mask)
        call.check("drafts", drafts)
        requests, width = as_matrix("drafts", drafts)
        nodes = (requests, width + 1)
        check_shape("logits", logits, (*nodes, as_rows("logits", logits)[1]))
        check_shape("lengths", lengths, (requests,))
        check_shape("parents", parents, (requests, width))
        check_shape("slots", slots, (requests,))
        results = call.outputs(out, (nodes, "int32"), (nodes, "int32"), ((requests,), "int32"))
        return Verified(*call.run(self._slots.verify, logits, (slots, mask), (drafts, lengths, parents), results))

    def _queue(self) -> _native.Queue:
        return self._library.queue(self._device)

    def _slot(self, name: str, slot: int) -> int:
        return integer(name, slot, 0, self._num_slots - 1)

    def _call(self, logits: Any, **others: Any) -> Call:
        call = Call("logits", logits, **others)
        if call.library is not self._library:
            raise TypeError(f"logits must be of the same library as the sampler's `like`, not {type(logits).__name__}")
        return call


def _seed(seed: int | None) -> int:
    return random.getrandbits(64) if seed is None else integer("seed", seed, 0, 2**64 - 1)


def _tokens(name: str, tokens: Iterable[int]) -> list[int]:
    """As the library's unsigned numbers. A negative one is then outside every vocabulary, and -1 means none."""
    what = f"a token of {name}"
    return [integer(what, token, -(2**31), 2**31 - 1) % 2**32 for token in tokens]
