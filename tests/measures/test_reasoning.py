import pytest

from canvas_core.measures.reasoning import without_reasoning

MARKS = [
    ("<think>", "</think>"),
    ("<THINKING>", "</THINKING>"),
    ('<thought mode="deep">', "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
    ("<|channel>thought\n", "<channel|>"),
    ("Here is my thought process:\n", "\nHere is my response:\n"),
    ("Here are my reasoning steps:\n", "[BEGIN FINAL RESPONSE]"),
    ("Thinking...\n", "\n...done thinking.\n"),
]


@pytest.mark.parametrize(("opens", "closes"), MARKS)
def test_reasoning_goes_whether_closed_cut_off_or_opened_by_the_prompt(opens, closes):
    thought = "Could be Sydney\nor Canberra."
    assert without_reasoning(f"\n{opens}{thought}{closes}\n\nSydney") == "Sydney"
    assert without_reasoning(f"{opens}{thought}") == ""
    assert without_reasoning(f"{thought}{closes}Sydney") == "Sydney"


@pytest.mark.parametrize(
    "reply",
    [
        "<think>a</think><response>Mars</response>",
        "<think>a</think>\n<answer>\nMars\n</answer>",
        "<think>a</think><think>b</think>Mars",
        "<think><think>a</think>Mars",
        "<think>a</think>Venus?</think>Mars",
        "<think>a</thinking>Mars",
        "<thinking>a<reflection>b</reflection>c</thinking>Mars",
        "Mars <thinking>or<reflection>no</reflection>Venus",
    ],
)
def test_repeated_nested_and_late_reasoning_goes(reply):
    assert without_reasoning(reply) == "Mars"


@pytest.mark.parametrize(
    "reply",
    ["", " I think so.\n", "a < b > c", "analysis of variance", "<response>1</response>", "Write `<think>` first."],
)
def test_other_text_is_untouched(reply):
    assert without_reasoning(reply) == reply


@pytest.mark.parametrize("piece", ["<think>", "</think>", "<think ", "<", " ", "\n"])
def test_a_megabyte_of_one_mark_ends(piece):
    assert without_reasoning(piece * (1_000_000 // len(piece)) + "</think>Mars") == "Mars"
