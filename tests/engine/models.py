"""Tiny models that the engine's tests share, and what they compare answers with."""

from functools import cache

from numpy.testing import assert_allclose
from pytest import approx

from benchmarks.plain import Plain
from canvas_core import Lab


@cache
def lab_of(folder):
    """Loaded once for all tests, so a test must leave it as it was."""
    return Lab.load(folder)


@cache
def plain_of(folder):
    return Plain(folder, device=lab_of(folder).info.device)


def assert_same_outcome(found, expected, near=1e-3):
    assert list(found.variants) == list(expected.variants)
    for name, wanted in expected.variants.items():
        variant = found.variants[name]
        assert (variant.generation.ids, variant.generation.finish) == (wanted.generation.ids, wanted.generation.finish)
        assert variant.generation.logprobs == approx(wanted.generation.logprobs, abs=near)
        assert_allclose(variant.profile.span, wanted.profile.span, rtol=1e-3, atol=1e-3)
        assert (variant.lean is None) == (wanted.lean is None)
        if wanted.lean is not None:
            assert_allclose(variant.lean, wanted.lean, rtol=0, atol=near)
