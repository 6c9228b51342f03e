"""Model Optimizer's names for ops that mo calls otherwise, or never makes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mo.graph.base import BaseGraph

# Its classes of these names make mo's ops.
RENAMED = {
    **{"Maximum": "Max", "Minimum": "Min", "Negative": "Neg", "Ceiling": "Ceil", "Clamp": "Clip", "FloorMod": "Mod"},
    **{"LogicalAnd": "And", "LogicalOr": "Or", "LogicalXor": "Xor", "LogicalNot": "Not"},
    **{"GreaterEqual": "GreaterOrEqual", "LessEqual": "LessOrEqual", "ConvertLike": "CastLike"},
    **{"SoftMax": "Softmax", "SoftPlus": "Softplus", "SoftSign": "Softsign", "HSwish": "HardSwish"},
}
# Its other forms of ONNX's operators, and what a pass meets here in their place.
_OTHER_FORMS = {
    **{"AttributedSlice": "Slice", "OvSlice": "Slice", "AttributedClamp": "Clip", "AttributedGather": "Gather"},
    **{"AttributedSplit": "Split", "AttributedVariadicSplit": "VariadicSplit", "AttributedLRN": "LRN"},
    **{"AttributedTile": "Tile", "AttributedPower": "Pow", "AttributedRandomUniform": "RandomUniform"},
    **{"SoftMaxONNX": "Softmax or FlatSoftmax", "LogSoftmaxONNX": "LogSoftmax or FlatLogSoftmax"},
    **{"FlattenONNX": "Flatten", "ExpandDims": "Unsqueeze", "MVNOnnx": "MeanVarianceNormalization"},
    **{"ONNXResize10": "Resize", "ONNXResize11": "Resize", "Upsample": "Resize"},
    **{"Convolution": "Conv", "Deconvolution": "ConvTranspose", "DeformableConvolution": "DeformConv"},
    **{"Pooling": "MaxPool or AveragePool", "ROIAlign": "RoiAlign", "ROIPooling": "MaxRoiPool"},
    **{"GEMM": "Gemm", "FullyConnected": "MatMul or Gemm", "PReLU": "PRelu", "HSigmoid": "HardSigmoid"},
    **{"batchNormInference": "BatchNormalization", "ScaleShift": "Mul and Add", "ConstantFill": "ConstantOfShape"},
    **{"GroupNorm": "GroupNormalization", "LayerNorm": "LayerNormalization", "NormalizeL2": "LpNormalization"},
    **{"Eltwise": "Add, Mul or Max", "EltwiseN": "Sum, Max or Min", "TensorIterator": "Loop or Scan"},
    **{"ScatterElementsUpdate": "ScatterElements", "ScatterNDUpdate": "ScatterND", "FakeOutput": "Identity"},
}
_INSTEAD = RENAMED | _OTHER_FORMS


def note_if_never_made(graph: BaseGraph, attrs: dict[str, Any]) -> None:
    """Tell the user if a search for nodes with these attributes cannot find what it would in Model Optimizer."""
    for key in "op", "type":
        if isinstance(name := attrs.get(key), str) and name in _INSTEAD:
            context = graph.context
            ours = context.registry.op(_INSTEAD[name])
            if context.registry.op(name) or (key == "type" and ours and ours.type == name):
                continue
            if not any(node.attrs().peek(key) == name for node in graph.handles.values()):
                who = f"the pass {context.running.__name__}" if context.running else "a pass"
                context.notice(f"{who} looks for the {key} {name}, which mo never makes. Look for {_INSTEAD[name]}.")
