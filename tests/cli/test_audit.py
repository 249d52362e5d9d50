import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchmarks.audit import benchmark_rates, reference_rates
from canvas_core import InputError
from canvas_core.audit.report import AuditReport
from canvas_core.cli import app
from canvas_core.data_files import ASSETS
from tests.needs import shared_file

EXAMPLE = ASSETS / "chat_log.jsonl"
SAMPLE = Path(__file__).parents[1] / "samples" / "audit-v1.json"
SPANISH, ENGLISH = "Tu paquete llega el jueves por la mañana.", "Your parcel will arrive on the day after tomorrow."


def audit(*words):
    return CliRunner().invoke(app, ["audit", *map(str, words)], catch_exceptions=False)


def figures(*words):
    return json.loads(audit(*words, "--json").stdout)


def log_of(folder, *records):
    (path := folder / "log.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def chat(*texts):
    return {"messages": [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]}


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_example_has_the_faults_that_were_put_into_it():
    report = figures(EXAMPLE)
    overall = report["overall"]
    assert [overall[key] for key in ("replies", "judged", "wrong_language", "wrong_script")] == [24, 24, 5, 1]
    assert overall["fidelity_low"] < overall["fidelity"] == 75 < overall["fidelity_high"]
    assert report["by_language"]["zh"]["line_pass_rate"] == 0
    assert [report["by_language"]["hi"][key] for key in ("word_replies", "word_pass_rate")] == [
        6,
        pytest.approx(500 / 6),
    ]
    assert report["by_writing"]["hi-Latn+en"]["wrong_script"] == 1
    assert {key: each["fidelity"] for key, each in report["by_switch"].items()} == {
        "en_to_es": 100,
        "en_to_fr": 100,
        "es_to_en": 0,
        "ko_to_en": 100,
    }
    assert report["by_direction"]["to_english"]["in_earlier_language"] == 1
    assert (report["mixing"]["switches"]["count"], report["mixing"]["switches"]["n"]) == (4, 6)
    assert report["confusions"][0] == {"wanted": "Hindi in Latin letters", "reply": "English", "replies": 2}
    faults = {example["place"]: example["fault"] for example in report["worst"]}
    assert [faults[f"line {at}"] for at in (2, 3, 7, 12)] == [
        "wrong_language",
        "wrong_script",
        "english_words",
        "wrong_line",
    ]


def test_the_stored_sample_opens_whole():
    stored = json.loads(SAMPLE.read_bytes())
    assert AuditReport.model_validate(stored).model_dump(mode="json") == stored


def test_the_printed_report_and_the_files(tmp_path):
    printed = audit(EXAMPLE, "--csv", tmp_path / "out", "--html", tmp_path / "report.html").stdout
    page = (tmp_path / "report.html").read_text("utf-8")
    for shown in (printed, page):
        assert "75.0% of 24 replies" in shown and "Spanish → English" in shown and "Refund kitne din" in shown
    row = rows_of(tmp_path / "out" / "replies.csv")[3]
    assert (row["place"], row["verdict"], row["wanted_script"], row["reply_shares"]) == (
        "line 3",
        "wrong_script",
        "Latin",
        "hi:1.00",
    )
    assert rows_of(tmp_path / "out" / "languages.csv")[-1]["fidelity"] == "75.0"
    audit(EXAMPLE, "--csv", tmp_path / "alone.csv")
    assert (tmp_path / "alone.csv").read_bytes() == (tmp_path / "out" / "replies.csv").read_bytes()


def test_no_text_keeps_words_out_of_every_output(tmp_path):
    log = log_of(
        tmp_path,
        {"id": "zebra", **chat("¿Dónde está mi zebra de peluche?", f"{ENGLISH} The zebra is in it.")},
        {"language": "ko", "completion": "주문하신 zebra 상품은 내일 오전에 도착할 예정입니다."},
        {"language": "zebra", "completion": "zebra"},
    )

    def outputs(*flags):
        files = ("--csv", tmp_path / "out", "--html", tmp_path / "out" / "report.html")
        printed = [audit(log, *files, *flags, *more).output for more in ((), ("--json",))]
        return printed + [path.read_text("utf-8") for path in (tmp_path / "out").iterdir()]

    assert sum("zebra" in output for output in outputs()) == 5
    assert not any("zebra" in output for output in outputs("--no-text"))
    assert len(figures(log, "--no-text")["worst"]) == 2


def test_text_stays_text(tmp_path):
    log = log_of(tmp_path, chat("=SUM(1) ¿dónde está mi paquete?", f"<script>go()</script>[bold]\x1b[2J {ENGLISH}"))
    printed = audit(log, "--csv", tmp_path, "--html", tmp_path / "report.html").stdout
    assert "[bold]\\x1b[2J" in printed and "\x1b" not in printed
    assert "&lt;script&gt;go()" in (tmp_path / "report.html").read_text("utf-8")
    assert all(rows_of(tmp_path / name)[0]["message"].startswith("'=") for name in ("replies.csv", "worst.csv"))


def test_fail_under(tmp_path):
    assert [audit(EXAMPLE, "--fail-under", least).exit_code for least in (75, 75.1)] == [0, 1]
    failed = audit(log_of(tmp_path, chat("42", "43")), "--fail-under", 0, "--json")
    assert failed.exit_code == 1 and "No reply could be judged" in failed.stderr
    assert json.loads(failed.stdout)["overall"]["fidelity"] is None


def test_a_named_language_and_groups(tmp_path):
    log = log_of(
        tmp_path,
        {"model": "a", "language": "es-MX", "prompt": "Where is my parcel?", "completion": SPANISH},
        {"model": "b", "language": "Spanish", "completion": ENGLISH},
        {"model": "b", "language": "hi", "prompt": "Mera order kab aayega?", "completion": "Kal tak aa jayega."},
        {"model": "b", "language": "", "prompt": "Where is my parcel?", "completion": ENGLISH},
    )
    groups = figures(log, "--by", "Model")["by_group"]
    found = {name: {code: each["fidelity"] for code, each in groups[name]["by_language"].items()} for name in groups}
    assert found == {"a": {"es": 100}, "b": {"es": 0, "hi": 100, "en": 100}}


def test_history_is_not_counted_again(tmp_path):
    texts = ["¿Cuándo llega mi paquete?", ENGLISH, "And can I pick it up myself?", ENGLISH]
    request = {"request": chat(*texts[:3]), "response": {"choices": [{"message": chat(*texts)["messages"][-1]}]}}
    assert figures(log_of(tmp_path, chat(*texts)))["overall"]["replies"] == 2
    for record, flags in ((chat(*texts), ["--last-reply"]), (request, [])):
        report = figures(log_of(tmp_path, record), *flags)
        assert report["overall"]["replies"] == report["by_switch"]["es_to_en"]["judged"] == 1


def test_bad_lines_are_counted_and_named(tmp_path):
    log = log_of(tmp_path, chat("¿Cuándo llega mi paquete?", SPANISH), *[{"note": 1}] * 1_200)
    report = figures(log)
    assert (report["bad_line_count"], report["bad_lines"][0]["place"]) == (1_200, "line 2")
    assert "These are the first 10 of 1,200" in audit(log).stdout


def test_bad_input_is_explained_and_nothing_is_lost(tmp_path):
    log, earlier = log_of(tmp_path, {"note": 1}), tmp_path / "earlier.html"
    earlier.write_text("kept")
    for words, cause in [
        ([log, "--html", earlier, "--overwrite"], 'no replies that can be read.*Line 1 has no "messages"'),
        ([log, "--html", log], "one of the command's inputs"),
        ([EXAMPLE, "--csv", log], "Cannot write to"),
        ([EXAMPLE, "--fail-under", "nan"], "from 0 to 100"),
        ([EXAMPLE, "--by", "model"], 'a value for "model"'),
        ([tmp_path / "absent.csv"], "No such file"),
    ]:
        with pytest.raises(InputError, match=cause):
            audit(*words)
    assert earlier.read_text() == "kept" and sorted(tmp_path.iterdir()) == [earlier, log]


def test_it_reads_standard_input_without_torch():
    script = "import sys; from canvas_core.cli import main; sys.modules['torch'] = None; main()"
    command = [sys.executable, "-c", script, "audit", "-", "--json"]
    done = subprocess.run(command, input=EXAMPLE.read_bytes(), capture_output=True, check=True)
    assert json.loads(done.stdout)["overall"]["judged"] == 24


def test_one_models_line_pass_rates_agree_with_the_benchmarks_own():
    """benchmarks/audit.py does all three."""
    folder = shared_file("lcb")
    ours, theirs = benchmark_rates(folder / "outputs" / "command-r.csv"), reference_rates(folder)
    for task in ("monolingual", "crosslingual"):
        assert ours[task].mean_line_pass_rate == pytest.approx(theirs["command-r", task, "all"][0], abs=2)
