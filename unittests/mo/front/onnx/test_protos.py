import subprocess
import sys
from pathlib import Path

import pytest

import mo

EARLY = """
from mo.front.onnx import protos
assert protos.defs.get_schema("Relu", 13, "").since_version == 13 and "onnx" not in sys.modules
"""
THREADS = """
from concurrent.futures import ThreadPoolExecutor
from mo.front.onnx import protos
sys.setswitchinterval(1e-5)
with ThreadPoolExecutor() as pool:
    jobs = [lambda: protos.defs.get_schema("Relu"), lambda: __import__("onnx")] * 2
    list(pool.map(lambda job: job(), jobs))
"""
AFTERWARDS = """
import onnx.onnx_cpp2py_export.checker
import onnx, onnx.inliner, pickle
from mo.front.onnx import protos
assert onnx.ModelProto is protos.ModelProto is onnx.onnx_ml_pb2.ModelProto
assert onnx.defs.OpSchema is protos.defs.OpSchema is onnx.onnx_cpp2py_export.defs.OpSchema
model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 13]> g (float[1] x) => (float[1] y) {y = Relu(x)}')
onnx.checker.check_model(onnx.shape_inference.infer_shapes(onnx.inliner.inline_local_functions(model)))
assert pickle.loads(pickle.dumps(model)) == model
"""


@pytest.mark.parametrize("start", [EARLY, THREADS, "import onnx"], ids=["early", "threads", "late"])
def test_onnx_works_whichever_is_imported_first(start):
    script = f"import sys\n{start}\n{AFTERWARDS}"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(mo.__file__).parents[1], timeout=120)
