"""Remembers what was worked out for each kind of call, within a limit that new shapes cannot pass."""

from typing import Any

MOST_REMEMBERED_CALLS = 256


def remember(table: dict[Any, Any], key: Any, value: Any) -> None:
    if len(table) >= MOST_REMEMBERED_CALLS:
        table.clear()
    table[key] = value
