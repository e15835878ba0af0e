"""Opens a model's file, and reads its tensors."""

import io
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from .values import MOST_FOLDED_ELEMENTS, Constant, ModelError, Unsupported

LONGEST_FILE = 2**31 - 1  # This is a limit of protocol buffers.
PIECE_BYTES = 2**20


def contents_of(path: Path) -> bytes:
    """A pipe or a device states no size, and may never end, so we also count what we read."""
    if path.stat().st_size <= LONGEST_FILE:
        with path.open("rb") as file, io.BytesIO() as contents:
            while piece := file.read(min(PIECE_BYTES, LONGEST_FILE + 1 - contents.tell())):
                contents.write(piece)
            if contents.tell() <= LONGEST_FILE:
                return contents.getvalue()
    raise ModelError("an ONNX file holds less than 2 GiB, apart from its external data")


def tensors_in(owner: Any) -> Iterator[Any]:
    """Yields the tensors of a graph or a function, and of the graphs inside it."""
    yield from getattr(owner, "initializer", ())
    for sparse in getattr(owner, "sparse_initializer", ()):
        yield from (sparse.values, sparse.indices)
    attributes = [attribute for node in owner.node for attribute in node.attribute]
    for attribute in (*attributes, *getattr(owner, "attribute_proto", ())):
        if attribute.HasField("t"):
            yield attribute.t
        if attribute.HasField("sparse_tensor"):
            yield from (attribute.sparse_tensor.values, attribute.sparse_tensor.indices)
        if attribute.HasField("g"):
            yield from tensors_in(attribute.g)


def external_entries(tensor: Any) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


class Model:
    def __init__(self, given: Any) -> None:
        """Takes a `ModelProto` or a path."""
        self.proto = given
        self.path: Path | None = None
        if not isinstance(given, onnx.ModelProto):
            self.path = Path(os.fspath(given)).absolute()
            try:
                self.proto = onnx.load_model_from_string(contents_of(self.path))
            except DecodeError:
                raise ModelError("it is not an ONNX model") from None
        if not self.proto.HasField("graph"):
            raise ModelError("it is not an ONNX model")

    def constant(self, tensor: Any) -> Constant:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        return Constant(tensor.dims, dtype, lambda: self._read(tensor))

    def sparse_constant(self, sparse: Any) -> Constant:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(sparse.values.data_type)
        return Constant(sparse.dims, dtype, lambda: self._read_sparse(sparse))

    def _read_sparse(self, sparse: Any) -> Any:
        """Reads a sparse tensor, whose indices are either flat or have a column for each axis."""
        values, shape = self._read(sparse.values), tuple(sparse.dims)
        if min(shape, default=0) < 0 or math.prod(shape) > MOST_FOLDED_ELEMENTS:
            raise Unsupported("a sparse constant is too large")
        dense = np.zeros(shape, values.dtype)
        try:
            if values.size > 0:
                indices = self._read(sparse.indices)
                dense[np.unravel_index(indices, shape) if indices.ndim == 1 else tuple(indices.T)] = values
        except (IndexError, TypeError, ValueError) as error:
            raise Unsupported(f"a sparse constant cannot be read: {error}") from None
        return dense

    def _read(self, tensor: Any) -> Any:
        try:
            if tensor.data_location == tensor.EXTERNAL:
                tensor = onnx.TensorProto(
                    dims=tensor.dims, data_type=tensor.data_type, raw_data=self._external_bytes(tensor)
                )
            return onnx.numpy_helper.to_array(tensor)
        except (OSError, ValueError) as error:
            raise Unsupported(f"a constant cannot be read: {error}") from None

    def external_files(self) -> list[Path]:
        """Lists the files that hold the model's data. Raises a ValueError if one of them may not be read."""
        owners = self.proto.graph, *self.proto.functions
        tensors = (one for owner in owners for one in tensors_in(owner) if one.data_location == one.EXTERNAL)
        locations = {external_entries(one).get("location", "") for one in tensors}
        return [self._external_file(location) for location in sorted(locations)]

    def _external_file(self, location: str) -> Path:
        """A model may come from anyone, so it may not name a file outside its folder, even by a link.

        Where the model is itself a link, as in Hugging Face's cache, its data may lie beside its real file.
        """
        if self.path is None:
            raise ValueError(f"it lies in {location}, so give the model by its path")
        folder = self.path.parent.resolve()
        path = (folder / location).resolve()
        is_named_within = Path(os.path.normpath(folder / location)).is_relative_to(folder)
        if not path.is_relative_to(folder) and not (
            is_named_within and path.is_relative_to(self.path.resolve().parent)
        ):
            raise ValueError(f"{location} is not in the model's folder")
        if not path.is_file():
            raise ValueError(f"{location} is missing from the model's folder")
        return path

    def _external_bytes(self, tensor: Any) -> bytes:
        entries = external_entries(tensor)
        location = entries.get("location", "")
        path = self._external_file(location)
        offset, size = int(entries.get("offset", 0)), path.stat().st_size
        # Without a length, it is as long as its shape says. Some types have several elements in a byte.
        whole_bytes = math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        length = int(entries.get("length", 0)) or min(whole_bytes, size - offset)
        if not 0 <= offset <= offset + length <= size:
            raise ValueError(f"{location} is cut short")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)
