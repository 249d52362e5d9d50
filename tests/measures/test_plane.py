import numpy as np
from pytest import approx

from canvas_core.measures.anchor_bias import Plane


def test_the_means_fix_the_axes():
    source, target = np.array([[5.0, 1, 3], [5, 1, -1]]), np.array([[1.0, 1, 1]])
    plane = Plane.through(source, target, mixed=np.array([[4.0, 4, 1]]))
    assert plane.place(source[0]) == approx((1, 0))
    assert plane.place(target[0]) == approx((-1, 0))
    assert plane.place(np.array([4.0, 4, 1])) == approx((0.5, 1.5))


def test_means_on_one_line_span_no_plane():
    a, b = np.array([[1.0, 2]]), np.array([[3.0, 1]])
    assert Plane.through(a, b, a) is None
    assert Plane.through(a, a, b) is None
