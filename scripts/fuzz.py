"""Runs libFuzzer on each of our readers, starting from the tests' own files."""

from concurrent.futures import ThreadPoolExecutor

from environment import BUILD, ROOT, build, core_count, install_programs, run

CLANG = "clang-16"


def seeds() -> dict[str, list[bytes]]:
    lists = [path.read_bytes() for path in sorted((ROOT / "tests" / "kernels").glob("*.txt"))]
    stored = ROOT / "tests" / "data" / "stored"
    header = b"{'descr': '<f4', 'fortran_order': True, 'shape': (2, 3), }\n"
    tensors = b'{"w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}'
    return {
        "problem": [line.partition(b": ")[2] for text in lists for line in text.splitlines()],
        "list": [text[:400] for text in lists],
        "plan": [(stored / "plans-1.json").read_bytes()],
        "tuning": [(stored / "tuning-1.jsonl").read_bytes()],
        "network": [(ROOT / "tests" / "data" / "every_op.network").read_bytes()],
        "safetensors": [len(tensors).to_bytes(8, "little") + tensors + bytes(24)],
        "npy": [b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + bytes(24)],
    }


def run_all(seconds: int) -> None:
    install_programs({CLANG: [CLANG, "libclang-rt-16-dev"]})
    compilers = (f"-DCMAKE_C_COMPILER={CLANG}", f"-DCMAKE_CXX_COMPILER={CLANG.replace('clang', 'clang++')}")
    build("fuzzers", *compilers, preset="fuzz")

    def fuzz(reader: str, starts: list[bytes]) -> None:
        corpus = BUILD / "fuzz" / "corpus" / reader
        corpus.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(starts):
            (corpus / f"seed{number}").write_bytes(seed)
        options = (f"-max_total_time={seconds}", "-timeout=10", "-verbosity=0", "-print_final_stats=1")
        run(
            BUILD / "fuzz" / "tests" / "fuzz" / f"fuzz_{reader}",
            corpus,
            f"-artifact_prefix={corpus}-",
            *options,
        )

    with ThreadPoolExecutor(core_count()) as pool:
        list(pool.map(lambda item: fuzz(*item), seeds().items()))
