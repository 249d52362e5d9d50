import os
import threading

import pytest

from canvas_core import InputError
from canvas_core.files.writer import Writer


def write(path, content=b"ours", command="audit", inputs=(), **more):
    with Writer(command, inputs, **more) as writer:
        writer.write(path, "--html", content)


def test_own_output_is_replaced_and_nothing_is_left_beside_it(tmp_path):
    write(path := tmp_path / "new" / "report.html")
    path.chmod(0o640)
    write(tmp_path / "new" / ".." / "new" / "report.html", b"again")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"again", 0o640)
    assert list(tmp_path.rglob("*")) == [path.parent, path]


def test_an_edited_file_a_copy_and_another_commands_file_are_the_users(tmp_path):
    edited, copy, others = (tmp_path / name for name in ("edited", "copy", "others"))
    write(edited)
    copy.write_bytes(edited.read_bytes())
    edited.write_bytes(b"mine")
    write(others, command="mix")
    for path in (edited, copy, others):
        before = path.read_bytes()
        with pytest.raises(InputError, match=r"is already there.*--overwrite"):
            write(path, b"new")
        assert path.read_bytes() == before
        write(path, b"new", overwrite=True)
        write(path, b"newer")


def test_an_input_is_known_under_any_name_even_if_it_is_our_own_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    write(log := tmp_path / "log.csv")
    (tmp_path / "soft").symlink_to(log)
    (tmp_path / "hard").hardlink_to(log)
    (tmp_path / "folder").symlink_to(tmp_path)
    for name in ("log.csv", "soft", "hard", "folder/log.csv", "absent/../log.csv", "~/log.csv"):
        with pytest.raises(InputError, match="one of the command's inputs"):
            write(type(log)(name), b"new", inputs=[log])
    assert log.read_bytes() == b"ours"


def test_an_input_folder_takes_a_report_but_no_file_that_would_be_read_as_its_own(tmp_path):
    write(tmp_path / "report.html", inputs=[tmp_path])
    with pytest.raises(InputError, match="in a folder that the command reads"):
        write(tmp_path / "results-0002.jsonl", inputs=[tmp_path])


def test_a_link_is_followed_and_an_empty_file_is_filled(tmp_path):
    (real := tmp_path / "real").touch()
    (link := tmp_path / "link").symlink_to(real)
    write(link)
    assert link.is_symlink() and real.read_bytes() == b"ours"


def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    read = []
    (reader := threading.Thread(target=lambda: read.append(pipe.read_bytes()))).start()
    write(pipe)
    reader.join()
    assert read == [b"ours"] and pipe.is_fifo()


def test_one_refusal_or_failure_leaves_every_file_as_it_was(tmp_path):
    write(own := tmp_path / "own")
    late = tmp_path / "late"
    with pytest.raises(InputError, match="is already there"), Writer("audit") as writer:
        for path in (own, tmp_path / "new" / "file", late):
            writer.write(path, "--csv", b"new")
        late.write_bytes(b"saved while the command worked")
    with pytest.raises(KeyboardInterrupt), Writer("audit") as writer:
        writer.open(own, "--csv").write(b"half")
        raise KeyboardInterrupt
    assert own.read_bytes() == b"ours" and sorted(tmp_path.iterdir()) == [late, own]


def test_without_a_ledger_the_file_is_still_written(tmp_path, monkeypatch):
    (tmp_path / "state").write_text("a file in the folder's place")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    write(tmp_path / "report")
    assert (tmp_path / "report").read_bytes() == b"ours"
