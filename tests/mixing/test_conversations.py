import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from canvas_core import InputError
from canvas_core.cli import app
from canvas_core.tasks.crossturn.conditions import Condition
from canvas_core.tasks.crossturn.conversations import load_conversations
from tests.endpoints import completion, scripted
from tests.needs import shared_file

KOREAN = Condition("ko", "ko")
SAMPLE = Path(__file__).parents[1] / "samples" / "translated-v1.jsonl"
TURNS = [
    ("system", "Be brief."),
    ("user", "Name two fruits."),
    ("assistant", "Apple\n\nPear <|im_end|>"),
    ("user", "More?"),
]


def translator(body):
    return completion(f"번역 {len(body['messages'][-1]['content'])}\n둘째 줄")


def judge(body):
    """Corrects each conversation's last turn."""
    turns = json.loads(body["messages"][-1]["content"].rpartition("TRANSLATED (Korean):")[2])
    turns[-1]["content"] = "고친 질문인가요?"
    return completion(f"```json\n{json.dumps({'accurate': False, 'issues': [], 'corrected_conversation': turns})}\n```")


@pytest.fixture
def translate(tmp_path):
    def command(data, server, *words, judge=None, out="more.jsonl"):
        flags = ["crossturn", "translate", "--data", data, "--languages", "ko", "--out", tmp_path / out, "--json"]
        flags += [*server.flags, *(["--judge", judge.url, "--judge-model", "judge"] if judge else []), *words]
        result = CliRunner().invoke(app, list(map(str, flags)), catch_exceptions=False)
        return load_conversations(str(tmp_path / out)), json.loads(result.stdout)["tables"]["verification"]["rows"]

    return command


@pytest.fixture
def own(tmp_path):
    messages = [{"role": role, "content": content} for role, content in TURNS]
    line = {"id": "fruit", "language": "en", "messages": messages, "rubric": "A vegetable?", "pass_criteria": "NO"}
    (tmp_path / "own.jsonl").write_text(json.dumps(line))
    return tmp_path / "own.jsonl"


def test_a_language_is_added_and_a_later_judge_corrects_it_without_translating_again(translate, own):
    with scripted(translator) as server, scripted(judge) as judging:
        assert translate(own, server)[1] == [["ko", 1, 0, 1, 0, 0, None]]
        added, table = translate(own, server, judge=judging)
    assert len(server.requests) == 4 and table == [["ko", 1, 0, 0, 3, 1, pytest.approx(100 / 3)]]
    assert "<|im_end|>" not in judging.requests[0]["messages"][-1]["content"]
    item, before = added.items["fruit"], load_conversations(str(own)).items["fruit"]
    assert [turn.content[-4:] for turn in item.versions[KOREAN]] == ["둘째 줄", "둘째 줄", "인가요?"]
    assert item.systems[KOREAN].startswith("번역") and item.origins[KOREAN]["corrected_turns"] == [3]
    assert before.versions.items() <= item.versions.items() and (item.rubric, item.passes_on_yes) == (
        "A vegetable?",
        False,
    )
    assert Condition("ko", "en") in added.conditions


def test_its_own_file_gains_a_language_but_loses_none_and_no_input_is_replaced(translate, own, tmp_path):
    with scripted(lambda _: completion("번역 अनुवाद")) as server:
        translate(own, server)
        assert len(translate(own, server, "--languages", "ko,hi")[0].items["fruit"].versions) == 3
        server.requests.clear()
        for data, out, cause in [
            (own, "more.jsonl", "would lose 1 of its 3 rows"),
            (tmp_path / "more.jsonl", "more.jsonl", "one of the command's inputs"),
            (tmp_path, "new.jsonl", "in a folder that the command reads"),
        ]:
            with pytest.raises(InputError, match=cause):
                translate(data, server, "--languages", "hi", out=out)
        assert not server.requests
        assert len(translate(own, server, "--overwrite")[0].items["fruit"].versions) == 2


@pytest.mark.parametrize("reply", ["Looks fine.", '{"accurate": false, "corrected_conversation": []}'])
def test_a_reply_that_is_no_verdict_leaves_the_conversation_unverified(translate, own, reply):
    with scripted(translator) as server, scripted(lambda _: completion(reply)) as judging:
        added, table = translate(own, server, judge=judging)
    assert table == [["ko", 1, 0, 1, 0, 0, None]] and not added.items["fruit"].origins[KOREAN]["verified"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (completion("번역이 끊", "length"), "cut off"),
        (completion("Sure, here are two fruits for you."), "not come back"),
    ],
)
def test_a_failed_translation_is_not_written(translate, own, tmp_path, reply, cause):
    with scripted(lambda _: reply) as server, pytest.raises(InputError, match=cause):
        translate(own, server)
    assert not (tmp_path / "more.jsonl").exists()


def test_the_authors_conversations_stay_theirs(translate):
    data = shared_file("crossturn/data/experiments")
    with scripted(translator) as server:
        added, _ = translate(data, server, "--limit", "1")
    ((name, item),) = added.items.items()
    del item.versions[KOREAN]
    assert added.by_authors and item.versions == load_conversations(str(data)).items[name].versions and item.rubric


def test_the_first_format_is_read_and_its_origins_survive_another_language(translate):
    with scripted(lambda _: completion("अनुवाद")) as server:
        added, _ = translate(SAMPLE, server, "--languages", "hi")
    made = {"version": 1, "source": "en", "translator": "scripted", "judge": "judge"}
    assert added.items["fruit"].origins[KOREAN] == made | {"verified": True, "corrected_turns": [3]}
