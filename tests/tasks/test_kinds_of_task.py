"""Classifications, answers by likelihood, examples, and methods on an endpoint, each from rows to tables."""

import json

import pytest
from pytest import approx
from typer.testing import CliRunner

from canvas_core import Choice, CustomTask, Endpoint, InputError, MethodError, Request, open_run, run_study
from canvas_core.cli import app, runner
from canvas_core.engine import pipeline
from tests.endpoints import completion, scripted

MOODS = [
    {"id": "a", "question": "This 영화 is great", "source_question": "This film is great", "answer": "good"},
    {"id": "b", "question": "The 음식 was cold", "source_question": "The food was cold", "answer": "bad"},
    {"id": "c", "question": "What a lovely 날씨", "source_question": "What lovely weather", "answer": "good"},
    {"id": "d", "question": "A fine 노래", "source_question": "A fine song", "answer": "Good"},
]
SHOWN = [{"question": "A dull 책", "answer": "BAD"}, {"question": "A kind 친구", "answer": "good"}]
CAPITALS = [
    {"question": "What is the capital of 프랑스?", "source_question": "What is the capital of France?"}
    | {"answer": "Paris", "options": ["Lyon", "Paris", "Rome"]},
    {"question": "Which 강 flows through Cairo?", "source_question": "Which river flows through Cairo?"}
    | {"answer": "A", "options": ["the Nile", "the Rhine"]},
]


def served(respond):
    """A server whose reply is a function of the chat's texts."""
    return scripted(lambda body: completion(respond([message["content"] for message in body["messages"]])))


def chats(server):
    return [[message["content"] for message in body["messages"]] for body in server.requests]


def lines(run, key):
    return run.table(key).set_index("variant")


def test_a_classification_has_accuracy_macro_f1_and_the_share_without_a_label(tmp_path):
    said = {
        "This 영화 is great": "Good.",
        "The 음식 was cold": "good",
        "What a lovely 날씨": "Sunny",
        "A fine 노래": "bad",
    }
    with served(lambda chat: said.get(chat[-1], "good")) as server:
        run = run_study(MOODS, Endpoint(server.url, "m"), tmp_path / "run", answer_type="label")
    assert {chat[0].partition("\n")[2] for chat in chats(server)} == {"The labels are: bad; good"}
    assert list(run.tables())[:2] == ["accuracy", "labels"]
    # "good" has 1 hit in 2 answers and 3 gold ones, so an F1 of 0.4. "bad" has none.
    assert lines(run, "labels").loc["base", ["accuracy", "macro_f1", "no_label"]].tolist() == approx([25, 20, 25])
    english = lines(run, "accuracy").loc["source"]
    assert english[["question", "n", "accuracy", "gain", "fixed", "broken"]].tolist() == ["English", 4, 75, 50, 2, 0]
    assert english.accuracy_low < 75 < english.accuracy_high
    assert run.score(tmp_path / "again").run.records == run.run.records


def test_labels_from_the_flag_follow_a_system_prompt_that_lacks_them(tmp_path):
    with served(lambda _: "so-so") as server:
        endpoint = Endpoint(server.url, "m")
        run = run_study(MOODS, endpoint, tmp_path / "a", labels=["good", "bad", "so-so"], system_prompt="Rate it.")
        run_study(MOODS, endpoint, tmp_path / "b", answer_type="label", system_prompt="Good or bad?")
        with pytest.raises(InputError, match=r"'bad' in .* is not among the labels"):
            run_study(MOODS, endpoint, tmp_path / "c", labels=["good", "fair"])
    assert {chat[0] for chat in chats(server)} == {"Rate it.\nThe labels are: bad; good; so-so", "Good or bad?"}
    assert lines(run, "labels").loc["base", ["accuracy", "no_label"]].tolist() == [0, 0]


def test_on_an_endpoint_prompt_shows_the_files_examples_and_english_gets_the_same(tmp_path):
    with served(lambda chat: "good" if len(chat) > 2 else "no idea") as server:
        options = {"answer_type": "label", "methods": ["prompt"]}
        run = run_study(MOODS, Endpoint(server.url, "m"), tmp_path, examples=SHOWN, **options)
        with pytest.raises(InputError, match="examples_sha256 was"):
            run_study(MOODS, Endpoint(server.url, "m"), tmp_path, examples=SHOWN[:1], **options)
    prompted = [chat for chat in chats(server) if len(chat) > 2]
    assert {chat[-1] for chat in prompted} == {row[name] for row in MOODS for name in ("question", "source_question")}
    (shown,) = {tuple(chat[1:-1]) for chat in prompted}
    assert dict(zip(shown[::2], shown[1::2], strict=True)) == {"A dull 책": "bad", "A kind 친구": "good"}
    accuracy = lines(run, "accuracy")
    assert accuracy.accuracy.to_dict() == {"source": 0, "source-prompted": 75, "base": 0, "prompt": 75}


@pytest.mark.parametrize(("added", "won"), [(10, 5), (-4, 15)])
def test_what_examples_add_in_english_too_is_not_counted_as_won_back(tmp_path, added, won):
    rows = [{"question": f"{n} 번 word?", "source_question": f"Word {n}?", "answer": f"w{n}"} for n in range(40)]

    def respond(chat):
        """Right in 30 rows in English and in 10 mixed. Examples add 15 to the mixed."""
        n, english = int("".join(filter(str.isdigit, chat[-1]))), chat[-1].startswith("Word")
        return (
            f"w{n}" if n < {(1, 0): 30, (1, 1): 30 + added, (0, 0): 10, (0, 1): 25}[english, len(chat) > 2] else "none"
        )

    with served(respond) as server:
        run = run_study(rows, Endpoint(server.url, "m"), tmp_path, methods=["prompt"])
    (ranked,) = run.table("ranking").query("subset == 'all'").itertuples()
    assert (ranked.correct_gain, ranked.won_back) == approx((100 * 15 / 40, 100 * won / 20))


def test_no_example_leaks_the_fact_of_the_row_that_it_is_shown_for(tmp_path):
    asked = {"question": "What is the capital of 프랑스?", "answer": "Paris", "group": "france", "split": "test"}
    leaking = [
        {"question": "프랑스 has which seat of government?", "answer": "The city of light", "group": "france"},
        {"question": "What is the capital of 프랑스", "answer": "Lutetia"},
        {"question": "Where is the 에펠탑?", "answer": "paris"},
        {"question": "Paris is in which 나라?", "answer": "France"},
    ]
    fair = {"question": "Who wrote 햄릿?", "answer": "Shakespeare"}
    rows = [asked, *(row | {"split": "dev"} for row in (*leaking, fair))]
    with served(lambda _: "?") as server:
        run_study(rows, Endpoint(server.url, "m"), tmp_path, methods=["prompt"])
    shown = {chat[-1]: chat[1:-1] for chat in chats(server) if len(chat) > 2}
    assert shown[asked["question"]] == list(fair.values())
    assert len(shown) == len(rows) and not any(question in examples for question, examples in shown.items())


def test_trivia_is_never_shown_for_another_task(tiny_lab, tmp_path):
    for rows, settings in ((MOODS, {"answer_type": "label"}), (MOODS, {"system_prompt": "Rate it."}), (CAPITALS, {})):
        with pytest.raises(MethodError, match="give a file of them as --examples"):
            run_study(rows, tiny_lab, tmp_path, methods=["prompt"], **settings)
    with pytest.raises(InputError, match="Add --method prompt"):
        run_study(MOODS, tiny_lab, tmp_path, examples=SHOWN)


def test_on_an_endpoint_translate_asks_its_translation_up_to_the_question_mark(tmp_path):
    def respond(chat):
        return "Who wrote Hamlet? I hope this helps." if "translator" in chat[0] else f"Said to: {chat[-1]}"

    class Mine(CustomTask):
        def samples(self):
            return [{}]

        def request(self, sample):
            return Request(question="Who wrote 햄릿?")

        def score(self, sample, answer):
            return {}

    with served(respond) as server:
        endpoint = Endpoint(server.url, "m")
        for name, data in {"rows": [{"question": "Who wrote 햄릿?"}], "task": Mine()}.items():
            (record,) = run_study(data, endpoint, tmp_path / name, methods=["translate"]).run.records
            assert record.answers["translate"].text == "Said to: Who wrote Hamlet?"
        assert not endpoint.methods
        for method in ("canvas", "combined"):
            with pytest.raises(InputError, match="such as prompt and translate"):
                run_study(MOODS, endpoint, tmp_path / "no", methods=[method])
        with pytest.raises(InputError, match="likelihood needs a local model"):
            run_study(CAPITALS, endpoint, tmp_path / "no", answer_by="likelihood")


@pytest.fixture
def asked(tiny_lab, monkeypatch):
    """The text of each prompt that the engine answers, and whether it has options."""
    seen, real = [], pipeline.steps

    def steps(network, questions, *more, **options):
        seen.extend((network.chat.spelling(each.prompt.ids), bool(each.options)) for each in questions)
        return real(network, questions, *more, **options)

    monkeypatch.setattr(pipeline, "steps", steps)
    return seen


def test_by_likelihood_every_variant_gives_an_option_that_it_was_never_shown(tiny_lab, tmp_path, asked):
    def stern(case):
        answer = yield from case.ask(case.request.question, system_prompt="Be right.")
        return Choice(answer, "stern", "It has its own system prompt.")

    shown = [{"question": "Who wrote 햄릿?", "answer": "B", "options": ["Marlowe", "Shakespeare"]}]
    methods = ["prompt", "translate", "restate", "none", stern]
    rows = [*CAPITALS, {"question": "Why 왜?", "answer": "Because"}]
    run = run_study(rows, tiny_lab, tmp_path / "run", answer_by="likelihood", methods=methods, examples=shown, timed=1)
    (refused,) = (record for record in run.run.records if record.skipped)
    assert "no options" in refused.skipped
    for record in (record for record in run.run.records if not record.skipped):
        assert len(record.answers) == 10 and record.answers["none"].logprob == record.answers["base"].logprob
        for answer in record.answers.values():
            assert answer.text == record.texts.options["ABC".index(answer.letter)]
            assert answer.correct == answer.f1 == (answer.text in ("Paris", "the Nile"))
    assert not any("Rhine" in prompt or "Marlowe" in prompt for prompt, _ in asked)
    assert any("Shakespeare" in prompt and by_likelihood for prompt, by_likelihood in asked)
    assert run.score(tmp_path / "again").run.records == run.run.records
    assert not run.table("gain-split").correct_gain_length.any()
    with pytest.raises(InputError, match="needs options or labels"):
        run_study(MOODS, tiny_lab, tmp_path / "open", answer_by="likelihood")


def test_the_source_question_is_shown_the_options_too(tiny_lab, tmp_path, asked):
    run_study(CAPITALS[:1], tiny_lab, tmp_path, max_new_tokens=1)
    assert len(asked) == 2 and all("B. Paris" in prompt for prompt, _ in asked)


def test_a_run_without_text_stores_no_label_and_still_has_macro_f1(tiny_lab, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "load_lab", lambda *_: tiny_lab)
    (tmp_path / "q.json").write_text(json.dumps(MOODS))
    flags = ["bench", "run", "--data", str(tmp_path / "q.json"), "--answer-type", "label", "--answer-by", "likelihood"]
    for name, more in {"open": [], "closed": ["--no-text"]}.items():
        CliRunner().invoke(app, [*flags, "--out", str(tmp_path / name), *more], catch_exceptions=False)
    assert not any("good" in path.read_text() for path in (tmp_path / "closed").iterdir())
    assert open_run(tmp_path / "closed").table("labels").equals(open_run(tmp_path / "open").table("labels"))


def test_rows_are_written_from_the_first_few_on(tiny_lab, tmp_path):
    steps = []
    run_study("everyday", tiny_lab, tmp_path, limit=12, max_new_tokens=1, languages=["ko"], on_progress=steps.append)
    assert [step.message.split()[0] for step in steps] == ["0", "2", "10", "12"]
