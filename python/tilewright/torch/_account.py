"""What an accelerated module keeps beside its own attributes.

Nothing here refers to a module. So a copy of a module uses its own weights and attributes, and a model that
is dropped is freed at once.
"""

import itertools
import weakref
from typing import Any

import torch

from tilewright.torch._model import Model
from tilewright.torch._site import Site

# A `forward` that makes more calls than this, as a loop does, runs all the later ones at one site.
MOST_SITES = 32

# A compiled graph holds no Python object, so it finds a module's sites by the number in the module's
# `handle`.
sites_by_number: dict[int, list[Site]] = {}
_numbers = itertools.count()


class Account:
    """Pickled models name this class, and hold its constructor's argument. Kernels are not copied."""

    def __init__(self, model: Model) -> None:
        self.model = model
        # The first serves a stock module's own layer. Functional calls take the others, in their order.
        self.sites = [Site(model)]

        number = next(_numbers)
        with torch.inference_mode(False):
            self.handle = torch.tensor(number, device="cpu")
        sites_by_number[number] = self.sites
        # The sites last as long as the handle's memory, which a pending backward pass keeps too.
        weakref.finalize(self.handle.untyped_storage(), sites_by_number.pop, number)

    def __reduce__(self) -> tuple[Any, ...]:
        return Account, (self.model,)


def site_at(sites: list[Site], index: int) -> Site:
    index = min(index, MOST_SITES)
    while len(sites) <= index:
        sites.append(Site(sites[0].model))
    return sites[index]
