"""Bad arguments raise TypeError or ValueError, and the message names the cause."""

import numpy as np
import pytest

import warpkit as wk
from checks import assert_same
from device_arrays import ApiArray, ImmutableArray


def zeros(shape, dtype="float32"):
    return ApiArray.of(np.zeros(shape, dtype))


def ints(shape):
    return zeros(shape, "int32")


def changed(array, **attributes):
    vars(array).update(attributes)
    return array


def read_only(array):
    array.twin.flags.writeable = False
    return array


def sampler(like, **options):
    return wk.Sampler(2, like=like, **options)


def with_history(like):
    return sampler(like, vocab_size=4, history_capacity=2)


# Each takes a float32 array of the shape (2, 4).
TYPE_ERRORS = {
    "input must be an array of .* not list": lambda x: wk.sort([1, 2]),
    "input must be of the same library .* not ndarray": lambda x: wk.searchsorted(x[0], np.zeros(2, "float32")),
    "indices must be of the same library .* not NoneType": lambda x: wk.gather_rows(x, None),
    "no kernels for the type complex64": lambda x: wk.sum(x, dtype=np.dtype("complex64")),
    "input has a type that warpkit has no kernels for": lambda x: wk.argmax(zeros(2, "complex64")),
    "input must be float32 or .* not bool": lambda x: wk.argsort(zeros(2, "bool")),
    "input must be float32 or bfloat16 or float16, not float64": lambda x: wk.softmax(zeros(2, "float64"), 0),
    "input must be float32, not int32": lambda x: wk.searchsorted(x[0], ints(2)),
    "cannot turn int8 into int64": lambda x: wk.sum(zeros(2, "int8")),
    "cannot turn bool into bool": lambda x: wk.sum(zeros(2, "bool"), dtype=bool),
    "cannot turn float32 into float16": lambda x: wk.softmax(x, 0, np.float16),
    "k must be an integer, not float": lambda x: wk.topk(x, 1.0),
    "dim must be an integer, not NoneType": lambda x: wk.cumsum(x, None),
    "out must be a tuple of 2 arrays": lambda x: wk.sort(x, out=x),
    "out must be int64, not int32": lambda x: wk.argmax(x, 0, out=ints(4)),
    "lengths must be int32 or int64, not float32": lambda x: wk.topk_indices(x, 1, lengths=zeros(2)),
    "starts must be int32, not int64": lambda x: wk.topk_indices(x, 1, lengths=ints(2), starts=zeros(2, "int64")),
    "page_size must be an integer": lambda x: wk.topk_indices(x, 1, page_table=ints((2, 1))),
    "bias must be float32, not float16": lambda x: wk.moe_route(x, 1, bias=zeros(4, "float16")),
    "slots must be int32, not int64": lambda x: sampler(x).sample(x, slots=zeros(2, "int64")),
    "same library as the sampler's": lambda x: sampler(x).sample(np.zeros(4, "float32")),
    "temperature": lambda x: sampler(x).set_slot(0, temperature="hot"),
    "logit_bias must be a mapping": lambda x: with_history(x).set_slot(0, logit_bias=[1]),
}

VALUE_ERRORS = {
    "k must be from 0 to 4, not 5": lambda x: wk.topk(x, 5),
    "k must be from 1 to 4, not 0": lambda x: wk.kthvalue(x, 0),
    "dim must be from -2 to 1, not 2": lambda x: wk.sort(x, 2),
    "dim must name neighbouring dimensions": lambda x: wk.sum(zeros((2, 2, 2)), (0, 2)),
    "each once": lambda x: wk.sum(x, (1, -1)),
    "at least one item to choose from": lambda x: wk.argmax(zeros((2, 0)), 1),
    "sorted_sequence must have one dimension": lambda x: wk.searchsorted(x, x),
    "side must be": lambda x: wk.searchsorted(x[0], x, side="left", right=True),
    r"input must be contiguous, .* strides \[4, 2\]": lambda x: wk.topk(x[:, ::2], 1),
    r"input must be contiguous, .* strides \[-4, 1\]": lambda x: wk.topk(x[::-1], 1),
    r"input must be contiguous, .* strides \[4, 1\]": lambda x: wk.sort(x[:, :3]),
    r"input must be contiguous, .* strides \[0, 1\]": lambda x: wk.sum(
        ApiArray(x.address, x.whole, np.broadcast_to(x.whole[0], (3, 4))), -1
    ),
    r"input must be contiguous, .* strides \[12, 4, 1\]": lambda x: wk.sum(zeros((2, 3, 4))[:, :2], -1),
    "contiguous, unless dim is its last": lambda x: wk.sum(x[:, :3], 0),
    "out must be contiguous": lambda x: wk.cumsum(zeros((2, 3)), 0, out=x[:, :3]),
    r"out must have the shape \(4,\), not \(2,\)": lambda x: wk.sum(x, 0, out=zeros(2)),
    "out must not overlap input": lambda x: wk.cumsum(x[0, :3], 0, out=x[0, 1:]),
    "out must not overlap out": lambda x: wk.sort(zeros(2, "int64"), out=(zeros(2, "int64"),) * 2),
    "out must be writable": lambda x: wk.sum(x, 0, out=read_only(zeros(4))),
    "must be writable": lambda x: wk.sum(x, 0, out=ImmutableArray.of(np.zeros(4, "float32"))),
    "input must be on cuda:0, not on cuda:1": lambda x: wk.searchsorted(x[0], changed(x, dlpack_device=(2, 1))),
    "not on a device of DLPack's type 10": lambda x: wk.sum(changed(x, dlpack_device=(10, 0))),
    "multiple of its items' size": lambda x: wk.sum(changed(x, address=x.address + 1)),
    "input must have memory": lambda x: wk.sum(changed(x, address=0)),
    "starts needs lengths": lambda x: wk.topk_indices(x, 1, starts=ints(2)),
    r"lengths must have the shape \(2,\)": lambda x: wk.topk_indices(x, 1, lengths=ints(3)),
    "need a page_table": lambda x: wk.topk_indices(x, 1, page_size=4),
    "a page table has 3 items, but needs 2": lambda x: wk.topk_indices(x, 1, page_table=ints((3, 1)), page_size=4),
    "scoring must be": lambda x: wk.moe_route(x, 1, scoring="relu"),
    "a multiple of the groups": lambda x: wk.moe_route(x, 1, groups=3),
    "block_size must be from 1": lambda x: wk.moe_align(ints(2), 2, 0),
    "input must have two dimensions": lambda x: wk.gather_rows(x[0], ints(2)),
    r"weights must have the shape \(2, 2\)": lambda x: wk.combine_rows(x, ints((2, 2)), zeros(4)),
    "num_slots must be from 1": lambda x: wk.Sampler(2**60, like=x),
    "history_capacity needs a vocab_size": lambda x: sampler(x, history_capacity=4),
    "slot must be from 0 to 1, not 2": lambda x: sampler(x).set_slot(2),
    "seed must be from 0": lambda x: sampler(x).set_slot(0, seed=-1),
    "top_p must be from 0 to 1": lambda x: sampler(x).set_slot(0, top_p=1.5),
    "need a history_capacity": lambda x: sampler(x).set_slot(0, repetition_penalty=1.1),
    "a stop token must be in the vocabulary": lambda x: with_history(x).set_slot(0, stop_tokens=[-1]),
    "distinct tokens in a history is 3": lambda x: with_history(x).set_slot(0, prompt=[0, 1, 2]),
    "another than its parent": lambda x: sampler(x).fork_slot(1, 1),
    "each with its own slot, is 3": lambda x: sampler(x).sample(zeros((3, 4))),
    "logits must have a last dimension": lambda x: sampler(x).sample(zeros((2, 0))),
    "the vocabulary is 5, but can be at most 4": lambda x: sampler(x, vocab_size=5).sample(x),
    "the mask has 1 items, but needs 2": lambda x: sampler(x).sample(x, mask=ints(1)),
    r"logits must have the shape \(1, 2, 4\)": lambda x: sampler(x).verify(x, ints((1, 1))),
}


@pytest.mark.parametrize("message", TYPE_ERRORS)
def test_type_errors(message):
    with pytest.raises(TypeError, match=message):
        TYPE_ERRORS[message](zeros((2, 4)))


@pytest.mark.parametrize("message", VALUE_ERRORS)
def test_value_errors(message):
    with pytest.raises(ValueError, match=message):
        VALUE_ERRORS[message](zeros((2, 4)))


def test_a_refused_call_writes_nothing(put):
    out = put(np.full(2, 7))
    with pytest.raises(TypeError):
        wk.sum(put(np.ones((2, 3), np.int8)), 1, out=out)
    assert_same(out, np.full(2, 7))


def test_a_result_that_is_too_large_is_a_memory_error():
    with pytest.raises(MemoryError):
        wk.topk_indices(zeros((1000, 1)), 2**31)
