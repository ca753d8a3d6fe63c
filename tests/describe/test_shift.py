import numpy as np
import pytest
from scipy.stats import chi2_contingency

from ctibp.data.types import Column, Measurements
from ctibp.describe.shift import shift_table

COLUMNS = (
    Column("normal", "real"),
    Column("skewed", "positive"),
    Column("mostly_zero", "count"),
    Column("grade", "ordinal", ("I", "II", "III")),
    Column("site", "categorical", ("a", "b", "rare")),
)


def cohort(patients, rng):
    values = np.column_stack(
        [
            rng.normal(size=patients),
            rng.lognormal(0, 2, patients),
            rng.poisson(0.2, patients),
            rng.choice(3, patients, p=[0.05, 0.05, 0.9]),
            rng.choice(3, patients, p=[0.6, 0.39, 0.01]),
        ]
    )
    values[rng.random(values.shape) < 0.1] = np.nan
    return Measurements(COLUMNS, values, np.zeros(values.shape, np.int8))


@pytest.mark.parametrize("patients", [1, 10, 2000])
def test_like_patients_rarely_raise_an_alarm(patients):
    rng = np.random.default_rng(patients)
    assert sum(shift_table(cohort(120, rng), cohort(patients, rng))["moved"].any() for _ in range(60)) <= 5


@pytest.mark.parametrize(
    ("column", "move"),
    [
        (0, lambda x: x + 1),
        (0, lambda x: x * 3),
        (1, lambda x: x / 1000),
        (2, lambda x: x + 1),
        (3, lambda x: x // 2),
        (4, lambda x: 2 - x),
    ],
)
def test_only_the_column_that_moved_is_named(column, move):
    rng = np.random.default_rng(column)
    trial, new = cohort(180, rng), cohort(100, rng)
    new.values[:, column] = move(new.values[:, column])
    assert np.flatnonzero(shift_table(trial, new)["moved"]).tolist() == [column]


def test_a_cut_has_the_corrected_g_tests_p_value():
    def flags(yes, no):
        values = np.repeat([1.0, 0.0], [yes, no])[:, None]
        return Measurements((Column("x", "categorical", ("no", "yes")),), values, np.zeros(values.shape, np.int8))

    expected = chi2_contingency([[30, 70], [14, 6]], correction=True, lambda_="log-likelihood").pvalue
    assert shift_table(flags(30, 70), flags(14, 6))["p"][0] == pytest.approx(2 * expected)


def test_empty_and_constant_columns_are_no_alarm():
    rng = np.random.default_rng(1)
    trial, new = cohort(50, rng), cohort(50, rng)
    trial.values[:, [0, 4]], new.values[:, 1], trial.values[:, 2], new.values[:, 2] = np.nan, np.nan, 3, 3
    table = shift_table(trial, new)
    assert not table["moved"].any() and table["p"].isna().tolist() == [True, True, False, False, True]
