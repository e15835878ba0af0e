"""Scaled dot-product attention. The tool's graph passes find the attention that models spell out."""

import math
from typing import Any

from tilewright.torch._aten.build import broadcast, expand, line, require_float, reshape, step
from tilewright.torch._aten.elementwise import wide
from tilewright.torch._aten.sizes import Unsupported
from tilewright.torch._aten.table import Result, translates
from tilewright.torch._aten.values import Value


@translates("scaled_dot_product_attention")
def attention(result: Result, query: Value, key: Value, value: Value, mask: Any, *others: Any) -> Value:
    """The op itself lets the keys and values broadcast, or serve groups of heads."""
    dropout, is_causal, scale, _ = others
    if dropout > 0:
        raise Unsupported("it drops weights at random")
    require_float(query, key, value)
    keys: dict[str, Any] = {"zero_rows": "masked", "causal": bool(is_causal)}
    if isinstance(scale, int | float) and abs(scale) < 1e30:
        keys["scale"] = float(scale)
    elif scale is not None:
        query, key, value = step("mul", wide(query), scale), wide(key), wide(value)
        keys["scale"] = 1.0
    query = expand(query, broadcast(query.shape, (*result.shape[:-1], 1)))
    key, value = (reshape(one, (*[1] * (query.rank - one.rank), *one.shape)) for one in (key, value))
    biases = [] if mask is None else [mask if mask.is_float else step("where", mask, 0, -math.inf)]
    keys |= {"steps": "add(full)"} if biases else {}
    return line("attention", [query, key, value, *biases], result.shape, query.dtype, **keys)
