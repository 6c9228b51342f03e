"""Models in ONNX's text form."""

import onnx.parser


def parsed(text, opset=20):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> g {text}')
