import torch

from canvas_core.engine.edit import BatchEdit, Edit


def test_each_row_gets_its_own_edit_at_its_own_layers_and_tokens():
    ones = torch.ones(2, 1)
    pull = Edit(torch.tensor([True, False]), range(1, 3), keep=0.5, add=3 * ones, alpha=0.5)
    shift = Edit(torch.tensor([True]), range(2, 4), keep=1, add=ones, alpha=1, after=lambda layer, hidden: hidden + 5)
    edit = BatchEdit([None, pull, shift], [slice(0, 2), slice(0, 2), slice(1, 2)], width=3)
    hidden = torch.full((3, 3, 1), 10.0)

    assert edit.layers == range(1, 4)
    assert edit(1, hidden)[..., 0].tolist() == [[10, 10, 10], [8, 10, 10], [10, 10, 10]]
    assert edit(2, hidden)[..., 0].tolist() == [[10, 10, 10], [8, 10, 10], [10, 11, 15]]
    assert edit(3, hidden)[..., 0].tolist() == [[10, 10, 10], [10, 10, 10], [10, 11, 15]]
    assert hidden.unique().tolist() == [10]
