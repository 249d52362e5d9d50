import pytest

from tests.results.runs import make_runs
from ui.results.library import Library


@pytest.fixture(scope="session")
def own_runs(tmp_path_factory, tiny_folder):
    return make_runs(tmp_path_factory.mktemp("runs"), tiny_folder)


@pytest.fixture(scope="session")
def every_kind(own_runs, tmp_path_factory):
    return Library([own_runs], shipped=tmp_path_factory.mktemp("none")).runs()
