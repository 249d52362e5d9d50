from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.conftest import SMALLEST_REAL_MODEL

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_example_is_stored_without_outputs_and_runs():
    notebook = nbformat.read(ROOT / "examples" / "own_method.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert SMALLEST_REAL_MODEL in code[0].source
    assert not any(cell.outputs or cell.execution_count for cell in code)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": str(ROOT)}}).execute()
    table = [line.split() for output in code[3].outputs for line in output.text.splitlines()]
    assert [row[0] for row in table] == ["base", "canvas", "shift"]
    assert len({row[5] for row in table}) == 3  # each has an anchor bias of its own
