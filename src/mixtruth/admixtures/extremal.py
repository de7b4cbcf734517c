"""Selecting the candidates that lie farthest apart, by squared Euclidean distance."""

from itertools import cycle, islice

import numpy as np

from mixtruth.core.errors import InputError

ROWS_PER_CHUNK = 512


def select_extremal(points: np.ndarray, count: int, groups: np.ndarray | None = None) -> np.ndarray:
    """Return `count` row indices: the farthest pair, then the farthest from those selected.

    With `groups`, one label per point, selection is round-robin from the smallest group, and skips
    exhausted groups. The lowest index wins a tie; pass integers for ties to be exact.
    """
    if count > len(points):
        raise InputError(
            f"The bounds allow only {len(points):,} distinct mixtures, but {count:,} are required. "
            "Widen the bounds or request fewer mixtures.",
            code="too_few_candidates",
        )
    if len(points) == 1:
        return np.zeros(count, dtype=int)
    points = np.asarray(points, dtype=float)
    labels = np.zeros(len(points)) if groups is None else np.asarray(groups)
    group_rows = [np.flatnonzero(labels == label) for label in dict.fromkeys(labels.tolist())]
    round_robin = cycle(sorted(group_rows, key=len))

    selected = list(_find_farthest_pair(points, *islice(round_robin, 2)))
    min_distances = np.minimum(
        *(_compute_squared_distances(points, points[row]) for row in selected)
    )
    min_distances[selected] = -1
    while len(selected) < count:
        group = next(round_robin)
        row = group[min_distances[group].argmax()]
        if min_distances[row] >= 0:
            selected.append(row)
            np.minimum(
                min_distances, _compute_squared_distances(points, points[row]), out=min_distances
            )
            min_distances[row] = -1
    return np.array(selected[:count])


def _compute_squared_distances(points: np.ndarray, point: np.ndarray) -> np.ndarray:
    offsets = points - point
    return np.einsum("ij,ij->i", offsets, offsets)


def _find_farthest_pair(
    points: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[int, int]:
    # The distance of two points is at most the sum of their radii, which prunes most points.
    radii = np.sqrt(_compute_squared_distances(points, points[np.r_[first, second]].mean(axis=0)))
    outermost = points[first[radii[first].argmax()]]
    lower_bound = np.sqrt(_compute_squared_distances(points[second], outermost).max()) * (1 - 1e-9)
    first, second = (
        first[radii[first] + radii[second].max() >= lower_bound],
        second[radii[second] + radii[first].max() >= lower_bound],
    )
    second_points = points[second]
    max_distance, pair = -np.inf, (0, 0)
    for start in range(0, len(first), ROWS_PER_CHUNK):
        rows = first[start : start + ROWS_PER_CHUNK]
        distances = (second_points**2).sum(axis=1) - 2 * points[rows] @ second_points.T
        distances += (points[rows] ** 2).sum(axis=1)[:, None]
        distances[rows[:, None] == second] = -np.inf
        row, column = np.unravel_index(distances.argmax(), distances.shape)
        if distances[row, column] > max_distance:
            max_distance, pair = distances[row, column], (int(rows[row]), int(second[column]))
    return pair
