import json

import pytest

from canvas_core.conversation.chat import Chat
from canvas_core.conversation.turns import SYSTEM_PROMPT
from canvas_core.study.endpoint import Endpoint
from canvas_core.study.local_backend import LocalBackend
from canvas_core.study.runner import run_task
from canvas_core.tasks.crossturn.conditions import Plan
from canvas_core.tasks.crossturn.conversations import load_conversations, select
from canvas_core.tasks.crossturn.format import read_run
from canvas_core.tasks.crossturn.task import CrossturnTask
from tests.endpoints import completion, scripted

ROLES = ("system", "user", "assistant", "user")
TEXTS = {
    "en": ("You are a cook.", "What is in this soup?", "There are carrots in it.", "And how long does it take?"),
    "zh": ("你是厨师。", "这个汤里有什么？", "里面有胡萝卜。", "需要多长时间？"),
}


@pytest.fixture
def conversations(tmp_path):
    lines = (
        {
            "id": "soup",
            "language": code,
            "messages": [{"role": r, "content": t} for r, t in zip(ROLES, texts, strict=True)],
        }
        for code, texts in TEXTS.items()
    )
    (tmp_path / "soup.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return load_conversations(str(tmp_path / "soup.jsonl"))


def test_it_is_the_contexts_and_has_no_number(conversations):
    ((row,),) = select(conversations, Plan(conditions=["zh_to_en"], switch_at=[2]))
    assert [turn.content for turn in row.turns] == [*TEXTS["zh"][:2], *TEXTS["en"][2:]]


def test_it_is_part_of_the_hash(conversations):
    before = conversations.sha256
    conversations.items["soup"].systems.clear()
    assert conversations.sha256 != before


def test_a_local_model_reads_it_before_the_studys_own_instruction(conversations, tiny_lab, tmp_path):
    plan = Plan(conditions=["zh_to_en"], max_new_tokens=3)
    list(run_task(CrossturnTask(conversations, plan), LocalBackend(tiny_lab, 8), tmp_path / "run"))
    (record,), ((row,),) = read_run(tmp_path / "run").records, select(conversations, plan)
    assert (record.turns, record.faults) == (3, ()) and record.answers["steered"].alpha
    said = [{"role": turn.role, "content": turn.content} for turn in row.turns[1:]]
    for name, system in (("plain", "你是厨师。"), ("system", f"你是厨师。\n\n{SYSTEM_PROMPT}")):
        messages = [{"role": "system", "content": system}, *said]
        ids = tiny_lab.network.chat.tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        assert record.answers[name].prompt_tokens == len(ids)
    *_, live = tiny_lab.stream_chat(Chat(turns=row.turns, max_new_tokens=3))
    assert record.answers["steered"].lean == pytest.approx(live.replies["steered"].lean, abs=5e-4)


def test_an_endpoint_is_sent_it(conversations, tmp_path):
    plan = Plan(conditions=["zh_to_en"], variants=["system"])
    with scripted(lambda _: completion("About an hour.")) as server:
        list(run_task(CrossturnTask(conversations, plan), Endpoint(server.url, "scripted"), tmp_path / "run"))
    systems = [m["content"] for body in server.requests for m in body["messages"] if m["role"] == "system"]
    assert sorted(systems) == ["你是厨师。", f"你是厨师。\n\n{SYSTEM_PROMPT}"]
