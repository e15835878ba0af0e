"""Network files whose indices and sizes come from their data."""

import numpy as np
import pytest

import tilewright
from onnx_models import normal
from tilewright.onnx.importer.files import safetensors_parts, write_both

HEAD = "tilewright network 2\n"


def network_of(text, folder, **weights):
    stored = {name: ("f32", one.shape, one.ravel().view(np.uint8)) for name, one in weights.items()}
    write_both(folder / "model.network", HEAD + text, safetensors_parts(stored))
    return tilewright.load(folder / "model.network")


def test_an_index_counts_from_either_end_and_is_refused_beyond_them(tmp_path):
    table = normal(1, 5, 3)
    text = """n = size typical=4
        i = input shape=1x{n}x1x1 dtype=i64
        table = weight shape=1x5x3
        y = take(table, i)
        output y"""
    network = network_of(text, tmp_path, table=table)
    indices = np.array([4, -5, 0, -1])
    np.testing.assert_array_equal(network(indices.reshape(1, -1, 1, 1)), table[:, indices])
    for outside in (5, -6, 2**32, -(2**63)):
        with pytest.raises(ValueError, match="index"):
            network(np.array([0, outside]).reshape(1, -1, 1, 1))


def test_what_is_found_can_be_any_number_of_elements_or_none(tmp_path):
    text = """n = size typical=40
        x = input shape={n} dtype=f32
        mask = gt(x, 0)
        places, count = nonzero(mask)
        kept = find(count) typical=20 most={n}
        first = slice(places) axis=0 start=0 count={kept} step=1
        indices = reshape(first) shape=1x{kept}x1x1
        row = reshape(x) shape=1x{n}x1
        picked = take(row, indices)
        roots = sqrt(picked)
        total = reduce(roots) axes=1 kind=sum
        framed = pad(roots) padding=1,0 value=7
        output roots
        output total
        output framed"""
    network = network_of(text, tmp_path)
    for x in (normal(100), -np.ones(9, np.float32), np.ones(33, np.float32), normal(1)):
        roots, total, framed = network(x)
        expected = np.sqrt(x[x > 0]).reshape(1, -1, 1)
        np.testing.assert_array_equal(roots, expected)
        np.testing.assert_allclose(total, expected.sum(1, keepdims=True), rtol=1e-6)
        np.testing.assert_array_equal(framed, np.pad(expected, [(0, 0), (1, 1), (0, 0)], constant_values=7))


def test_a_size_with_no_bound_gets_the_room_that_it_needs(tmp_path):
    text = """durations = input shape=3 dtype=i64
        frames = reduce(durations) axes=0 kind=sum
        length = find(frames) typical=10
        ends = weight shape=2
        w = weight shape=2x1x3
        time = range(ends) count={length}
        signal = reshape(time) shape=1x1x{length}
        y = conv(signal, w) padding=1
        output y"""
    w = normal(2, 1, 3)
    network = network_of(text, tmp_path, ends=np.array([1, 0.5], np.float32), w=w)
    for durations in ([1, 2, 3], [900, 50, 7], [0, 0, 1]):
        time = 1 + 0.5 * np.arange(sum(durations))
        expected = [np.correlate(np.pad(time, 1), taps) for taps in w[:, 0]]
        np.testing.assert_allclose(network(np.array(durations))[0], expected, rtol=1e-5, atol=1e-4)
    with pytest.raises(ValueError, match="size"):
        network(np.array([1, -5, 1]))


def test_integers_beyond_the_digits_of_f32_stay_exact(tmp_path):
    text = """a = input shape=3 dtype=i64
        b = mul(a, 3)
        c = add(b, a)
        d = mod(c, 1000003)
        same = eq(a, 16777217)
        output d
        output same"""
    a = np.array([2**24, 2**24 + 1, -(2**55) - 1])
    remainders, same = network_of(text, tmp_path)(a)
    np.testing.assert_array_equal(remainders, 4 * a % 1000003)
    np.testing.assert_array_equal(same, [False, True, False])


def test_random_numbers_follow_the_seed_and_not_the_threads(tmp_path):
    text = """x = input shape=20000 dtype=f32
        s = seed
        a = random(s) count=20000 stream=0
        b = random(s) count=20000 stream=1
        y = add(a, x)
        output y
        output b"""
    network, x = network_of(text, tmp_path), np.zeros(20000, np.float32)
    a, b = network(x, seed=5, threads=1)
    np.testing.assert_array_equal(network(x, seed=5, threads=2), (a, b))
    for other in (b, network(x, seed=6)[0], network(x)[0], np.roll(a, 1)):
        assert abs(np.corrcoef(a, other)[0, 1]) < 0.04
    assert 0 <= a.min() < a.max() < 1
    assert abs(np.histogram(a, 10, (0, 1))[0] - 2000).max() < 200


def test_lines_that_differ_only_in_a_long_formula_are_not_merged(tmp_path):
    long = "+".join(f"min(n,{bound}99)/{bound}99" for bound in range(1, 40))
    text = f"""n = size typical=200
        x = input shape={{n}} dtype=f32
        a = slice(x) axis=0 start={{{long}}} count=2 step=1
        b = slice(x) axis=0 start={{{long}+1}} count=2 step=1
        y = sub(b, a)
        output y"""
    np.testing.assert_array_equal(network_of(text, tmp_path)(np.arange(305, dtype=np.float32)), [1, 1])
