import numpy as np
import pytest
from sparse_conv import voxelize


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("count", [0, 1, 100, 5000])
@pytest.mark.parametrize("size", [0.5, 1e-8, (2.0, 0.01, 0.3)])
def test_equals_numpy(dimensions, count, size):
    points = np.random.default_rng(0).standard_normal((count, dimensions))
    size = size[:dimensions] if isinstance(size, tuple) else size
    voxels = np.floor(points / size).astype(np.int32)
    coordinates, voxel_of_point = voxelize(points, size)
    np.testing.assert_array_equal(coordinates, np.unique(voxels, axis=0), strict=True)
    np.testing.assert_array_equal(coordinates[voxel_of_point], voxels, strict=True)


def test_other_types_and_layouts():
    points = np.float32([[1.5, 9, -0.5, 9], [0.25, 9, 3, 9]])[:, ::2]
    coordinates, voxel_of_point = voxelize(points=points, voxel_size=1)
    assert (coordinates.tolist(), voxel_of_point.tolist()) == ([[0, 3], [1, -1]], [1, 0])


def test_the_limits_of_int32():
    assert voxelize([[2**31 - 0.5, -(2**31)]], 1)[0].tolist() == [[2**31 - 1, -(2**31)]]


@pytest.mark.parametrize("value", [np.nan, np.inf, 2**31, -(2**31) - 0.5])
def test_a_point_without_a_voxel(value):
    with pytest.raises(ValueError, match=r"points\[1\] is not finite, or its voxel does not fit"):
        voxelize([[0, 0], [0, value]], 1)


@pytest.mark.parametrize("shape", [(), (3,), (4, 1), (4, 4), (1, 4, 3)])
def test_points_of_a_wrong_shape(shape):
    with pytest.raises(ValueError, match="points has the shape"):
        voxelize(np.zeros(shape), 1)


@pytest.mark.parametrize("size", [0, -1, np.nan, np.inf, (1, 0, 1), (1, 1), [[1, 1, 1]]])
def test_a_wrong_size(size):
    with pytest.raises(ValueError, match=r"voxel_size .* Pass"):
        voxelize(np.zeros((4, 3)), size)
