"""The top-k of sparse attention against NumPy."""

import numpy as np
import pytest

import warpkit
from checks import assert_same, int32, with_ties


def reference(rows, k):
    best = [np.sort(np.argsort(-row, kind="stable")[:k]) for row in rows]
    return int32([np.pad(each, (0, k - len(each)), constant_values=-1) for each in best])


@pytest.mark.parametrize("k", [5, 50])
def test_whole_rows(put, rng, k):
    x = with_ties(rng, (3, 40))
    assert_same(warpkit.topk_indices(put(x), k), reference(x, k))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_ragged_rows(put, rng, dtype):
    x, starts, lengths = with_ties(rng, (3, 40)), np.array([0, 7, 30], dtype), np.array([3, 20, 99], dtype)
    expected = reference([row[:length] for row, length in zip(x, lengths, strict=True)], 5)
    assert_same(warpkit.topk_indices(put(x), 5, lengths=put(lengths)), expected)
    expected = reference([row[start:][:length] for row, start, length in zip(x, starts, lengths, strict=True)], 5)
    assert_same(warpkit.topk_indices(put(x), 5, lengths=put(lengths), starts=put(starts)), expected)


def test_page_tables(put, rng):
    x, table, rows = with_ties(rng, (3, 40)), int32(rng.permutation(15).reshape(3, 5)), int32([2, 2, 0])
    positions = reference(x, 6)

    def slots(pages):
        return np.take_along_axis(pages, positions // 8, 1) * 8 + positions % 8

    assert_same(warpkit.topk_indices(put(x), 6, page_table=put(table), page_size=8), slots(table))
    shared = warpkit.topk_indices(put(x), 6, page_table=put(table), page_size=8, table_rows=put(rows))
    assert_same(shared, slots(table[rows]))
