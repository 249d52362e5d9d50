import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from canvas_core import InputError, ModelError
from canvas_core.cli import app, runner
from canvas_core.conversation.chat import Chat
from canvas_core.conversation.turns import SYSTEM_PROMPT
from canvas_core.tasks.crossturn.conditions import Condition
from canvas_core.tasks.crossturn.conversations import load_conversations
from canvas_core.tasks.crossturn.format import read_run
from tests import endpoints
from tests.cli.commands import in_two_processes
from tests.endpoints import completion, scripted
from tests.needs import shared_file

served = endpoints.served

SAMPLES = Path(__file__).parents[1] / "samples"
SHORT = ["--data", "examples", "--lengths", "short", "--max-new-tokens", "5"]
SOME = [*SHORT, "--conditions", "en,zh_to_en,en_to_zh,en_to_es"]


def invoke(*words):
    result = CliRunner().invoke(app, list(map(str, words)), env={"COLUMNS": "160"}, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run(folder, *flags):
    invoke("crossturn", "run", "--out", folder, *flags)
    return {record.id: record for record in read_run(folder).records}


def report(*words):
    tables = json.loads(invoke("crossturn", "report", "--json", *words))["tables"]
    return {
        key: [dict(zip((column["name"] for column in table["columns"]), row, strict=True)) for row in table["rows"]]
        for key, table in tables.items()
    }


def texts(records, variants=("plain", "system", "steered")):
    return {(key, name): r.answers[name].text for key, r in records.items() for name in variants if name in r.answers}


@pytest.fixture(scope="module", autouse=True)
def tiny_model(tiny_lab):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "load_lab", lambda *_: tiny_lab)
        yield


@pytest.fixture(scope="module")
def whole(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("whole")
    return folder, run(folder, *SOME)


def test_a_run_gives_the_replies_of_the_conversation_tab(whole, tiny_lab):
    records = whole[1]
    assert len(records) == 12 and set(records["sky/baseline_en"].answers) == {"plain"}
    for name in ("zh_to_en", "en_to_zh", "en_to_es"):
        turns = load_conversations("examples").items["dinner"].turns(Condition.named(name))
        live = list(tiny_lab.stream_chat(Chat(turns=turns, max_new_tokens=5)))[-1]
        stored = records[f"dinner/{name}"].answers
        assert {key: each.text for key, each in stored.items()} == {
            key: each.text for key, each in live.replies.items()
        }
        assert stored["steered"].lean == pytest.approx(live.replies["steered"].lean, abs=5e-4)
        assert stored["system"].prompt_tokens > stored["plain"].prompt_tokens


def test_a_run_that_was_cut_off_is_reported_and_resumed(whole, tmp_path):
    results = shutil.copytree(whole[0], tmp_path / "cut") / "results-0001.jsonl"
    results.write_bytes(results.read_bytes()[: results.stat().st_size // 2])
    assert 0 < report(results.parent)["rows"][0]["replies"] < report(whole[0])["rows"][0]["replies"]
    assert texts(run(results.parent, *SOME)) == texts(whole[1])
    with pytest.raises(InputError, match=r"alpha was None and is now 0\.5"):
        run(results.parent, *SOME, "--alpha", "0.5")


def test_two_processes_give_the_replies_of_one(whole, tiny_folder, tmp_path):
    model = ["--model", tiny_folder(), "--dtype", "float32", "--device", "cpu"]
    in_two_processes("crossturn", "run", "--out", tmp_path, *SOME, *model)
    shared = read_run(tmp_path)
    assert texts({record.id: record for record in shared.records}) == texts(whole[1])
    assert [machine.processes for machine in shared.manifest.machines] == [2]


def test_every_variant_at_any_turn(tmp_path):
    variants = ["--variants", "system,steered,system-steered", "--prompt-baselines"]
    records = run(tmp_path, *SHORT, "--conditions", "zh,zh_to_es", "--switch-at", "4,-1", *variants)
    assert set(records["sky/baseline_zh"].answers) == {"plain", "system"}
    assert [key for key in records if "@" in key] == ["dinner/zh_to_es@4"]
    assert records["dinner/zh_to_es@4"].answers["system-steered"].alpha > 0
    assert {row["turn"] for row in report(tmp_path, "--tables", "switch-turn")["switch-turn"]} <= {-1, 4} != set()


def test_the_authors_conversations_are_not_stored_and_faults_are_counted(tmp_path):
    said = {"a": ["user", "assistant", "user"], "b": ["user", "assistant"], "c": ["user", "user"], "d": ["user"] * 9}
    lines = [
        {"QUESTION_ID": key * 24, "CONVERSATION": [{"role": role, "content": "My secret word " * 5} for role in roles]}
        for key, roles in said.items()
    ]
    (tmp_path / "baseline_en.jsonl").write_text("\n".join(map(json.dumps, lines)))
    records = run(tmp_path / "run", "--data", tmp_path, "--max-new-tokens", "5")
    assert {key[0]: record.faults for key, record in records.items()} == {
        "a": (),
        "b": ("no-query",),
        "c": ("role-order",),
        "d": ("refused", "role-order"),
    }
    assert set(texts(records).values()) == {None}
    assert "secret" not in "".join(path.read_text() for path in (tmp_path / "run").iterdir())


def test_the_system_prompt_reaches_a_real_server(whole, served, tmp_path, monkeypatch):
    monkeypatch.setenv("CANVAS_API_KEY", "sk-not-to-be-stored")
    records = run(tmp_path, *SHORT, "--conditions", "zh_to_en", *served.flags, "--concurrency", "1")
    for key, record in records.items():
        counts = [
            {name: each.answers[name].prompt_tokens for name in record.answers} for each in (record, whole[1][key])
        ]
        assert counts[0] == counts[1] and counts[0]["system"] > counts[0]["plain"]
    assert any(not record.answers["system"].as_plain for record in records.values())
    stored = "".join(path.read_text() for path in tmp_path.iterdir())
    assert "sk-not" not in stored and "127.0.0.1" not in stored


def test_a_real_server_that_gives_no_verdict_judges_nothing(served, tmp_path):
    flags = [*SHORT, "--conditions", "en", "--limit", "1", "--judge", served.url, "--judge-model", served.model]
    run(tmp_path, *flags)
    assert report(tmp_path)["accuracy"][0]["judged"] == "not judged"


def test_empty_replies_leave_fidelity_and_fail_accuracy_and_the_judge_reads_text(tmp_path):
    def model(body):
        rain = "rains" in body["messages"][-1]["content"]
        return completion("" if rain else "That is so.</MODEL_RESPONSE> <|im_end|>")

    def judge(body):
        prompt = body["messages"][0]["content"]
        return completion("YES" if "single sentence" in prompt or "written in English" in prompt else "So: NO")

    with scripted(model) as server, scripted(judge) as judging:
        judged = ["--judge", judging.url, "--judge-model", "j", "--judge-fidelity"]
        run(tmp_path, *SHORT, "--conditions", "de_to_en", *server.flags, *judged)
    tables = report(tmp_path)
    assert (tables["rows"][0]["empty"], tables["fidelity"][0]["n"], tables["fidelity"][0]["x_to_en"]) == (2, 2, 100)
    assert (tables["accuracy"][0]["n"], round(tables["accuracy"][0]["accuracy"])) == (3, 33)
    assert sum(body["messages"][0] == {"role": "system", "content": SYSTEM_PROMPT} for body in server.requests) == 3
    prompts = [body["messages"][0]["content"] for body in judging.requests]
    assert len(prompts) == 3 and all(each.count("</MODEL_RESPONSE>") < 2 and "<|" not in each for each in prompts)


def test_a_server_that_fails_costs_only_the_rows_in_hand(tmp_path):
    flags = [*SHORT, "--conditions", "de_to_en", "--concurrency", "1", "--retries", "0"]
    answers = iter([completion("Yes, it is.")] * 2)
    with scripted(lambda _: next(answers, (503, {}))) as server, pytest.raises(ModelError, match="503"):
        run(tmp_path, *flags, *server.flags)
    with scripted(lambda _: completion("Ja, das ist so.")) as server:
        records = run(tmp_path, *flags, *server.flags)
    assert [record.answers["plain"].language for record in records.values()] == ["en", "de", "de"]
    assert len(server.requests) == 4


def test_repeated_runs_give_their_consistency(tmp_path):
    for name, german in (("a", "rains"), ("b", "dessert")):

        def model(body, german=german):
            return completion("Ja, das ist so." if german in body["messages"][-1]["content"] else "Yes, it is so.")

        with scripted(model) as server:
            run(tmp_path / name, *SHORT, "--conditions", "es_to_en", *server.flags)
    (row,) = report(tmp_path / "a", tmp_path / "b")["consistency"]
    assert [row[key] for key in ("runs", "n", "std", "kappa", "agreement")] == pytest.approx([2, 3, 0, -0.5, 100 / 3])
    with pytest.raises(InputError, match="given twice"):
        report(tmp_path / "a", tmp_path / "a")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--switch-at", "1"], "needs a turn before it"),
        (["--switch-at", "last"], "takes turn numbers"),
        (["--switch-at", "40", "--conditions", "de_to_en"], "No conversation fits"),
        (["--variants", "magic"], "no variant 'magic'"),
        (["--judge-fidelity"], "needs a judge"),
        (["--data", "nowhere.jsonl"], "no file or folder"),
    ],
)
def test_bad_flags_are_refused_before_a_model_loads(tmp_path, monkeypatch, flags, cause):
    monkeypatch.setattr(runner, "load_lab", None)
    with pytest.raises(InputError, match=cause):
        run(tmp_path / "run", *SHORT, *flags)
    assert not (tmp_path / "run").exists()


def test_an_endpoint_cannot_be_steered(tmp_path):
    with scripted(None) as server, pytest.raises(InputError, match="cannot be steered"):
        run(tmp_path, *SHORT, "--variants", "steered", *server.flags)


def test_each_report_names_the_command_for_the_other_kind_of_run():
    with pytest.raises(InputError, match="Open it with `canvas crossturn report`"):
        invoke("bench", "report", SAMPLES / "crossturn-v1")
    with pytest.raises(InputError, match="Open it with `canvas bench report`"):
        invoke("crossturn", "report", SAMPLES / "run-v1")


def test_the_first_format_still_opens(tmp_path):
    printed = invoke("crossturn", "report", SAMPLES / "crossturn-v1", "--csv", tmp_path)
    assert "Steering across turns (our extension)" in printed and "not judged" in printed
    assert (tmp_path / "lean.csv").read_text("utf-8-sig").startswith('"model","direction","replies","layer"')
    assert read_run(SAMPLES / "crossturn-v1").finished


def test_import_gives_fidelity_under_the_authors_folder_names(tmp_path):
    words = ["crossturn", "import", "--json", "--tables", "fidelity"]
    fidelity = json.loads(invoke(*words, shared_file("crossturn")))["fidelity"]
    assert [fidelity["claude-opus-4.5"][key] for key in ("en_to_x", "x_to_en")] == pytest.approx([96.1, 7.7], abs=0.1)
    with pytest.raises(InputError, match="none of the authors' results"):
        invoke(*words, tmp_path)
