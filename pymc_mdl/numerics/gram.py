"""Linear algebra on stacks of information factors A, laid out as (row, parameter, point)."""

import numpy as np

RANK_TOLERANCE = 1e-10


def gram(factor: np.ndarray) -> np.ndarray:
    """AᵀA, as (point, parameter, parameter)."""
    rows, size, _ = factor.shape
    if size <= 4 or rows * size * size < 300:
        return np.einsum("rip,rjp->ijp", factor, factor).transpose(2, 0, 1).copy()
    stacked = np.ascontiguousarray(factor.transpose(2, 0, 1))
    return stacked.transpose(0, 2, 1) @ stacked


def solve_each(systems: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Solve stacked symmetric systems, of which some may be singular to the last digit."""
    try:
        return np.linalg.solve(systems, targets)
    except np.linalg.LinAlgError:
        return np.linalg.pinv(np.nan_to_num(systems, posinf=0, neginf=0), hermitian=True) @ targets


def log_volume(factor: np.ndarray) -> np.ndarray:
    """ln sqrt(det AᵀA) at each point; NaN where A is not finite."""
    rows, size, count = factor.shape
    if rows < size:
        return np.full(count, -np.inf)
    with np.errstate(all="ignore"):
        if size <= 16:
            squares, pivots = _pivots_across_points(factor)
        else:
            squares, pivots = _pivots_by_lapack(factor)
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


def _pivots_across_points(factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cholesky's pivots with NumPy's loops along the points, which beats LAPACK on small k."""
    size, count = factor.shape[1:]
    lower = np.empty((size, size, count))
    squares, pivots = np.empty((size, count)), np.empty((size, count))
    # Most rows of a cognitive model involve few parameters.
    used = factor.any(2) if count > 64 else np.ones(factor.shape[:2], dtype=bool)
    for j in range(size):
        rows = factor if used[:, j].mean() > 0.5 else factor[used[:, j]]
        column = np.einsum("rip,rp->ip", rows[:, j:], rows[:, j])
        squares[j] = column[0]
        column -= np.einsum("imp,mp->ip", lower[j:, :j], lower[j, :j])
        pivots[j] = column[0]
        lower[j:, j] = column / np.sqrt(column[0])
    return squares, pivots


def _pivots_by_lapack(factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    matrices = gram(factor)
    squares = np.einsum("pii->pi", matrices).copy()
    usable = (np.isfinite(squares) & (squares > 1e-290)).all(1)
    matrices[~usable] = np.eye(factor.shape[1])
    np.einsum("pii->pi", matrices)[...] *= 1 + 1e-12
    pivots = np.einsum("pii->pi", np.linalg.cholesky(matrices)) ** 2
    return squares.T, np.where(usable, pivots.T, np.nan)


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


def generic_rank(values: np.ndarray) -> int:
    """The rank that the best-conditioned tenth of the points shows."""
    return int((np.quantile(values, 0.9, axis=0) > RANK_TOLERANCE).sum())
