"""Quantising an ONNX graph with ONNX Runtime's tool, after two rewrites that make it faster."""

import copy
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
from onnxruntime import quantization

from lipdata.arrays import Floats, Pixels

Feed = dict[str, Pixels | Floats]

_RUNTIME_DOMAIN = "com.microsoft"
_COMPUTING = ["Conv", "MatMul", "Add", "Relu", "MaxPool"]
_MOVING = ["Concat", "Split", "Slice", "Pad", "Reshape", "Transpose"]
"""The operators that work on 8-bit numbers. Smooth activations and linear layers are faster, or
no slower, in floating point."""
_PICTURE_WEIGHT_RANK = 4


class _Feeds(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def float_parts(model: onnx.ModelProto) -> list[list[str]]:
    """Sets of nodes to leave in floating point, from the fastest choice to the most exact.

    The first is what normalises the pixels. The second adds the back end, which follows the last 2D
    convolution. The third adds the stem, which is everything before the second convolution.
    """
    ranks = {weight.name: len(weight.dims) for weight in model.graph.initializer}
    nodes, names = model.graph.node, [node.name for node in model.graph.node]
    spatial = [
        place
        for place, node in enumerate(nodes)
        if node.op_type == "Conv" and ranks.get(node.input[1], 0) >= _PICTURE_WEIGHT_RANK
    ]
    if not spatial:
        return [[]]
    # What only rearranges the first convolution's input is faster on 8-bit numbers.
    normalising, rearranged = [], {nodes[spatial[0]].input[0]}
    for node in reversed(nodes[: spatial[0]]):
        if node.op_type in _MOVING and rearranged.intersection(node.output):
            rearranged.update(node.input)
        else:
            normalising.append(node.name)
    back_end = names[spatial[-1] + 2 :]  # The convolution keeps its activation.
    stems = [names[:second] + back_end for second in spatial[1:2]]
    return [normalising, normalising + back_end, *stems]


def quantise(
    model: onnx.ModelProto, feeds: Iterable[Feed], in_float: list[str], path: Path
) -> None:
    """Write the 8-bit graph to `path`. Its ranges are those that `feeds` reach."""
    model = copy.deepcopy(model)
    _fuse_silu(model)
    _unbranch_prelu(model)
    with _without_advice():
        quantization.quantize_static(
            model,
            path,
            _Feeds(feeds),
            op_types_to_quantize=_COMPUTING + _MOVING,
            nodes_to_exclude=in_float,
            per_channel=True,
            # With all 8 bits in the weights, sums overflow on processors without VNNI, and the
            # accuracy that was measured here would not hold there.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )


def _fuse_silu(model: onnx.ModelProto) -> None:
    """ONNX Runtime makes one pass of `x * sigmoid(x)` by itself, but not between 8-bit layers."""
    nodes = model.graph.node
    sigmoids = {node.output[0]: node.input[0] for node in nodes if node.op_type == "Sigmoid"}
    for node in nodes:
        if node.op_type == "Mul" and sigmoids.get(node.input[1]) == node.input[0]:
            ends = node.input[:1], node.output, node.name
            node.CopyFrom(helper.make_node("QuickGelu", *ends, domain=_RUNTIME_DOMAIN, alpha=1.0))
    read = {name for node in nodes for name in node.input} | {o.name for o in model.graph.output}
    for node in [
        node for node in nodes if node.op_type == "Sigmoid" and node.output[0] not in read
    ]:
        nodes.remove(node)
    if any(node.domain == _RUNTIME_DOMAIN for node in nodes):
        model.opset_import.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))


def _unbranch_prelu(model: onnx.ModelProto) -> None:
    """ONNX Runtime's PRelu branches on each number. With slopes up to 1 it is `max(x, slope x)`."""
    weights = {weight.name: weight for weight in model.graph.initializer}
    nodes = model.graph.node
    for place in reversed(range(len(nodes))):
        node = nodes[place]
        slopes = weights.get(node.input[1]) if node.op_type == "PRelu" else None
        if slopes is not None and np.all(onnx.numpy_helper.to_array(slopes) <= 1):
            sloped = f"{node.output[0]}_sloped"
            product = helper.make_node("Mul", node.input, [sloped], sloped)
            node.op_type, node.input[1] = "Max", sloped
            nodes.insert(place, product)


@contextmanager
def _without_advice() -> Iterator[None]:
    """The tool advises on the root logger, which would then set itself up to print everything."""
    root, silence = logging.getLogger(), logging.NullHandler()
    root.addHandler(silence)
    try:
        yield
    finally:
        root.removeHandler(silence)
