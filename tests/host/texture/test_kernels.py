import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from host_tools import texture
from host_tools.texture import MEASURES, directions, formulas, glcm, matrices, measures
from host_tools.texture.kernels import LOADS_QUICKLY, kernel
from tests.support import naive_texture as naive

LAYOUTS = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "reversed": lambda a: a[::-1].copy()[::-1],
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "rolled": lambda a: np.moveaxis(np.moveaxis(a, 0, -1).copy(), -1, 0),
}


@st.composite
def level_arrays(draw):
    # With few levels even these small arrays are counted in triples, and with many in pairs.
    n_levels = draw(st.sampled_from([1, 2, 3, 32]))
    shape = draw(array_shapes(min_dims=2, max_dims=3, min_side=0, max_side=9))
    dtype = draw(st.sampled_from(["u1", "i1", ">i2", "u4", "i8", "u8"]))
    return draw(arrays(dtype, shape, elements=st.integers(0, n_levels))), n_levels


@pytest.mark.parametrize("layout", LAYOUTS)
@given(level_arrays(), st.lists(st.integers(1, 10), min_size=1, max_size=3))
def test_counts_match_the_naive_count(layout, case, distances):
    levels, n_levels = case
    np.testing.assert_array_equal(
        glcm(LAYOUTS[layout](levels), n_levels, distances=distances),
        naive.count_pairs(levels, n_levels, directions(levels.ndim, distances)),
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(37, 29, 41), (1, 190, 211), (203, 197), (40_000, 1)])
@pytest.mark.parametrize(("n_levels", "distances"), [(32, [1]), (32, [3, 1]), (256, [2])])
def test_slabs_and_threads_count_each_pair_once(monkeypatch, layout, shape, n_levels, distances):
    monkeypatch.setattr(matrices, "_SLAB_VOXELS", 4000)
    monkeypatch.setattr(matrices, "_VOXELS_PER_THREAD", 4000)
    rng = np.random.default_rng(7)
    levels = rng.integers(1, n_levels + 1, shape) * (rng.random(shape) < 0.7)
    np.testing.assert_array_equal(
        glcm(LAYOUTS[layout](levels), n_levels, distances=distances, threads=3),
        naive.count_pairs(levels, n_levels, directions(len(shape), distances)),
    )


def test_uncompiled_kernels_stay_in_bounds_and_agree(monkeypatch):
    levels = np.random.default_rng(3).integers(0, 5, (5, 6, 7))
    cases = [levels, levels[:2, :3], levels.reshape(15, 14)]
    compiled = [measures(glcm(case, 4, distances=[1, 2])) for case in cases]
    for module, names in ((matrices, "_count _sum_tables"), (formulas, "_measure spectral_radii")):
        for name in names.split():
            monkeypatch.setattr(module, name, getattr(module, name).py_func)
    with np.errstate(divide="ignore", invalid="ignore"):
        for case, expected in zip(cases, compiled, strict=True):
            values = measures(glcm(case, 4, distances=[1, 2]))
            np.testing.assert_allclose(values, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("levels", "options", "message"),
    [
        (np.full((3, 3), 33), {}, "holds 33"),
        (np.full((3, 3), 65537), {}, "holds 65537"),
        (np.full((3, 3), -1), {}, "holds -1"),
        (np.full((3, 3), -1, np.int8), {"n_levels": 256}, "holds -1"),
        (np.ones((3, 3)), {}, "must hold integers"),
        (np.ones(3, int), {}, "2 or 3 axes"),
        (np.ones((3, 3), int), {"n_levels": 10**6}, "1 to 256"),
        (np.ones((3, 3), int), {"distances": [0]}, "distances"),
    ],
)
def test_levels_are_checked_before_the_kernel_runs(levels, options, message):
    with pytest.raises(ValueError, match=message):
        glcm(levels, **options)


@given(st.integers(2, 40), st.integers(0, 1000), st.sampled_from([0.02, 0.2, 1.0]))
def test_measures_match_the_formulas(n, seed, density):
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, 1000, (18, n, n)) * (rng.random((18, n, n)) < density)
    counts[:, 0, -1] += 1
    expected = [naive.measure(matrix) for matrix in counts]
    np.testing.assert_allclose(measures(counts), expected, rtol=1e-9, atol=1e-7)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [(np.eye(5), 1), (np.eye(4)[::-1], 1), (np.outer([1, 0, 2, 3], [1, 0, 2, 3]), 0)],
)
def test_maximal_correlation_is_real_at_its_extremes_and_with_empty_levels(counts, expected):
    value = measures(counts)[MEASURES.index("maximal_correlation_coefficient")]
    assert value == pytest.approx(expected, abs=1e-12)


def test_a_flat_region_has_the_documented_values():
    ones = [0, 2, 4, 13, 14, 18, 19, 20, 26, 27]
    expected = np.zeros(28)
    expected[ones], expected[[5, 15, 22]] = 1, (14, 7, 49)
    np.testing.assert_array_equal(measures(glcm(np.full((4, 5, 6), 7))), [expected] * 13)


def test_directions_without_pairs_are_kept_as_nan():
    counts = glcm(np.arange(1, 21).reshape(1, 4, 5))
    values = measures(counts)
    assert np.isnan(values).all(axis=1).tolist() == [step[0] != 0 for step in directions()]
    np.testing.assert_allclose(texture.averaged(counts), np.nanmean(values, axis=0))
    assert np.isnan(texture.mean_and_range(values)).all()


@pytest.mark.parametrize("counts", [np.ones((3, 4)), -np.eye(3), np.full((2, 2), np.nan)])
def test_measures_refuse_what_is_not_a_matrix_of_counts(counts):
    with pytest.raises(ValueError, match="counts"):
        measures(counts)


def test_names_and_groups():
    steps = directions()
    assert [len(group) for group in texture.direction_groups(steps)] == [3, 6, 4]
    columns = texture.column_names(steps)
    assert len(set(columns)) == 364
    assert columns[1] == "contrast_z0y0x1"
    assert texture.mean_and_range([[1, 5], [3, 2]]).tolist() == [2, 3.5, 2, 3]


@pytest.mark.skipif(not LOADS_QUICKLY, reason="this Numba loads its cache the ordinary way")
def test_cached_kernels_load_without_other_libraries():
    measures(glcm(np.ones((2, 2), int)))
    script = (
        "import sys; from host_tools.texture import glcm, measures\n"
        "print(measures(glcm([[1, 3], [1, 3]]))[0, 1])\n"
        "print({'scipy.linalg', 'SimpleITK', 'cv2', 'joblib', 'nibabel'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"4.0", b"set()"]


def test_kernels_run_where_no_cache_can_be_written():
    source = {}
    exec("def double(x): return 2 * x", source)  # Numba finds no place for the cache of a string.
    assert kernel(source["double"])(21) == 42


@pytest.mark.parametrize("n_levels", [8, 256])
def test_islands_in_a_large_box_count_as_they_do_alone(n_levels):
    rng = np.random.default_rng(5)
    islands = rng.integers(n_levels + 1, size=(12, 3, 4, 5))
    box = np.zeros((72, 150, 201), np.uint16)
    for index, island in enumerate(islands):
        z, y, x = 6 * index, rng.integers(147), rng.integers(197)
        box[z : z + 3, y : y + 4, x : x + 5] = island * (index not in range(4, 11))
    expected = sum(glcm(islands[index], n_levels, distances=(1, 2)) for index in (0, 1, 2, 3, 11))
    np.testing.assert_array_equal(glcm(box, n_levels, distances=(1, 2)), expected)


@pytest.mark.parametrize("n_levels", [17, 100, 256])
def test_maximal_correlation_of_many_levels_is_lapacks(n_levels):
    rng = np.random.default_rng(n_levels)
    apart = np.abs(np.subtract.outer(range(n_levels), range(n_levels)))
    counts = rng.poisson(9 * np.exp(-apart / 5), (2, n_levels, n_levels))
    pairs = counts + counts.transpose(0, 2, 1)
    roots = np.sqrt(pairs.sum(axis=1))
    spectra = np.abs(np.linalg.eigvalsh(pairs / roots[:, None] / roots[..., None]))
    np.testing.assert_allclose(measures(counts)[:, 13], np.sort(spectra)[:, -2], rtol=1e-12)
