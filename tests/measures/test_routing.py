import numpy as np

from canvas_core.measures.routing import routing_similarity


def test_worked_example():
    a = np.array([[0.5, 0.5, 0, 0], [0.5, 0.5, 0, 0], [0.75, 0.25, 0, 0]])
    b = np.array([[0.5, 0, 0.5, 0], [0, 0, 0.5, 0.5], [0.25, 0.75, 0, 0]])
    cosine, jaccard = routing_similarity(a, b)
    np.testing.assert_allclose(cosine, [0.5, 0, 0.6])
    np.testing.assert_allclose(jaccard, [1 / 3, 0, 1])
