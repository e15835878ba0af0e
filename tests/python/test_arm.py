"""The code for aarch64: what its loops are made of, and that Halide's rewriting of shuffles spares ours."""

import importlib

import pytest

from systems import ARM_GCC, QEMU, ROOT, check, needs, tool

FOR_ARM = ["--target=aarch64", "--cores=1"]


@pytest.fixture
def loops_for(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "scripts")

    def loops(problem, *flags):
        tool("build", problem, *FOR_ARM, *flags, "--name=k", "--emit=asm", folder=tmp_path)
        return importlib.import_module("arm_model").loops_of((tmp_path / "k.s").read_text())

    return loops


@needs(ARM_GCC)
@pytest.mark.parametrize(
    ("problem", "products"),
    [
        ("conv input=1x32x10x10 weight=32x32x3x3 padding=1 layout=channels_last math=strict", 1),
        ("conv input=1x37x40 weight=16x37x1 layout=channels_last", 1),
        ("conv input=1x?32x40 weight=16x?x1 layout=channels_last", 1),
        ("conv_grad_weight input=1x32x?200 weight=32x32x1 layout=channels_last", 1),
        ("attention input=32x32 key=40x32 value=40x23", 2),
    ],
)
def test_product_loops_load_the_source_by_the_vector(problem, products, loops_for):
    loops = [loop for loop in loops_for(problem) if loop.is_product()]
    assert len(loops) == products
    for loop in loops:
        assert loop.multiplies() >= 56
        assert loop.count(r"fmla.*\.s\[3\]") > 0
        assert loop.count(r"ld1r|dup|ld\w+\s+s\d|.*Spill") == 0


@needs(ARM_GCC)
def test_winograd_keeps_its_vectors_in_registers(loops_for):
    problem = "conv input=1x64x28x28 weight=64x64x3x3 padding=1 layout=channels_last"
    loops = loops_for(problem, "--schedule=winograd")
    assert any(loop.count("sqneg") for loop in loops)
    assert sum(loop.vector_spills() for loop in loops) == 0


@needs(ARM_GCC, "qemu-aarch64")
def test_clamped_strides_and_remainders_are_right(tmp_path):
    (tmp_path / "list.txt").write_text("""
        past_the_vector: max_pool input=1x1x27 kernel=3 padding=1 ceil_mode=true dtype=u8
        within_the_vector: max_pool input=1x2x6x36 kernel=3 padding=1 dtype=bf16
        three_left: conv input=1x39x11 weight=16x39x1 layout=channels_last
        any_left: conv input=1x?13x11 weight=16x?x1 layout=channels_last
    """)
    check("--list=list.txt", *FOR_ARM, "--emulator", QEMU, folder=tmp_path)
