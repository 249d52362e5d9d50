import pytest

from canvas_core.alignment.encoder import Encoder

LOADED = {}


@pytest.fixture(autouse=True)
def encoder_loaded_once(monkeypatch):
    """Each command makes its own encoder, and loading that takes longer than all the rest."""
    load = Encoder._loaded.func

    def loaded(encoder):
        if encoder.name not in LOADED:
            LOADED[encoder.name] = load(encoder)
        return LOADED[encoder.name]

    monkeypatch.setattr(Encoder, "_loaded", property(loaded))
