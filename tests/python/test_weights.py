"""However a weight is written, the next call uses it."""

import ctypes
import threading

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

from support import assert_same, layer, network, passes, ran_on_ours  # noqa: E402
from tilewright import _core  # noqa: E402
from tilewright.torch import _weights, accelerate, report  # noqa: E402


def through(alias):
    return lambda: alias.__setitem__((0, 0, 0, 0), 5)


def through_a_saved_address(module):
    last = ctypes.c_float.from_address(module.weight.data_ptr() + module.weight.nbytes - 4)
    return lambda: setattr(last, "value", 5)


def through_a_resized_storage(module):
    def refill():
        storage = module.weight.untyped_storage()
        size = storage.nbytes()
        storage.resize_(0)
        storage.resize_(size)
        module.weight.data.normal_()

    return refill


def assign(module, data):
    return lambda: setattr(module.weight, "data", data(module.weight.data))


CHANGES = {
    "in place": lambda module: lambda: module.weight.mul_(2),
    "one element of data": lambda module: lambda: module.weight.data.view(-1)[17].add_(1),
    "new data": lambda module: assign(module, lambda old: old * 2),
    "the same bytes, transposed": lambda module: assign(module, lambda old: old.transpose(2, 3)),
    "the same bytes, negated": lambda module: assign(module, torch._neg_view),
    "data with gaps": lambda module: assign(module, lambda old: torch.randn(8, 3, 3, 6)[..., ::2]),
    "new parameter": lambda module: lambda: setattr(module, "weight", nn.Parameter(module.weight.flip(0))),
    "bias": lambda module: module.bias.data.neg_,
    "state": lambda module: lambda: module.load_state_dict(nn.Conv2d(3, 8, 3).state_dict()),
    "numpy": lambda module: through(module.weight.detach().numpy()),
    "dlpack": lambda module: through(torch.from_dlpack(module.weight.detach())),
    "saved address": through_a_saved_address,
    "resized storage": through_a_resized_storage,
    "shared memory": lambda module: module.share_memory().weight.data.neg_,
}


@pytest.mark.parametrize("change", CHANGES)
@torch.no_grad()
def test_weights_are_packed_when_and_only_when_they_change(x, change):
    module = accelerate(layer())
    apply = CHANGES[change](module)
    module(x)
    module.weight.add_(0)
    module(x)
    assert report(module).layers[""].packings == 1
    apply()
    expected = layer()._conv_forward(x, module.weight, module.bias)
    assert_same([module(x), module(x)], [expected] * 2)
    assert report(module).layers[""].packings == 2


def test_a_fingerprint_sees_every_chunk_on_any_number_of_threads():
    data = np.random.default_rng(0).integers(0, 256, 1_000_003, np.uint8)

    def fingerprints():
        return {_core.fingerprint(data.ctypes.data, data.nbytes, (count, True)) for count in (1, 2, 3)}

    seen = fingerprints()
    places = [*range(0, data.size, 50_000), data.size - 1]
    for place in places:
        data[place] ^= 1
        seen |= fingerprints()
    assert len(seen) == 1 + len(places)


@pytest.mark.parametrize("step", ["fingerprint", "snapshot"])
@pytest.mark.parametrize("restores", [False, True])
@torch.no_grad()
def test_a_write_in_the_middle_of_a_call_is_not_lost(x, monkeypatch, step, restores):
    """Another thread loads other weights just after a step, and may later load the first ones again."""
    module = accelerate(layer())
    module(x)
    first = module.weight.mul_(2).clone()
    real = getattr(_weights, step)

    def interrupted(*arguments):
        result = real(*arguments)
        module.weight.copy_(-first)
        return result

    with monkeypatch.context() as patch:
        patch.setattr(_weights, step, interrupted)
        module(x)
    if restores:
        module.weight.copy_(first)
    assert_same([module(x)], [layer()._conv_forward(x, module.weight, module.bias)])


@torch.no_grad()
def test_loading_weights_while_serving():
    module, x = accelerate(nn.Conv2d(512, 512, 1, bias=False)), torch.randn(1, 512, 2, 2)
    versions = torch.randn(2, 512, 512, 1, 1)

    @torch.no_grad()
    def serve(done):
        while not done.is_set():
            module(x)

    module(x)
    for swap in range(40):
        done = threading.Event()
        server = threading.Thread(target=serve, args=(done,))
        server.start()
        for step in range(3):
            module.load_state_dict({"weight": versions[(swap + step) % 2]})
        done.set()
        server.join()
        assert_same([module(x)], [nn.functional.conv2d(x, module.weight)])


def test_tied_and_computed_weights_stay_fresh(x):
    first, second = accelerate(layer()), accelerate(layer())
    second.weight = first.weight
    normed = accelerate(nn.utils.parametrizations.weight_norm(layer()))
    with torch.inference_mode():
        first(x), second(x), normed(x), normed(x)
    assert report(normed).layers[""].packings == 1
    first.weight.data.mul_(3)
    assert torch.equal(first(x), second(x))
    assert_same(passes(normed, x), passes(nn.utils.parametrizations.weight_norm(layer()), x))


def test_a_freed_storage_is_an_error_and_no_crash(x):
    module = accelerate(layer())
    output = module(x.requires_grad_())
    module.weight.untyped_storage().resize_(0)
    for use in (lambda: module(x), output.sum().backward):
        with pytest.raises(RuntimeError, match="no memory"):
            use()


@pytest.mark.skipif(torch.__version__ < "2.7", reason="its FSDP does not run on a CPU")
@pytest.mark.parametrize("shards_first", [False, True])
def test_a_sharded_model_trains_as_a_plain_one(x, monkeypatch, shards_first):
    from torch.distributed.fsdp import fully_shard

    def sharded(model):
        for part in (model[0], model[3], model):
            fully_shard(part, mesh=mesh)
        return model

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        mesh = torch.distributed.init_device_mesh("cpu", (1,))
        ours = accelerate(sharded(network())) if shards_first else sharded(accelerate(network()))
        theirs = network()
        for model in (ours, theirs):
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            for _ in range(3):
                optimizer.zero_grad()
                model(x).square().mean().backward()
                optimizer.step()
        assert_same([ours(x)], [theirs(x)])
        assert ran_on_ours(ours)
    finally:
        torch.distributed.destroy_process_group()
