"""The `canvas` command in processes of its own."""

import os
import socket
import subprocess
import sys

CANVAS = [sys.executable, "-c", "from canvas_core.cli import main; main()"]


def in_two_processes(*words):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    torchrun = ["torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", port]
    done = subprocess.run(
        [sys.executable, "-m", *torchrun, "--no-python", *CANVAS, *map(str, words)],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done
