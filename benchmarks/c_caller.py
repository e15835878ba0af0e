"""Runs a built network from a C program that knows only its header, as one that ships it would."""

import subprocess
from collections.abc import Sequence
from typing import Any

import numpy as np

from contestants import Built
from tilewright._arrays import STORED_TYPES

PROGRAM = """
#include <stdio.h>
#include <stdlib.h>

#include "network.h"

static size_t bytes;

static void *content(const char *path) {{
    FILE *file = fopen(path, "rb");
    fseek(file, 0, SEEK_END);
    bytes = ftell(file);
    rewind(file);
    void *all = malloc(bytes + 1);
    return fread(all, 1, bytes, file) == bytes ? all : NULL;
}}

static size_t elements(const int64_t *extents, int rank) {{
    return rank == 0 ? 1 : extents[0] * elements(extents + 1, rank - 1);
}}

int main(void) {{
    const int ranks[] = {{{ranks}}}, widths[] = {{{widths}}}, count = sizeof ranks / sizeof *ranks;
    int64_t most[][8] = {{{extents}}};
    const int64_t *exact[] = {{{exact}}};
    void *outputs[64];
    void *weights = content("network.safetensors");
    void *packed = aligned_alloc(TW_PACKED_ALIGNMENT, network_packed_size({shape_alone}));
    tw_status status = network_pack({shape}weights, bytes, packed, NULL);
    for (int needs_call = status == TW_OK; needs_call; needs_call = status == TW_NEEDS_MORE) {{
        {measure}
        for (int i = 0; i < count; ++i) outputs[i] = malloc(elements(most[i], ranks[i]) * widths[i] + 1);
        void *workspace = aligned_alloc(TW_PACKED_ALIGNMENT, network_workspace_size({shape}NULL));
        status = network({shape}{inputs}, packed, workspace, {outputs}, {found}NULL);
        {grow}
    }}
    if (status != TW_OK) return fprintf(stderr, "%s\\n", network_status_text(status));
    for (int i = 0; i < count; ++i) {{
        fwrite(exact[i], sizeof(int64_t), ranks[i], stdout);
        fwrite(outputs[i], widths[i], elements(exact[i], ranks[i]), stdout);
    }}
}}
"""


def listed(values: Any) -> str:
    return ", ".join(map(str, values))


def program_for(description: dict[str, Any], inputs: Sequence[Any]) -> str:
    outputs = description["outputs"]
    each = range(len(outputs))
    is_open, finds = bool(description["shape_fields"]), description["finds_sizes"]
    sizes = {
        f".{field} = {extent}"
        for wanted, given in zip(description["inputs"], inputs, strict=True)
        for field, extent in zip(wanted["shape"], given.shape, strict=True)
        if isinstance(field, str)
    }
    names = ["output"] if len(outputs) == 1 else [f"output_{i + 1}" for i in each]
    bounds = (output.get("most", output["shape"]) for output in outputs)
    fixed = ([one if isinstance(one, int) else 0 for one in shape] or [1] for shape in bounds)
    text = PROGRAM.format(
        ranks=listed(len(one["shape"]) for one in outputs),
        widths=listed(np.dtype(STORED_TYPES[one["dtype"]]).itemsize for one in outputs),
        extents=listed(f"{{{listed(shape)}}}" for shape in fixed),
        exact=listed(f"found.{names[i]}" if finds else f"most[{i}]" for i in each),
        shape_alone="&shape" * is_open,
        shape="&shape, " * is_open,
        measure=f"network_output_shape(&shape, {listed(f'most[{i}]' for i in each)});" * is_open,
        inputs=listed(f'content("input_{i}")' for i in range(len(inputs))),
        outputs=listed(f"outputs[{i}]" for i in each),
        found="&found, " * finds,
        grow="shape = found.shape;" * (finds and is_open),
    )
    state = f"network_shape shape = {{{listed(sizes) or 0}}};\n" * is_open + "network_found found;\n" * finds
    return text.replace("int main", f"{state}int main")


def run_from_c(built: Built, inputs: Sequence[Any]) -> list[Any]:
    for i, given in enumerate(inputs):
        given.tofile(built.folder / f"input_{i}")
    (built.folder / "main.c").write_text(program_for(built.description, inputs))
    link = [built.library, f"-Wl,-rpath,{built.folder}"]
    subprocess.run(["cc", "main.c", *map(str, link), "-o", "main"], cwd=built.folder, check=True)
    written = subprocess.check_output(built.folder / "main", cwd=built.folder)
    results, at = [], 0
    for output in built.description["outputs"]:
        shape = np.frombuffer(written, np.int64, len(output["shape"]), at)
        values = np.frombuffer(written, STORED_TYPES[output["dtype"]], shape.prod(), at + shape.nbytes)
        results.append(values.reshape(shape))
        at += shape.nbytes + values.nbytes
    return results
