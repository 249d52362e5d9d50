"""The measurement of `--reply-in` runs, resumes and reports."""

import re

from benchmarks import reply_in
from tests.needs import shared_file


def test_it_writes_each_reply_once_and_reports_every_set_and_arm(tiny_lab, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(reply_in.Lab, "load", lambda *_, **__: tiny_lab)
    out = tmp_path / "replies.jsonl"
    words = [str(shared_file("ola").parent), str(out), "--count", "4", "--tokens", "3", "--arms", *reply_in.ARMS]
    reply_in.main(["run", *words])
    written = out.read_text("utf-8").splitlines(keepends=True)
    out.write_text("".join(written[:-3]), "utf-8")
    reply_in.main(["run", *words])
    assert sorted(out.read_text("utf-8").splitlines(keepends=True)) == sorted(written)
    reply_in.main(["report", *words])
    printed = capsys.readouterr().out
    assert all(f"{name}: 1 prompts" in printed for name in reply_in.SETS)
    assert re.findall(r"^  (\w+)", printed.partition("all: 4 prompts")[2], re.MULTILINE) == list(reply_in.ARMS)
