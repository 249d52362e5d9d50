"""The background similarity that ships is the measured one, and no other weights ever get it."""

import pytest
from numpy.testing import assert_allclose

from canvas_core import Lab
from canvas_core.disk_cache import shipped_arrays
from canvas_core.engine import mu
from canvas_core.engine.accel import trial_run
from canvas_core.engine.mu import measure_mu, mu_from, unrelated_prompts
from tests.conftest import SMALLEST_REAL_MODEL


@pytest.mark.slow
def test_what_ships_is_what_measuring_gives_today(real_lab, monkeypatch):
    """If this fails, the default system prompt or the model has changed: see benchmarks/mu.py."""
    prompts = unrelated_prompts(real_lab.network, "en")
    measured = measure_mu(real_lab.network, prompts)
    monkeypatch.setattr(mu, "cached_arrays", lambda *_: pytest.fail("It is not shipped."))
    assert_allclose(mu_from(real_lab.network, prompts), measured, atol=1e-4)


@pytest.mark.slow
def test_other_weights_or_other_prompts_are_measured(real_lab, monkeypatch):
    monkeypatch.setattr(mu, "cached_arrays", lambda *_: {"mu": "measured"})
    prompts = unrelated_prompts(real_lab.network, "en")
    assert mu_from(real_lab.network, prompts[1:]) == "measured"
    assert mu_from(Lab.load(SMALLEST_REAL_MODEL, quantize="int8", trainable=True).network, prompts) == "measured"
    monkeypatch.setattr(real_lab.network, "commit", "0" * 40)
    assert mu_from(real_lab.network, prompts) == "measured"


@pytest.mark.slow
def test_the_verdict_that_ships_is_the_trials_own():
    network = Lab.load(SMALLEST_REAL_MODEL, trainable=True).network
    shipped = shipped_arrays("trial", trial_run.verdict_key(network))
    assert {name: bool(value) for name, value in shipped.items()} == trial_run.tried(network)
