"""FIA's complexity of a categorisation model in two dimensions, without the package."""

import numpy as np


def similarity_complexity(stimuli, stored, labels, n, c_max):
    """By Gauss-Legendre nodes in c and arcsin √w, with derivatives from a complex step."""
    nodes, weights = np.polynomial.legendre.leggauss(120)
    c, angle = np.meshgrid(c_max * (nodes + 1) / 2, np.pi * (nodes + 1) / 4)
    weights = np.outer(weights, weights) * c_max / 2 * np.pi / 4 * np.sin(2 * angle)
    c, w = c.reshape(-1, 1, 1), np.sin(angle).reshape(-1, 1, 1) ** 2
    first, second = np.moveaxis((stimuli[:, None] - stored) ** 2, -1, 0)

    def root_probabilities(c, w):
        similarity = np.exp(-c * np.sqrt(w * first + (1 - w) * second))
        strength = similarity @ np.equal.outer(labels, np.unique(labels))
        return np.sqrt(strength / strength.sum(-1, keepdims=True)).reshape(len(c), -1)

    steps = [root_probabilities(c + 1e-20j, w), root_probabilities(c, w + 1e-20j)]
    factor = 2 * np.sqrt(n) * np.stack(steps, axis=-1).imag / 1e-20
    roots = np.linalg.svd(factor, compute_uv=False).prod(1)
    return np.log(weights.ravel() @ roots / (2 * np.pi))
