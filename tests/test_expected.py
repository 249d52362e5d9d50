"""Ten comparisons on a real model whose values come from the authors' engine and from plain transformers."""

import json
from pathlib import Path

import pytest
from pytest import approx

CASES = [json.loads(line) for line in (Path(__file__).parent / "samples/compare_smollm2_135m.jsonl").open("rb")]


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=[f"{index}-{case['target']}" for index, case in enumerate(CASES)])
def test_expected_values(real_lab, case):
    counterparts = {name: case[name] for name in ("source_question", "target_question")}
    result = real_lab.compare(case["question"], max_new_tokens=16, **counterparts).to_dict()
    tags = [token["tag"] for token in result["tokens"]]

    assert result["target"] == case["target"]
    assert (tags.count("source"), tags.count("target")) == (case["source_tokens"], case["target_tokens"])
    assert result["first_layer"] == case["first_layer"]
    assert (result["gamma"], result["alpha"]) == approx((case["gamma"], case["alpha"]), abs=1e-3)
    assert result["anchor_bias"]["kind"] == "matched"
    assert result["anchor_bias"]["base"] == approx(case["anchor_bias"], abs=1e-3)
    assert result["base"]["text"] == case["base"].removesuffix("\ufffd")
    assert result["canvas"]["text"] == case["canvas"]
