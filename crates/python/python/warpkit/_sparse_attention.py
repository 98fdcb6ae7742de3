"""The top-k of sparse attention."""

from warpkit import _native
from warpkit._arguments import Array, as_matrix, as_rows, check_shape, integer
from warpkit._native import Call


def topk_indices(
    input: Array,
    k: int,
    *,
    lengths: Array | None = None,
    starts: Array | None = None,
    page_table: Array | None = None,
    page_size: int | None = None,
    table_rows: Array | None = None,
    out: Array | None = None,
) -> Array:
    """The int32 positions of the `k` largest items along the last dimension, in rising order and padded with -1.

    Args:
        lengths: How many items each row uses, as int32 or int64. Each is clamped to its row.
        starts: With `lengths`, and of its type: the column where each row starts. Positions count from there.
        page_table: An int32 matrix of pages, with a row for each row of `input`. Position p then becomes
            `pages[p // page_size] * page_size + p % page_size`, or -1 if that page is negative.
        page_size: The positions in a page.
        table_rows: Which row of `page_table` each row uses, as int32, if rows share them.
    """
    call = Call("input", input, lengths=lengths, starts=starts, page_table=page_table, table_rows=table_rows)
    rows, _ = as_rows("input", input)
    k = integer("k", k, 0, 2**31)
    for name, array in (("lengths", lengths), ("starts", starts), ("table_rows", table_rows)):
        check_shape(name, array, rows)
    if starts is not None and lengths is None:
        raise ValueError("starts needs lengths")
    if page_table is not None:
        as_matrix("page_table", page_table)
        page_size = integer("page_size", page_size, 1)
    elif page_size is not None or table_rows is not None:
        raise ValueError("page_size and table_rows need a page_table")
    indices = call.output(out, (*rows, k), "int32")
    pages = (page_table, page_size or 0, table_rows)
    return call.run(_native.topk_indices, input, k, (lengths, starts), pages, indices)[0]
