"""Runs app.py under the real `spaces` package. The model is placed on its imitation of CUDA, as in a Space.

Only the GPU is missing: a worker moves the weights to the CPU instead. Some words in a question make the worker fail.
"""

import os
import runpy

import torch

# `spaces` reads these, and a CPU build lacks them.
torch.version.cuda = torch.version.cuda or "13.0"
torch._C._cuda_init = getattr(torch._C, "_cuda_init", None)
torch.cuda._is_in_bad_fork = getattr(torch._C, "_cuda_isInBadFork", bool)

from spaces.zero import torch as imitation  # noqa: E402
from spaces.zero.torch.patching import cuda_aliases  # noqa: E402

from canvas_core.alignment.encoder import Encoder  # noqa: E402
from canvas_core.engine.network import Network  # noqa: E402
from canvas_core.lab import Lab  # noqa: E402
from canvas_core.methods import dictionary  # noqa: E402

SERVER = os.getpid()
stream, forward, made = Lab.stream, Network.forward, Network.__post_init__
index, load_encoder, networks = dictionary.Dictionary.index, Encoder._loaded.func, []


def move_to_the_cpu(callback):
    for stand_in, weights in cuda_aliases.items():
        stand_in.data = weights
    for network in networks:
        network.device = torch.device("cpu")


def faulty_stream(lab, request, **options):
    question = request.question
    if "crash" in question:
        os._exit(1)
    if "bug" in question:
        raise KeyError(question)
    if "huge" in question:
        raise torch.OutOfMemoryError("CUDA out of memory")
    return stream(lab, request, **options)


def forward_in_a_worker(network, *args, **options):
    assert os.getpid() != SERVER, "the server itself has no GPU"
    return forward(network, *args, **options)


def load_in_the_server(encoder):
    print("Loaded the aligner in the", "server" if os.getpid() == SERVER else "worker")
    return load_encoder(encoder)


def index_in_the_server(words, report):
    print("Indexed in the", "server" if os.getpid() == SERVER else "worker")
    return index(words, report)


Encoder._loaded.func = load_in_the_server
dictionary.WORDS, dictionary.Dictionary.index = 300, index_in_the_server
Lab.stream, Network.forward = faulty_stream, forward_in_a_worker
Network.__post_init__ = lambda network: networks.append(network) or made(network)
imitation.pack = lambda: print("Placed on the GPU:", imitation.size()) or 0
imitation.init, imitation.move = lambda _: None, move_to_the_cpu
runpy.run_path("app.py", run_name="__main__")
