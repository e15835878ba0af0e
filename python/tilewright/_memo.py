"""A dictionary of what was worked out for each kind of call, which a stream of new shapes must not swell."""

from typing import Any

MOST_REMEMBERED_CALLS = 256


def remember(table: dict[Any, Any], key: Any, value: Any) -> None:
    if len(table) >= MOST_REMEMBERED_CALLS:
        table.clear()
    table[key] = value
