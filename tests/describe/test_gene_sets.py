import numpy as np

from ctibp.data.omics.types import GeneSets
from ctibp.describe.gene_sets import SetTest

PATIENTS, SETS, SIZE = 80, 200, 20


def p_values(values, score):
    members = {str(number): np.arange(SIZE) + number * SIZE for number in range(SETS)}
    genes = tuple(map(str, range(SETS * SIZE)))
    return SetTest(GeneSets("*", genes, members, np.empty(0), np.empty(0)), values).table(score)["p"].to_numpy()


def test_correlated_genes_make_no_false_sets_and_hide_no_true_one():
    """Within a set, genes correlate at 0.3. Were they independent, the variance would be a seventh."""
    random = np.random.default_rng(0)
    values = np.repeat(random.normal(0, 0.3**0.5, (PATIENTS, SETS)), SIZE, axis=1)
    values += random.normal(0, 0.7**0.5, values.shape)
    scores = random.normal(size=(5, PATIENTS))
    assert 0.025 < np.mean([p_values(values, score) < 0.05 for score in scores]) < 0.07
    values[:, :SIZE] += scores[0, :, None]
    values[:5], scores[0, 5:8] = np.nan, np.nan
    assert p_values(values, scores[0])[0] < 1e-3
