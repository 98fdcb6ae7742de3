"""Shows warpkit::Array as its items, in LLDB: `command script import tools/warpkit_lldb.py`."""

import lldb


class ArrayChildren:
    def __init__(self, value: lldb.SBValue, _session: dict[str, object]) -> None:
        self._value = value

    def _items(self) -> lldb.SBValue:
        return self._value.GetChildMemberWithName("items")

    def num_children(self) -> int:
        return self._items().GetNumChildren()

    def get_child_at_index(self, index: int) -> lldb.SBValue:
        return self._items().GetChildAtIndex(index)

    def get_child_index(self, name: str) -> int:
        digits = name.strip("[]")
        return int(digits) if digits.isdigit() else -1


def __lldb_init_module(debugger: lldb.SBDebugger, _session: dict[str, object]) -> None:
    provider = f"{__name__}.ArrayChildren"
    debugger.HandleCommand(
        f'type synthetic add -x "^warpkit::Array<.+>$" -l {provider}'
    )
