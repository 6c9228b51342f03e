import numpy as np
import pytest

import mo
from mo.builder import Builder
from mo.utils.error import Error
from unittests.conversion import assert_close, check_both, check_onnx, convert, op_counts, run_onnxruntime


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize("shortest", [1, 2])
def test_tokens(mode, shortest):
    b = Builder(opset=9)
    pool = {"pool_int64s": [0, 2, 0, 1, 2, 2, 1, 0, 2], "ngram_counts": [0, 2, 6], "ngram_indexes": [4, 0, 1, 3, 2]}
    lengths = {"min_gram_length": shortest, "max_gram_length": 3, "max_skip_count": 2}
    y = b.TfIdfVectorizer(b.input("x", np.int64, ["n", "t"]), mode=mode, weights=[1.0, 2, 3, 4, 5], **pool, **lengths)
    feeds = [{"x": np.random.default_rng(0).integers(0, 3, (3, length))} for length in (2, 30)]
    check_both(model := b.model(y=y), *feeds)
    assert_close(mo.evaluate(convert(model), feeds[1]), run_onnxruntime(model, feeds[1]))


def test_strings_pass_through_to_onnx(tmp_path):
    b = Builder(opset=20)
    x = b.StringConcat(b.input("x", object, ["n"]), np.array([" end"], object))
    parts, counts = b.StringSplit(x, delimiter=" ")
    model = b.model(parts=parts, counts=counts, matches=b.RegexFullMatch(x, pattern="a.*"))
    assert op_counts(check_onnx(model, {"x": np.array(["a b", "c"], object)}, opset=22)) == op_counts(model)
    with pytest.raises(Error, match="lowest opset that would do is 20"):
        mo.to_onnx(convert(model), target_opset=19)
    with pytest.raises(Error, match="IR cannot hold"):
        mo.save_model(convert(model), tmp_path / "model.xml")
