"""Turns a model's file into a `Network`, by way of the tool or of the cache."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tilewright import _cache, _core
from tilewright._network import Network
from tilewright._packed import NAME, OWN_THREADS, Threads
from tilewright._tool import Options, library_folder, run_tool


def weights_path(network: Path) -> Path:
    return network.with_suffix(".weights.safetensors")


def is_onnx(model: Path) -> bool:
    """Tells an ONNX file as the tool does: by its extension, or by the tag of its version at the start."""
    with model.open("rb") as file:
        return model.suffix.lower() == ".onnx" or file.read(1) == b"\x08"


def files_of(model: Path) -> list[Path]:
    if not is_onnx(model):
        return [model, weights_path(model)]
    from tilewright.onnx.importer.model import Model

    return [model, *Model(model).external_files()]


def key_of(model: Path, flags: Sequence[str], options: Options) -> str | None:
    """Returns a cache key that depends on the files' contents, and not on their names or times.

    If they cannot be read it returns None, and leaves the tool to say what is wrong.
    """
    with suppress(ImportError, OSError, ValueError):
        if model.is_file() and (is_onnx(model) or model.stat().st_size <= _core.LONGEST_NETWORK_FILE):
            return _cache.key_of((list(map(_cache.file_digest, files_of(model))), list(flags)), options)
    return None


def choice_flags(dtype: str | None, math: str | None, memory: int | str | None) -> list[str]:
    choices = {"dtype": dtype, "math": math, "memory": memory}
    return [f"--{flag}={value}" for flag, value in choices.items() if value is not None]


def open_network(
    model: Path, flags: Sequence[str], options: Options, shows_progress: bool, threads: Threads = OWN_THREADS
) -> Network:
    """Loads a network from the cache, or else generates it.

    Even with every kernel in its cache, the tool takes seconds to plan and link, so we keep its output.
    """
    cache, key, path = _core.users_cache(), key_of(model, flags, options), model.absolute()

    def with_streams() -> Network:
        if key_of(path, flags, options) == key:
            network = open_network(path, [*flags, "--stream"], options, shows_progress, threads)
            if key_of(path, flags, options) == key:
                return network
        raise RuntimeError(f"{model} has changed since it was loaded; load it with stream=True")

    opened = partial(Network, threads=threads, shows_progress=shows_progress, with_streams=with_streams)
    if (
        key is not None
        and (code := cache.find(f"{key}-library"))
        and (description := cache.find(f"{key}-description"))
        and (kept := cache.for_weights().find(f"{key}-weights"))
    ):
        with suppress(RuntimeError):  # The library may just have been evicted, or lie where no code may run.
            return opened(code.file, json.loads(description.content.tobytes()), kept.content)

    with library_folder() as folder:
        build = ["build", f"--model={model}", f"--name={NAME}", "--shared", "--emit=json", "--quiet"]
        run_tool([*build, f"--output={folder}", *flags, *options.flags()], folder, shows_progress)
        library, text = folder / f"lib{NAME}.so", (folder / f"{NAME}.json").read_bytes()
        weights = np.fromfile(folder / f"{NAME}.safetensors", np.uint8)
        # The model may have been written again while the tool ran.
        if key is not None and key == key_of(model, flags, options):
            cache.keep(f"{key}-library", library.read_bytes())
            cache.keep(f"{key}-description", text)
            cache.for_weights().keep(f"{key}-weights", weights)
            cache.trim()  # The tool does this only when it generates a kernel, and new weights need none.
        return opened(library, json.loads(text), weights)


def load(
    model: str | os.PathLike[str],
    *,
    inputs: Mapping[str, str | Sequence[int | None]] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    starts: Sequence[str] = (),
    ends: Sequence[str] = (),
    dtype: str | None = None,
    math: str | None = None,
    memory: int | str | None = None,
    stream: bool = False,
    schedule: str | None = None,
    tuning: str | os.PathLike[str] | None = None,
    target: str | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> Network:
    """Generates the library of an ONNX file or a network file, or finds it in the cache.

    `inputs`, `constants`, `starts` and `ends` are the tool's `--input`, `--constant`, `--from` and `--to`. In
    a shape, None stands for `?`. With `progress`, a terminal shows how far the tool has come, and later each
    long call. The rest are the tool's flags of the same names.
    """
    flags = choice_flags(dtype, math, memory) + (["--stream"] if stream else [])
    for name, shape in (inputs or {}).items():
        extents = (
            shape if isinstance(shape, str) else "x".join("?" if one is None else str(one) for one in shape)
        )
        flags.append(f"--input={name}={extents or 'scalar'}")
    for name, value in (constants or {}).items():
        flags.append(f"--constant={name}={','.join(map(str, np.ravel(value).tolist()))}")
    for flag, values in (("from", starts), ("to", ends)):
        flags += [f"--{flag}={value}" for value in ([values] if isinstance(values, str) else values)]
    options = Options.of(schedule, tuning, target, cores)
    return open_network(Path(model), flags, options, progress)
