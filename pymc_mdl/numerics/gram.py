"""Linear algebra on stacks of information factors A, laid out as (row, parameter, point)."""

from contextlib import suppress

import numpy as np

SMALL = 16
"""Up to this many parameters, NumPy's loops along the points beat LAPACK's calls for each."""
CACHED = 32_768


def gram(factor: np.ndarray) -> np.ndarray:
    """AᵀA, as (parameter, parameter, point)."""
    rows, size, count = factor.shape
    if size > SMALL or count < 64:
        # Transposing takes most of the time, unless a part fits in the processor's cache.
        step, total = max(CACHED // max(size * count, 1), 64), np.zeros((count, size, size))
        for start in range(0, rows, step):
            stacked = np.ascontiguousarray(factor[start : start + step].transpose(2, 0, 1))
            total += stacked.transpose(0, 2, 1) @ stacked
        return total.T
    matrices = np.empty((size, size, count))
    # Most rows of a cognitive model involve few parameters.
    used = (factor != 0).any(2) if size > 3 else np.ones((rows, size), dtype=bool)
    for j, is_dense in enumerate(2 * used.sum(0) > rows):
        own = factor[:, : j + 1] if is_dense else factor[used[:, j], : j + 1]
        matrices[j, : j + 1] = matrices[: j + 1, j] = np.einsum("rip,rp->ip", own, own[:, j])
    return matrices


def _cholesky(matrices: np.ndarray, least: float = -np.inf) -> np.ndarray:
    """The lower factor, with no pivot below `least`. Its upper triangle is not set."""
    lower = np.empty(matrices.shape)
    for j in range(len(matrices)):
        column = matrices[j:, j] - np.einsum("imp,mp->ip", lower[j:, :j], lower[j, :j])
        np.maximum(column[0], least, out=column[0])
        np.divide(column, np.sqrt(column[0]), out=lower[j:, j])
    return lower


def solve_each(systems: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Solve positive systems of unit scale, of which some may be singular to the last digit.

    `targets` is (parameter, ..., point).
    """
    size, count = len(targets), targets.shape[-1]
    if size > SMALL or count < 64:
        with suppress(np.linalg.LinAlgError):
            stacked = targets.reshape(size, -1, count).transpose(2, 0, 1)
            return np.linalg.solve(systems.T, stacked).transpose(1, 2, 0).reshape(targets.shape)
    lower, x = _cholesky(systems, 1e-15), np.empty(targets.shape)
    for j in range(size):
        x[j] = (targets[j] - np.einsum("mp,m...p->...p", lower[j, :j], x[:j])) / lower[j, j]
    for j in reversed(range(size)):
        x[j] -= np.einsum("mp,m...p->...p", lower[j + 1 :, j], x[j + 1 :])
        x[j] /= lower[j, j]
    return x


def least_squares(columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The coefficients of `targets` on `columns` at each point, by modified Gram-Schmidt's QR."""
    size, work = columns.shape[1], np.concatenate([columns, targets], axis=1)
    upper = np.zeros((size, *work.shape[1:]))
    for j in range(size):
        products = np.einsum("rp,rip->ip", work[:, j], work[:, j:])
        upper[j, j:] = products / products[0]
        work[:, j + 1 :] -= work[:, j, None] * upper[j, j + 1 :]
    solved = upper[:, size:]
    for j in reversed(range(size)):
        solved[:j] -= upper[:j, j, None] * solved[j]
    return solved


def log_volume(factor: np.ndarray) -> np.ndarray:
    """ln sqrt(det AᵀA) at each point; NaN where A is not finite."""
    rows, size, count = factor.shape
    if rows < size:
        return np.full(count, -np.inf)
    with np.errstate(all="ignore"):
        matrices = gram(factor)
        squares = np.einsum("iip->ip", matrices).copy()
        lower = _cholesky(matrices) if size <= SMALL else _cholesky_by_lapack(matrices, squares)
        pivots = np.einsum("iip->ip", lower) ** 2
        result = np.log(pivots).sum(0) / 2
        # The normal equations square the condition number; QR takes the points where that hurts.
        doubtful = ~(pivots > 1e-9 * squares).all(0) | ~np.isfinite(result)
        if doubtful.any():
            result[doubtful] = _log_volume_by_qr(factor[:, :, doubtful])
    return result


def _log_volume_by_qr(factor: np.ndarray) -> np.ndarray:
    sizes = abs(factor).max(1).T
    finite = np.isfinite(sizes).all(1)
    result = np.where(finite, -np.inf, np.nan)
    [live] = np.nonzero(finite & (np.count_nonzero(sizes, axis=1) >= factor.shape[1]))
    # With the largest rows first, their rounding does not drown a saturated row.
    ordered = factor[np.argsort(-sizes[live], axis=1), :, live[:, None]]
    result[live] = np.log(abs(np.einsum("pii->pi", np.linalg.qr(ordered, mode="r")))).sum(1)
    return result


def _cholesky_by_lapack(matrices: np.ndarray, squares: np.ndarray) -> np.ndarray:
    usable = (np.isfinite(squares) & (squares > 1e-290)).all(0)
    matrices[..., ~usable] = np.eye(len(matrices))[..., None]
    np.einsum("iip->ip", matrices)[...] *= 1 + 1e-12
    return np.linalg.cholesky(matrices.T).transpose(1, 2, 0) * np.where(usable, 1, np.nan)


def unit_columns(factor: np.ndarray) -> np.ndarray:
    """Each point's A with columns of length one, as (point, row, parameter).

    A column that is mere rounding noise beside the others stays zero.
    """
    stacked = factor.transpose(2, 0, 1)
    lengths = np.linalg.norm(stacked, axis=1, keepdims=True)
    real = lengths > 1e-13 * lengths.max(2, keepdims=True, initial=0)
    return np.divide(stacked, lengths, out=np.zeros_like(stacked), where=real)


def singular_values(factor: np.ndarray) -> np.ndarray:
    """(point, parameter), in falling order, whatever the parameters' units."""
    values = np.linalg.svd(unit_columns(factor), compute_uv=False)
    return np.pad(values, ((0, 0), (0, factor.shape[1] - values.shape[1])))
