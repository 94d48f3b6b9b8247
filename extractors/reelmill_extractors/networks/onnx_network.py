"""Running an ONNX model of pictures: its convolutional trunk by our own fast path, and the rest by ONNX Runtime.

So the trunk, which is nearly all of the work, takes batches of any size, and runs on a GPU with nothing but torch.
"""

import math
import os
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, fx, nn

from reelmill.errors import UserError, first_line
from reelmill.operators import Device
from reelmill_extractors.networks.convolution import MAX_WINOGRAD_THREADS, MIN_WINOGRAD_CHANNELS
from reelmill_extractors.networks.fusing import fused_graph
from reelmill_extractors.networks.onnx_layers import LAYERS, Layers, Value

# ONNX's own limit.
MAX_MODEL_BYTES = 2**31
FATAL_ONLY = 4
# RTMPose-s has twice as many, and YOLOX-nano hardly any.
MIN_WINOGRAD_WEIGHTS = 500_000


class OnnxNetwork:
    def __init__(self, path: Path, device: Device, precision: str = "float32") -> None:
        self._dtype = getattr(torch, precision)
        try:
            model = _read(path)
            pictures = _picture_input(model, path)
            # The height and width, or 0 where the model takes any.
            self.size = [each.dim_value for each in pictures.type.tensor_type.shape.dim[2:]]
            self.operators = Counter(node.op_type for node in model.graph.node)
            self._output_names = [each.name for each in model.graph.output]
            wants_trunk = device.is_gpu or precision != "float32" or _gains_on_a_cpu(model, device.threads)
            trunk, self._handed_over = _take_trunk(model, pictures.name, LAYERS if wants_trunk else {})
            self._rest = onnx_session(model.SerializeToString(), device.threads)
        except (UserError, OSError, MemoryError):
            raise
        except Exception as error:  # Those of protobuf, zipfile and ONNX Runtime have no common base.
            raise UserError(f"{path} is not an ONNX model that can be run: {first_line(error)}. Check it.") from None
        self._trunk = trunk.to(device.name, self._dtype)

    def __call__(self, pictures: Tensor) -> list[list[np.ndarray]]:
        """(B, 3, H, W) -> for each picture, the model's outputs for a batch of one."""
        maps = [each.float().cpu().contiguous().numpy() for each in self._trunk(pictures.to(self._dtype))]
        results = []
        for row in range(len(pictures)):
            feed = {name: each[row : row + 1] for name, each in zip(self._handed_over, maps, strict=True)}
            outputs = zip(self._output_names, self._rest.run(None, feed), strict=True)
            # For an output that is also an input, ONNX Runtime 1.22 gives memory that does not keep its array alive.
            results.append([feed.get(name, output) for name, output in outputs])
        return results


def onnx_session(model: bytes, threads: int) -> Any:
    # Left to itself, ONNX Runtime reports its use to Microsoft.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = FATAL_ONLY
    # Its idle threads would take the cores from torch's.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _read(path: Path) -> onnx.ModelProto:
    """From an .onnx file, or from a zip file that holds one, as OpenMMLab publishes them."""
    if path.suffix.lower() != ".zip":
        model = onnx.load_model_from_string(path.read_bytes())
    else:
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if each.filename.lower().endswith(".onnx")]
            members = [each for each in members if not each.filename.startswith("__MACOSX/")]
            if len(members) != 1 or members[0].file_size > MAX_MODEL_BYTES:
                raise UserError(f"{path} should hold one .onnx file of under 2 GB. Unpack it, and name the model.")
            model = onnx.load_model_from_string(archive.read(members[0]))
    # They would not be in the stage's key, and may be any file at all.
    if any(map(onnx.external_data_helper.uses_external_data, onnx.external_data_helper._get_all_tensors(model))):
        raise UserError(f"{path} keeps its weights in other files. Save it as one, with onnx.load and onnx.save.")
    return model


def _picture_input(model: onnx.ModelProto, path: Path) -> onnx.ValueInfoProto:
    weights = {each.name for each in model.graph.initializer}
    inputs = [each for each in model.graph.input if each.name not in weights]
    if len(inputs) == 1 and inputs[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
        shape = [each.dim_value for each in inputs[0].type.tensor_type.shape.dim]
        if len(shape) == 4 and shape[0] <= 1 and shape[1] in (0, 3):
            return inputs[0]
    raise UserError(f"{path} is no ONNX model with one float32 input of shape (1, 3, height, width). Export it so.")


def _gains_on_a_cpu(model: onnx.ModelProto, threads: int) -> bool:
    """Without Winograd's savings, ONNX Runtime is the faster."""
    shapes = {each.name: each.dims for each in model.graph.initializer}
    weights = 0
    for node in (node for node in model.graph.node if node.op_type == "Conv"):
        is_strided = any(each.name == "strides" and max(each.ints) > 1 for each in node.attribute)
        shape = shapes.get(node.input[1], [])
        if not is_strided and shape[2:] == [3, 3] and min(shape[:2]) >= MIN_WINOGRAD_CHANNELS:
            weights += math.prod(shape)
    return weights >= MIN_WINOGRAD_WEIGHTS and threads <= MAX_WINOGRAD_THREADS


def _take_trunk(model: onnx.ModelProto, input_name: str, layers: Layers) -> tuple[nn.Module, list[str]]:
    """Cut the layers that torch can run off the start of the model. Their results, by name, become its inputs."""
    graph = fx.Graph()
    modules = nn.Module()
    values: dict[str, Value] = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    values |= {"": None, input_name: graph.placeholder("pictures")}
    rest = []
    for node in model.graph.node:
        if not _translate(node, layers, values, graph, modules):
            rest.append(node)
    read = {name for node in rest for name in _inputs_of(node)} | {each.name for each in model.graph.output}
    handed_over = {name: value for name, value in values.items() if name in read and isinstance(value, fx.Node)}
    graph.output(list(handed_over.values()))
    trunk = fx.GraphModule(modules, graph)
    trunk.graph.eliminate_dead_code()

    # ONNX Runtime optimises more where it knows the sizes.
    stated = {each.name: each for each in model.graph.input}
    inputs = [
        stated.get(name) or onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 4)
        for name in handed_over
    ]
    constants = [
        numpy_helper.from_array(value, name)
        for name, value in values.items()
        if name in read and isinstance(value, np.ndarray)
    ]
    model.graph.CopyFrom(onnx.helper.make_graph(rest, "rest", inputs, model.graph.output, constants))
    # From this version on, a constant need not also be an input.
    model.ir_version = max(model.ir_version, 4)
    return fused_graph(trunk), list(handed_over)


def _inputs_of(node: onnx.NodeProto) -> list[str]:
    """Those of its branches too."""
    inner = [each for attribute in node.attribute for each in attribute.g.node]
    return [*node.input, *(name for each in inner for name in _inputs_of(each))]


def _translate(
    node: onnx.NodeProto, layers: Layers, values: dict[str, Value], graph: fx.Graph, modules: nn.Module
) -> bool:
    """Whether the node's result is now among the `values`."""
    if node.domain not in ("", "ai.onnx") or len(node.output) != 1 or not values.keys() >= set(node.input):
        return False
    inputs = [values[name] for name in node.input]
    attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    if node.op_type == "Identity":
        values[node.output[0]] = inputs[0]
        return True
    if node.op_type == "Constant" and "value" in attributes:
        values[node.output[0]] = numpy_helper.to_array(attributes["value"])
        return True
    if node.op_type not in layers or not isinstance(inputs[0], fx.Node):
        return False
    call = layers[node.op_type](attributes, *inputs)
    if call is None:
        return False
    if isinstance(call.target, nn.Module):
        name = f"layer{len(values)}"
        modules.add_module(name, call.target)
        values[node.output[0]] = graph.call_module(name, call.arguments)
    else:
        values[node.output[0]] = graph.call_function(call.target, call.arguments)
    return True
