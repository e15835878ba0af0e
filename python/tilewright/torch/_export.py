"""Makes a network file of a model, by way of PyTorch's ONNX exporter and our importer.

Each of the three stages may refuse the model, and each refusal names the modules at fault.
"""

import io
import logging
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from typing import Any, TypeVar

import torch
from onnxscript import BFLOAT16, FLOAT, FLOAT16
from onnxscript import opset18 as op
from torch import Tensor

from tilewright._core import Refusal
from tilewright.onnx.importer.files import ADVICE, network_text, safetensors_parts
from tilewright.onnx.importer.model import Model
from tilewright.onnx.importer.network import UnsupportedParts, import_network
from tilewright.onnx.importer.sizes import Symbol
from tilewright.onnx.importer.values import ModelError, Operation, ancestors
from tilewright.torch import _private
from tilewright.torch._flat import Flat

# The exporter picks a translation by its parameters' names, annotations and defaults.
Real = TypeVar("Real", FLOAT, FLOAT16, BFLOAT16)


@contextmanager
def quietly() -> Iterator[None]:
    """The exporter warns of its own insides, and prints whole graphs when it fails."""
    with ExitStack() as undo, warnings.catch_warnings(), redirect_stderr(io.StringIO()):
        warnings.simplefilter("ignore")
        undo.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.ERROR)
        yield


def path_of(node: Any) -> str:
    """From the model to the module that made a node of PyTorch's graph."""
    paths = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
    return next((path[len("model.") :] for path in reversed(paths) if path.startswith("model.")), "")


def refusal_for(flat: Flat, error: BaseException) -> Refusal:
    """The innermost frame that runs a module, or that translates a node, shows which module is at fault."""
    paths = {id(module): path for path, module in flat.model.named_modules()}
    at_fault = ""
    while True:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            node = frame.f_locals.get("node")
            at_fault = paths.get(id(frame.f_locals.get("self")), at_fault)
            at_fault = path_of(node) if isinstance(node, torch.fx.Node) else at_fault
        if error.__cause__ is None:
            break
        error = error.__cause__
    reason = str(error).strip().partition("\n")[0]
    if not isinstance(error, Refusal):
        reason = f"PyTorch cannot export it: {reason or type(error).__name__}"
    return Refusal(f"cannot freeze {flat.describe(at_fault)}: {reason}")


def batch_norm(
    input: Real,
    weight: Real | None = None,
    bias: Real | None = None,
    running_mean: Real | None = None,
    running_var: Real | None = None,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> tuple[Real, Real, Real]:
    """PyTorch 2.6 gives this ONNX operator three outputs, and onnxscript's own translation expects one."""
    ones, zeros = (
        op.Expand(op.CastLike(value, running_mean), op.Shape(running_mean)) for value in (1.0, 0.0)
    )
    scale, shift = ones if weight is None else weight, zeros if bias is None else bias
    result = op.BatchNormalization(input, scale, shift, running_mean, running_var, epsilon=eps)
    output = result[0] if isinstance(result, Sequence) else result
    return output, op.Identity(running_mean), op.Identity(running_var)


def export(flat: Flat, example: Sequence[Tensor], axes: Sequence[Sequence[int]]) -> Any:
    """Gives PyTorch's `ONNXProgram`. The `axes` are left to run time, unless the model fixes them."""
    shapes = (tuple(dict.fromkeys(some, torch.export.Dim.AUTO) for some in axes),) if any(axes) else None
    try:
        with quietly():
            traced = torch.export.export(flat, tuple(example), dynamic_shapes=shapes, strict=False)
            table = {_private.inference_batch_norm: batch_norm}
            program = torch.onnx.export(
                traced, (), dynamo=True, optimize=True, verbose=False, custom_translation_table=table
            )
    except Exception as error:
        raise refusal_for(flat, error) from error

    signature = program.exported_program.graph_signature
    if written := [name.removeprefix("model.") for name in signature.buffers_to_mutate.values()]:
        modules = dict.fromkeys(flat.describe(name.rpartition(".")[0]) for name in written)
        raise Refusal(
            f"cannot freeze {', '.join(modules)}: a call changes {', '.join(written)}, "
            "and a network keeps no state"
        )
    return program


def input_shapes(program: Any) -> list[Any]:
    """An extent that is left to run time is a `torch.SymInt`."""
    traced = program.exported_program
    nodes = {node.name: node for node in traced.graph.find_nodes(op="placeholder")}
    return [nodes[name].meta["val"].shape for name in traced.graph_signature.user_inputs]


def open_axes(program: Any) -> list[list[int]]:
    """An extent that the model has fixed may still be a `torch.SymInt`, which then prints as a number."""
    shapes = input_shapes(program)
    return [[axis for axis, size in enumerate(shape) if not str(size).isdigit()] for shape in shapes]


def size_conditions(program: Any) -> str | None:
    """The model's code may branch on a size, and the graph holds only the example's branch."""
    sizes = [size for shape in input_shapes(program) for size in shape]
    return _private.size_conditions(sizes) if any(open_axes(program)) else None


def label_nodes(flat: Flat, program: Any, graph: Any) -> dict[str, str]:
    """Names each ONNX node for its module, and gives the module's path for each tensor."""
    sources = {node.name: path_of(node) for node in program.exported_program.graph.nodes}
    paths: dict[str, str] = {}
    for node in graph.node:
        # The note is PyTorch's node in print: `%name : ...`. A node that the optimiser made may have none.
        notes = {entry.key: entry.value for entry in node.metadata_props}
        source = notes.get("pkg.torch.onnx.fx_node", "").partition(" ")[0].removeprefix("%")
        path = sources.get(source, sources.get(node.output[0], ""))
        node.name = f"{flat.describe(path)} at {node.output[0]}"
        paths.update(dict.fromkeys(node.output, path))
    return paths


def network_files(flat: Flat, program: Any, example: Sequence[Tensor]) -> tuple[str, bytes]:
    """The text and the weights. Tensors are named for their modules, so the tool's messages name those."""
    proto = program.model_proto
    paths = label_nodes(flat, program, proto.graph)
    try:
        network = import_network(Model(proto), {})
        for value in ancestors(value for _, value in network.outputs):
            if isinstance(value, Operation) and paths.get(value.name):
                value.name = f"{paths[value.name]}/{value.name}"
        for value, name, tensor in zip(network.inputs, flat.arguments.names, example, strict=True):
            value.name = name
            pairs = zip(value.shape, tensor.shape, strict=True)
            network.typical.update({size: extent for size, extent in pairs if isinstance(size, Symbol)})
        text, weights = network_text(network)
    except UnsupportedParts as error:
        raise Refusal(f"cannot freeze {'; '.join(error.reasons)}") from None
    except ModelError as error:
        reason = str(error).replace(ADVICE, "leave fewer axes to run time")
        raise Refusal(f"cannot freeze {flat.describe('')}: {reason}") from None
    return text, b"".join(safetensors_parts(weights))
