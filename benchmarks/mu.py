"""Works out what ships with the small models, so that their first answer need not: μ, and the trial run's verdict.

    python -m benchmarks.mu [MODEL ...] [--source en]

It writes to assets/cached. Run it again after a change of a model's commit, the default system prompt or transformers,
and delete the folders mu and trial there first. Until then, each user's machine works them out for itself.
"""

from typing import Annotated

import typer

from canvas_core import Lab, ModelError
from canvas_core.disk_cache import ship_arrays, shipped_arrays
from canvas_core.engine.accel.trial_run import tried, verdict_key
from canvas_core.engine.hardware import release_memory
from canvas_core.engine.mu import measure_mu, shipped_key, unrelated_prompts
from canvas_core.engine.presets import SMALL_MODELS


def ship(model: str, source: str) -> str:
    # A trainable model is not packed, which would take longer than measuring does.
    network = Lab.load(model, "float32", quantize="none", trainable=True).network
    if not (network.commit and (prompts := unrelated_prompts(network, source))):
        raise typer.BadParameter(f"{model} is not on the Hub, or there are no questions in {source}.")
    if not shipped_arrays("mu", key := shipped_key(network.commit, prompts)):
        ship_arrays("mu", key, {"mu": measure_mu(network, prompts)})
    ship_arrays("trial", verdict_key(network), verdict := tried(network))
    return f"{model} at {network.commit}: {verdict}"


def main(models: Annotated[list[str] | None, typer.Argument()] = None, source: str = "en") -> None:
    for model in models or SMALL_MODELS:
        try:
            print(ship(model, source), flush=True)
        except ModelError as error:
            print(error)
        release_memory()


if __name__ == "__main__":
    typer.run(main)
