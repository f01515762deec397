"""torch's internal operators, which may change in any release. They are why its version has an upper bound.

Before you raise that bound, run these tests, and test_cuda.py on a GPU.
"""

import re
from pathlib import Path

import pytest
import torch

import datahub_joins
from datahub_joins.encoder.hardware import has_int8

SIGNATURES = {
    "onednn.qlinear_prepack": "(Tensor weight, int[]? x_shape) -> Tensor",
    "onednn.qlinear_pointwise": (
        "(Tensor qx, float x_scale, int x_zero_point, Tensor qw, Tensor w_scale, Tensor w_zero_point, "
        "Tensor? bias, float output_scale, int output_zero_point, ScalarType? output_dtype, "
        "str post_op_name, Scalar?[] post_op_args, str post_op_algorithm) -> Tensor"
    ),
    "aten._efficient_attention_forward": (
        "(Tensor query, Tensor key, Tensor value, Tensor? bias, Tensor? cu_seqlens_q, Tensor? cu_seqlens_k, "
        "SymInt? max_seqlen_q, SymInt? max_seqlen_k, float dropout_p, int custom_mask_type, "
        "bool compute_log_sumexp=False, *, float? scale=None, Tensor? seqlen_k=None, int? window_size=None) "
        "-> (Tensor output, Tensor logsumexp, Tensor philox_seed, Tensor philox_offset, "
        "SymInt max_seqlen_batch_q, SymInt max_seqlen_batch_k)"
    ),
}


@pytest.mark.parametrize("name", SIGNATURES)
def test_an_operator_has_the_signature_that_we_call(name):
    namespace, operator = name.split(".")
    if namespace == "onednn" and not has_int8():
        pytest.skip("int8 needs an x86 CPU.")
    schema = getattr(getattr(torch.ops, namespace), operator).default._schema
    assert str(schema) == f"{namespace}::{operator}{SIGNATURES[name]}"


def test_nothing_else_internal_to_torch_is_used():
    source = "\n".join(path.read_text("utf-8") for path in Path(datahub_joins.__file__).parent.rglob("*.py"))
    assert set(re.findall(r"torch\.ops\.(\w+\.\w+)", source)) == set(SIGNATURES)
    assert re.findall(r"\btorch(?!\.ops)(?:\.\w+)*\._[a-zA-Z]\w*", source) == []
