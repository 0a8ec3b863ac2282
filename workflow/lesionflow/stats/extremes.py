"""Statistics of permuted maps that are too large to store: order statistics and clusters."""

import numpy as np


class TopValues:
    """The `rank` highest values of each column, accumulated over chunks of rows."""

    def __init__(self, column_count: int, rank: int = 1) -> None:
        self._values = np.full((rank, column_count), -np.inf)  # each column is in ascending order

    def add_rows(self, values: np.ndarray, row_sizes: np.ndarray) -> None:
        """Add `values` of shape (row_count, column_count). Row `i` counts `row_sizes[i]` times."""
        rank, maxima = len(self._values), values.max(axis=0)
        if rank == 1:
            np.maximum(self._values, maxima, out=self._values)
            return
        for column in np.flatnonzero(maxima > self.thresholds):
            rows = np.flatnonzero(values[:, column] > self._values[0, column])
            rows = rows[np.argsort(values[rows, column])[-rank:]]
            candidates = values[rows, column].repeat(np.minimum(row_sizes[rows], rank))
            self._values[:, column] = np.sort(np.append(self._values[:, column], candidates))[
                -rank:
            ]

    @property
    def thresholds(self) -> np.ndarray:
        """The `rank`-th highest value of each column."""
        return self._values[0]


def label_clusters(voxels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return a cluster label, from 0, for each voxel. Voxels that share a face are connected.

    `voxels` holds sorted flat indices, in Fortran order, into a grid of `shape`.
    """
    from scipy.sparse import coo_array, csgraph

    voxel_count = len(voxels)
    if not voxel_count:
        return np.zeros(0, int)
    edges_by_axis = []
    for length, stride in zip(shape, np.cumprod([1, *shape[:-1]]), strict=True):
        neighbours = np.minimum(np.searchsorted(voxels, voxels + stride), voxel_count - 1)
        is_before_boundary = voxels // stride % length < length - 1
        connected = np.flatnonzero((voxels[neighbours] == voxels + stride) & is_before_boundary)
        edges_by_axis.append([connected, neighbours[connected]])
    edges = np.hstack(edges_by_axis)
    adjacency = coo_array((np.ones(edges.shape[1]), edges), (voxel_count, voxel_count))
    return csgraph.connected_components(adjacency, directed=False)[1]
