import json
import logging
import os
import re
import shutil
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from huggingface_hub import constants
from huggingface_hub.utils import httpx

from canvas_core import InputError, Lab, ModelError
from canvas_core.engine import hardware, loader
from canvas_core.engine.presets import PRESETS, SMALL_MODELS
from tests.conftest import SMALLEST_REAL_MODEL
from ui.hosting.host import ModelHost
from ui.markup import masthead


class RefusingHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        status, code = {
            "gated": (403, "GatedRepo"),
            "missing": (404, "RepoNotFound"),
            "blocked": (403, "Other"),
            "young": (404, "RevisionNotFound"),
            "down": (503, "Other"),
            "busy": (429, "Other"),
        }[self.path.split("/")[2]]
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def refusing_hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), RefusingHub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{hub.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(time, "sleep", lambda _: None)  # between the client's retries
        yield hub
        hub.shutdown()


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("lab/gated", "^Cannot load lab/gated: it is gated"),
        ("lab/missing", "it is unknown"),
        ("lab/blocked", "HTTP 403"),
        ("/no/such/folder", "it is unknown"),
        ("lab/young", "no revision 'v9'"),
        ("lab/down", r": the Hub is down \(HTTP 503\)\. Try again"),
        ("lab/busy", r": the Hub has had too many requests \(HTTP 429\)\. Try again"),
    ],
)
def test_the_hubs_refusals_are_told_apart(refusing_hub, name, said):
    with pytest.raises(ModelError, match=said):
        Lab.load(name, revision="v9" if name == "lab/young" else None)


def test_a_hub_that_cannot_be_reached_is_not_blamed_on_the_name(refusing_hub):
    refusing_hub.shutdown()
    refusing_hub.server_close()
    with pytest.raises(ModelError, match=r"lab/any: the Hub cannot be reached.*try again\.$"):
        Lab.load("lab/any")


@pytest.fixture
def folder(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder(), tmp_path / "model")


@pytest.mark.parametrize(
    ("model_type", "cause"), [("t5", "not a causal language model"), ("no-such-type", "unsupported.*no-such-type")]
)
def test_other_architectures_are_unsupported(folder, model_type, cause):
    (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    with pytest.raises(ModelError, match=cause):
        Lab.load(folder)


def test_a_folder_without_a_model_says_so(tmp_path):
    with pytest.raises(ModelError, match=r"no config\.json"):
        Lab.load(tmp_path)


def test_cut_off_weights_are_named(folder):
    os.truncate(folder / "model.safetensors", 1000)
    with pytest.raises(ModelError, match="cannot be downloaded or read"):
        Lab.load(folder)


def test_a_connection_that_drops_during_the_download_is_named(folder, monkeypatch):
    def drop(*_):
        raise httpx.ReadError("Connection reset by peer")

    monkeypatch.setattr(loader.hub, "locate", lambda *_: ("main", False))
    monkeypatch.setattr(loader.hub, "download_weights", drop)
    with pytest.raises(ModelError, match="the Hub cannot be reached"):
        Lab.load(folder)


def test_missing_weights_are_refused_not_filled_with_noise(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 9}))
    with pytest.raises(ModelError, match="lack"):
        Lab.load(folder)


def test_a_model_too_large_is_refused_before_its_weights_are_read(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"intermediate_size": 2**33}))
    with pytest.raises(ModelError, match=r"not enough memory: it needs .* GB"):
        Lab.load(folder)


def test_with_no_name_the_first_working_preset_is_used_and_named(folder, tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr(loader, "PRESETS", (str(tmp_path), str(folder)))
    monkeypatch.setattr(loader.log, "handle", lambda record: said.append(record.getMessage()))
    loader.log.setLevel(logging.INFO)
    info = Lab.load().info
    assert info.name == str(folder)
    assert [str(tmp_path) in reason for reason in info.passed_over] == [True]
    assert str(folder) in said[-1]
    assert "not the first choice" in said[-1]


@pytest.mark.parametrize(("free", "place"), [(10e9, 0), (4.5e9, 1), (2.5e9, 2)], ids=["16 GB", "8 GB", "busy 8 GB"])
def test_an_ordinary_laptop_has_room_for_a_multilingual_preset(free, place):
    fitting = [name for name, size in PRESETS.items() if size.bytes_needed() <= free]
    assert fitting[0] == list(PRESETS)[place]
    assert "granite" in fitting[0]
    assert fitting[0] in SMALL_MODELS


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    """Puts a stand-in for NVIDIA's program on the path, beside a torch that sees no GPU."""
    if sys.platform == "win32":
        pytest.skip("the stand-in is a shell script")

    def install(script, cuda):
        (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setattr(torch.version, "cuda", cuda)

    return install


@pytest.mark.parametrize(
    ("script", "cuda", "said"),
    [
        ("echo 'NVIDIA A10, 535.104.05'", "13.0", "A10: .*CUDA 13.0, which needs driver 580.* 535.104.05. Update"),
        ("echo 'NVIDIA A10, 580.65'", None, "built without CUDA. Install"),
        ("echo 'NVIDIA A10, 580.65'", "13.0", "torch.cuda.init"),
        ("exit 9", "13.0", "does not answer"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_named_with_the_remedy(nvidia_smi, folder, script, cuda, said):
    nvidia_smi(script, cuda)
    lab = Lab.load(folder)
    assert re.search(said, lab.info.unused_gpu)
    assert "GPU not used" in masthead.status(ModelHost(lab))
    with pytest.raises(InputError, match=said):
        Lab.load(folder, device="cuda")


def test_a_gpu_that_was_turned_down_is_not_remarked_on(nvidia_smi, folder, monkeypatch):
    nvidia_smi("echo 'NVIDIA A10, 535.104.05'", "13.0")
    assert Lab.load(folder, device="cpu").info.unused_gpu is None
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert Lab.load(folder).info.unused_gpu is None


def test_the_environment_names_a_model_and_never_falls_back(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("CANVAS_MODEL", str(folder))
    assert Lab.load().info.name == str(folder)
    monkeypatch.setenv("CANVAS_MODEL", str(tmp_path))
    with pytest.raises(ModelError):
        Lab.load()


@pytest.mark.parametrize(("fast", "expected"), [(True, torch.bfloat16), (False, torch.float32)])
def test_auto_precision_follows_the_cpu(monkeypatch, fast, expected):
    monkeypatch.setattr(hardware, "cpu_has_fast_bfloat16", lambda: fast)
    assert hardware.choose_dtype("auto", torch.device("cpu")) == expected


def test_a_torch_that_does_not_say_what_the_cpu_has_gets_float32(monkeypatch):
    for name in ("_is_avx512_bf16_supported", "_is_amx_tile_supported"):
        monkeypatch.delattr(torch.cpu, name)
    assert hardware.choose_dtype("auto", torch.device("cpu")) == torch.float32


@pytest.mark.parametrize("options", [{"dtype": "int3"}, {"device": "tpu"}, {"device": "cuda:99"}])
def test_unknown_precision_or_device(folder, options):
    with pytest.raises(InputError, match=next(iter(options.values()))):
        Lab.load(folder, **options)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_stays_near_float32(folder, tiny_lab, dtype):
    half, full = (
        lab.compare("Who wrote 오만과 편견?", max_new_tokens=2) for lab in (Lab.load(folder, dtype), tiny_lab)
    )
    assert half.model.dtype == dtype
    assert half.gamma == pytest.approx(full.gamma, abs=0.05)


@pytest.mark.slow
def test_a_first_download_reports_its_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    steps = []
    Lab.load(
        SMALLEST_REAL_MODEL,
        trainable=True,
        on_progress=lambda step: steps.append((step.message.split()[0], step.fraction)),
    )
    assert list(dict.fromkeys(stage for stage, _ in steps)) == ["Looking", "Downloading", "Loading", "Warming"]
    assert any(0 < fraction < 1 for stage, fraction in steps if stage == "Downloading")
    shutil.rmtree(tmp_path)
