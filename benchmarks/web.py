"""Times networks in Chromium beside our own native AVX2, and prints JSON lines as main.cpp does."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from browser import Page, chromium, served
from command import parser_for, report
from contestants import Built, onnx_runtime, run_tool
from turns import TURN_SECONDS, alternate, turn

MOST_ERROR = 1e-3
ENOUGH_SECONDS = 4
# An engine first compiles a function quickly and badly, and replaces that code once it has seen it run.
WARMING_SECONDS = 1

LOAD = """
    const floats = async (file) => new Float32Array(await (await fetch(file)).arrayBuffer());
    const [data, expected] = [await floats("input"), await floats("expected")];
    await globalThis.net?.release();
    globalThis.net = await (await import(`${location}net.mjs`)).load({ threads: THREADS });
    globalThis.call = () => net.run({ [net.inputNames[0]]: { data, dims: net.inputs[0].dims } });
    const result = (await call())[net.outputNames[0]].data;
    const norm = (values) => Math.sqrt(values.reduce((sum, one) => sum + one * one, 0));
    return [norm(expected.map((one, i) => one - result[i])) / norm(expected), net.threads];"""

TURN = """
    let fastest = Infinity;
    const end = performance.now() + MILLISECONDS;
    for (let start; (start = performance.now()) < end; ) {
        await call();
        fastest = Math.min(fastest, performance.now() - start);
    }
    return fastest / 1000;"""


def turn_in(page: Page, seconds: float) -> float:
    """The page reads the clock itself, so the time is what its own script would wait."""
    return page.evaluate(TURN.replace("MILLISECONDS", str(1000 * seconds)))


def measure(path: Path, page: Page, arguments: argparse.Namespace) -> None:
    site = path.with_suffix(".web")
    native = Built(site / "native", f"--model={path}", "--target=x86-64-avx2")
    run_tool(
        "build",
        f"--model={path}",
        "--name=net",
        "--system=web",
        f"--cache={native.cache}",
        f"--output={site}",
    )
    (source,) = native.description["inputs"]
    x = np.random.default_rng(0).standard_normal(source["shape"], np.float32)
    x.tofile(site / "input")
    onnx_runtime(path, 0)(x)[0].tofile(site / "expected")

    with served(site, is_isolated=True) as url:
        page.open(url)
        for threads in arguments.threads:
            error, started = page.evaluate(LOAD.replace("THREADS", str(threads)))
            if error is None or error > MOST_ERROR or started != threads:
                raise SystemExit(f"{path.stem}: on {started} threads, it is off by {error} of its norm")
            turn_in(page, WARMING_SECONDS)
            turns = [
                partial(turn_in, page, TURN_SECONDS),
                partial(turn, partial(native.runner(threads), x), 1),
            ]
            seconds, peer_seconds = alternate(turns, arguments.rounds, ENOUGH_SECONDS)
            figures = {"seconds": seconds, "error": error}
            report(path.stem, threads, peer_seconds, {"cpu": figures}, peer="AVX2", chromium=page.version)


def main() -> None:
    arguments = parser_for(__doc__).parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile, chromium(Path(profile)) as page:
        for name in arguments.names:
            measure(arguments.models / f"{name}.onnx", page, arguments)


if __name__ == "__main__":
    main()
