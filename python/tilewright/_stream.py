"""A network that is fed in pieces along its time axis."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from tilewright import _arrays, _core
from tilewright._packed import (
    NAME,
    Block,
    PackedNetwork,
    Shape,
    Threads,
    as_result,
    dense_arrays,
    new_array,
    own_threads,
    ranks_of,
    sizes_of,
    wrong_shape,
)


class Started(NamedTuple):
    """All that follows from the first piece. Its shapes are 0 along time."""

    functions: _core.StreamFunctions
    sizes: dict[str, int]
    state: Block
    piece_shapes: list[Shape]
    output_shapes: list[Shape]


def with_extent(shape: Sequence[int], axis: int, extent: int) -> Shape:
    return *shape[:axis], extent, *shape[axis + 1 :]


class Stream:
    """Made by `Network.stream`. Joined along time, its results are those of the whole network.

    `inputs` lists what `push` takes, and `outputs` what it gives. Each has the `axis` that is time, beside
    what a network says of it. An output also has its `delay`: the most elements that are held back.
    """

    def __init__(self, packed: PackedNetwork, fixed: Sequence[Any]) -> None:
        description, facts = packed.description, packed.description["stream"]
        ports = [
            port | {"axis": axis}
            for port, axis in zip(description["inputs"], facts["input_axes"], strict=True)
        ]
        self.inputs = [one for one in ports if one["axis"] is not None]
        self.outputs = [
            port | {"axis": axis, "delay": delay}
            for port, axis, delay in zip(
                description["outputs"], facts["output_axes"], facts["delays"], strict=True
            )
        ]
        self._packed = packed
        self._time_fields: list[str] = facts["time_fields"]
        self._fixed_ports = [one for one in ports if one["axis"] is None]
        # They are read at the first push, by when the caller may have changed its own.
        self._fixed = [one.copy() for one in dense_arrays("stream", self._fixed_ports, fixed)]
        self._fixed_sizes = sizes_of(self._fixed_ports, [one.shape for one in self._fixed])
        self._started: Started | None = None
        self._workspace_bytes: dict[Threads, int] = {}
        self._length, self._has_finished = 0, False
        self._example: Any = None  # The results are arrays of its library.
        self._turn = threading.Lock()

    def push(self, *pieces: Any, threads: int = 0) -> Any:
        """Takes the next piece of each input, and gives all of each output that is now certain.

        The pieces have any one length. The first ones settle the other run-time sizes, such as the batch.
        """
        arrays = dense_arrays("push", self.inputs, pieces)
        shapes, team = [one.shape for one in arrays], own_threads(threads)
        with self._turn:
            started = self._running(shapes, team)
            first_axis = self.inputs[0]["axis"]
            length = shapes[0][first_axis] if first_axis < len(shapes[0]) else 1
            for port, given, empty in zip(self.inputs, shapes, started.piece_shapes, strict=True):
                if given != (wanted := with_extent(empty, port["axis"], length)):
                    raise wrong_shape(port, given, f"{_arrays.shape_text(wanted)} in this push")
            results = self._advance(started, length, [one.ctypes.data for one in arrays], team)
            self._length += length
            self._example = pieces[0]
            return as_result(results, self._example)

    def finish(self, *, threads: int = 0) -> Any:
        """Gives the rest of each output, and ends the stream.

        If the network cannot take the total length it raises a ValueError, and more can still be pushed.
        """
        with self._turn:
            started = self._running(None, team := own_threads(threads))
            try:
                results = self._advance(started, _core.STREAM_END, [], team)
            except _core.Refusal:
                if self._length > 0:  # The whole network can say which of its rules that length breaks.
                    self._packed.functions_at(started.sizes | dict.fromkeys(self._time_fields, self._length))
                raise
            self._has_finished = True
            return as_result(results, self._example)

    def _running(self, shapes: Sequence[Shape] | None, threads: Threads) -> Started:
        if self._has_finished:
            raise ValueError("the stream has finished")
        self._started = self._started or self._start(shapes, threads)
        return self._started

    def _start(self, shapes: Sequence[Shape] | None, threads: Threads) -> Started:
        """With no piece to go by, the run-time sizes have their typical values."""
        packed, sizes = self._packed, self._fixed_sizes
        if shapes is not None:
            ports, given = [*self._fixed_ports, *self.inputs], [*(one.shape for one in self._fixed), *shapes]
            sizes = {
                field: size
                for field, size in sizes_of(ports, given).items()
                if field not in self._time_fields
            }
        functions = _core.StreamFunctions(packed.library, NAME, packed.fields(sizes))
        if shapes is not None:
            self._check_derived_extents(sizes, shapes)
        started = Started(
            functions,
            sizes,
            Block.of(functions.state_bytes()),
            [
                with_extent(shape, port["axis"], 0)
                for port, shape in zip(self.inputs, shapes or [()] * len(self.inputs), strict=True)
            ],
            list(map(tuple, functions.output_shapes(ranks_of(self.outputs)))),
        )
        workspace = self._workspace(functions, threads)
        fixed = [one.ctypes.data for one in self._fixed]
        functions.start(started.state.address, [*fixed, packed.weights.address, workspace.address], threads)
        packed.return_workspace(workspace)
        return started

    def _check_derived_extents(self, sizes: dict[str, int], shapes: Sequence[Shape]) -> None:
        """Only the whole network knows them, so it is asked about pieces of its typical length."""
        length = self._packed.typical_sizes[self._time_fields[0]]
        whole = {port["name"]: one.shape for port, one in zip(self._fixed_ports, self._fixed, strict=True)}
        for port, shape in zip(self.inputs, shapes, strict=True):
            whole[port["name"]] = with_extent(shape, port["axis"], length)
        self._packed.check_derived_extents(
            sizes, [whole[one["name"]] for one in self._packed.description["inputs"]]
        )

    def _workspace(self, functions: _core.StreamFunctions, threads: Threads) -> Block:
        if threads not in self._workspace_bytes:
            self._workspace_bytes[threads] = functions.workspace_bytes(threads)
        return self._packed.borrow_workspace(self._workspace_bytes[threads])

    def _advance(
        self, started: Started, length: int, inputs: list[int], threads: Threads
    ) -> Sequence[_arrays.Array]:
        packed, state = self._packed, started.state.address
        lengths = started.functions.lengths(state, length, len(self.outputs))
        results, outputs = zip(
            *(
                new_array(with_extent(shape, port["axis"], count), port["dtype"])
                for port, shape, count in zip(self.outputs, started.output_shapes, lengths, strict=True)
            ),
            strict=True,
        )
        workspace = self._workspace(started.functions, threads)
        pointers = [*inputs, packed.weights.address, workspace.address, *outputs]
        started.functions.advance(state, length, pointers, len(outputs), threads)
        packed.return_workspace(workspace)
        return results
