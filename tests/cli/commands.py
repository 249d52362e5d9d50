"""The `canvas` command in processes of its own."""

import multiprocessing
import os
import socket
import subprocess
import sys

CANVAS = [sys.executable, "-c", "from canvas_core.cli import main; main()"]


_ON_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return str(free.getsockname()[1])


def _command(words, environment):
    import torch

    from canvas_core.cli import app

    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    os.environ.update(environment)
    app(words, standalone_mode=False)


def started(*words, **environment):
    """The command in a child of this process. Where that is a fork, it need not import torch again."""
    child = multiprocessing.Process(target=_command, args=(list(map(str, words)), environment), daemon=True)
    child.start()
    return child


def in_two_processes(*words):
    """Gives each the environment that torchrun would."""
    group = _ON_LOOPBACK | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": _free_port(), "WORLD_SIZE": "2"}
    children = [started(*words, **group, RANK=rank, LOCAL_RANK=rank, LOCAL_WORLD_SIZE="2") for rank in "01"]
    for child in children:
        child.join(600)
    assert [child.exitcode for child in children] == [0, 0]


def under_torchrun(*words):
    port = _free_port()
    torchrun = ["torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", port]
    done = subprocess.run(
        [sys.executable, "-m", *torchrun, "--no-python", *CANVAS, *map(str, words)],
        env=os.environ | _ON_LOOPBACK,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done
