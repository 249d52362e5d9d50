import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from canvas_core import InputError
from canvas_core.tasks.crossturn import authors
from canvas_core.tasks.crossturn.conditions import Condition, Plan, choose
from canvas_core.tasks.crossturn.conversations import load_conversations, read_versions, select
from tests.needs import shared_file

HELLO = {"id": "a", "language": "en", "messages": [{"role": "user", "content": "Hi"}]}


def saved(folder, *lines, name="mine.jsonl", encoding="utf-8"):
    (folder / name).write_text("".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines), encoding)
    return str(folder / name)


def test_conditions_by_group_family_and_name():
    available = load_conversations("examples").conditions
    assert [len(choose([name], available)) for name in ("main", "all", "x", "EN→X", "x_to_y")] == [13, 25, 4, 4, 12]
    assert choose(["ZH->de", "baseline_es", "en"], available) == (("en", "en"), ("es", "es"), ("zh", "de"))
    with pytest.raises(InputError, match="no condition 'ko_to_en'"):
        choose(["ko_to_en"], available)


@pytest.mark.parametrize(("turn", "languages"), [(-1, "ddddE"), (2, "dEEEE"), (3, "ddEEE"), (-2, "dddEE"), (6, None)])
def test_the_switch_may_be_at_any_turn(turn, languages):
    dinner = load_conversations("examples").items["dinner"]
    turns = dinner.turns(Condition("de", "en"), turn)
    versions = {"d": dinner.versions["de", "de"], "E": dinner.versions["en", "en"]}
    assert turns == (languages and tuple(versions[code][index] for index, code in enumerate(languages)))


def test_a_smaller_sample_is_the_start_of_a_larger_one_with_whole_conversations():
    def ids(**settings):
        groups = select(load_conversations("examples"), Plan(conditions=["en", "de_to_en"], **settings))
        return [[row.id for row in group] for group in groups]

    assert ids(limit=2) == ids()[:2] and all(len(group) == 2 for group in ids())
    assert ids(seed=1) != ids() and sorted(ids(seed=1)) == sorted(ids())
    assert ids(lengths=["medium"], switch_at=[3]) == [["running/baseline_en", "running/de_to_en@3"]]


def test_the_conditions_that_are_built_are_the_authors_own_files(tmp_path):
    folder = shared_file("crossturn/data/experiments")
    for name, digest in authors.SHA256.items():
        assert hashlib.sha256((folder / name).read_bytes()).hexdigest() == digest
        (tmp_path / name).symlink_to(folder / name)
    built = load_conversations(str(tmp_path))
    files = list(folder.glob("*_to_*.jsonl"))
    assert len(files) == 12 and built.by_authors
    for version in (version for path in files for version in read_versions(path)):
        assert built.items[version.id].turns(version.condition) == version.turns
    assert len(select(built, Plan(conditions=["en"], lengths=["short"]))) == 44
    assert load_conversations(str(folder / "zh_to_de.jsonl")).conditions == {("zh", "de")}


def test_the_download_is_checked_by_its_hash(tmp_path, monkeypatch):
    line = {"QUESTION_ID": "a" * 24, "CONVERSATION": HELLO["messages"]}
    saved(tmp_path, line, name="baseline_en.jsonl")
    digest = hashlib.sha256((tmp_path / "baseline_en.jsonl").read_bytes()).hexdigest()
    monkeypatch.setattr(authors.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(authors, "URL", f"http://127.0.0.1:{server.server_port}/")
        try:
            monkeypatch.setattr(authors, "SHA256", {"baseline_en.jsonl": "0" * 64})
            with pytest.raises(InputError, match="another SHA-256 hash"):
                load_conversations("crossturn")
            monkeypatch.setattr(authors, "SHA256", {"baseline_en.jsonl": digest})
            assert list(load_conversations("crossturn").items) == ["a" * 24]
        finally:
            server.shutdown()


def test_every_form_of_a_file_has_the_same_hash(tmp_path):
    german = HELLO | {"language": "German", "messages": [{"role": "User", "content": "Grüß dich"}]}
    clean = load_conversations(saved(tmp_path, HELLO, german)).sha256
    for encoding in ("utf-8-sig", "utf-16"):
        assert (
            load_conversations(saved(tmp_path, german | {"language": "de"}, HELLO, encoding=encoding)).sha256 == clean
        )
    parts = [
        {"role": "system", "content": ""},
        {"role": "user", "content": [{"type": "text", "text": "Gru\u0308ß dich"}]},
    ]
    assert load_conversations(saved(tmp_path, HELLO, german | {"messages": parts})).sha256 == clean
    pasted = german | {"messages": [{"role": "user", "content": "Grüß\xa0dich\n"}]}
    assert load_conversations(saved(tmp_path, HELLO, pasted)).sha256 == clean
    assert load_conversations(saved(tmp_path, HELLO, german | {"rubric": "Is it kind?"})).sha256 != clean


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (HELLO, "comes a second time"),
        (HELLO | {"language": "de", "messages": HELLO["messages"] * 3}, "has 3 turns in DE, but 1"),
        (HELLO | {"language": "Elvish"}, "line 2: Unknown language"),
        (HELLO | {"id": None}, 'line 2: "id" is missing'),
        (HELLO | {"messages": "Hi"}, "must be a list of turns"),
        (HELLO | {"messages": ["Hi"]}, "Turn 1 is not an object"),
        (HELLO | {"messages": [{"role": "tool", "content": "Hi"}]}, "not 'tool'"),
        (HELLO | {"messages": [{"role": "system", "content": "Hi"}]}, "only system turns"),
        (HELLO | {"messages": [{"role": "user", "content": " "}]}, "Turn 1 is empty"),
        (HELLO | {"messages": HELLO["messages"] * 201}, "the limit is 200"),
        (HELLO | {"pass_criteria": "maybe"}, "YES or NO"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, second, cause):
    with pytest.raises(InputError, match=cause):
        load_conversations(saved(tmp_path, HELLO, second))
