import pytest

from tests.results.runs import make_runs
from ui.results.library import Library


@pytest.fixture(scope="session")
def added_runs(tmp_path_factory, tiny_folder):
    return make_runs(tmp_path_factory.mktemp("runs"), tiny_folder)


@pytest.fixture(scope="session")
def every_kind(added_runs):
    return Library([added_runs], shipped=()).runs()
