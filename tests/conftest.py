import gc
import os
import sys
from functools import cache

import pytest

SMALLEST_REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# Python's usual rate spends an eighth of the time on walking the libraries, word lists and runs that stay for good.
gc.set_threshold(100_000, 10, 20)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Puts the browser's tests last: they share one Chromium, and no other event loop can run beside Playwright's."""
    items.sort(key=lambda item: item.path.parent.name == "browser")


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def no_warming_of_every_dashboard():
    """A server's first dashboard starts a thread that draws all the others, which would run on through later tests."""
    with pytest.MonkeyPatch.context() as patch:
        if tab := sys.modules.get("ui.results.tab"):
            patch.setattr(tab.render, "warming", lambda runs: ())
        yield


@pytest.fixture(scope="session", autouse=True)
def no_model_from_the_environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CANVAS_MODEL", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def uploads_outside_the_users_cache(tmp_path_factory):
    os.environ["CANVAS_UPLOADS"] = str(tmp_path_factory.mktemp("uploads"))  # for good, since the sweeper goes on


@pytest.fixture(scope="session", autouse=True)
def ledger_outside_the_users_folders(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    """Gives the folder of a family's tiny random model."""
    from benchmarks.tiny_models import save_tiny_model

    return cache(lambda family="llama": save_tiny_model(tmp_path_factory.mktemp(family), family))


@pytest.fixture(scope="session")
def tiny_lab(tiny_folder):
    from canvas_core import Lab

    return Lab.load(tiny_folder())


@pytest.fixture(scope="session")
def real_lab():
    from canvas_core import Lab

    return Lab.load(SMALLEST_REAL_MODEL)
