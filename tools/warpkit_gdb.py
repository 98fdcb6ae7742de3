"""Shows warpkit::Array as its items, in GDB and cuda-gdb: `source tools/warpkit_gdb.py`."""

from collections.abc import Iterator

import gdb
import gdb.printing


class ArrayPrinter:
    def __init__(self, value: gdb.Value) -> None:
        self._items = value["items"]

    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        first, last = self._items.type.strip_typedefs().range()
        return ((f"[{i}]", self._items[i]) for i in range(first, last + 1))

    def display_hint(self) -> str:
        return "array"


printers = gdb.printing.RegexpCollectionPrettyPrinter("warpkit")
printers.add_printer("Array", r"^warpkit::Array<.*>$", ArrayPrinter)
gdb.printing.register_pretty_printer(gdb.current_objfile(), printers, replace=True)
