"""The numbers that come from resampling, refitting or simulating, each against a slow and obvious twin."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import ctibp
from ctibp.commands.plan import plan_next
from tests.commands.support import write_trial
from tests.report.oracle import EVERYONE, TABLE, TREATED, Binary, Continuous, Survival, Z, normal_scores
from tests.report.reading import Page, is_near

LABS, GENES = [f"lab_{number}" for number in range(10)], [f"G{number:03d}" for number in range(150)]
MODULE = [f"rna_{gene}" for gene in GENES[:20]]
SETS = {"WHOLE": GENES[:20], "MOST": GENES[13:26], "PART": GENES[:12:2] + GENES[30:34]}
SETS |= {f"OTHER_{number}": GENES[number : number + 10] for number in range(40, 150, 10)}


def make_table(patients=160):
    """A faint axis in the laboratory tests, and a plain one in twenty genes."""
    rng = np.random.default_rng(3)
    faint, plain = rng.normal(size=(2, patients, 1))
    labs = rng.normal(0.55 * faint, 1, (patients, len(LABS)))
    genes = rng.normal(plain * (np.arange(len(GENES)) < 20))
    time, followed = rng.exponential(10, patients), rng.uniform(20, 40, patients)
    about = {
        "id": [f"{number:04d}" for number in range(patients)],
        "group": rng.choice(["Placebo", "Placebo", "Low", "High"], patients),
        "pfs": np.minimum(time, followed).round(3),
        "progressed": 1 * (time <= followed),
    }
    names = [*LABS, *(f"rna_{gene}" for gene in GENES)]
    return pd.DataFrame(about).join(pd.DataFrame(np.hstack([labs, genes]).round(3), columns=names))


AXES = make_table()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("axes")
    (folder / "sets.gmt").write_text("".join("\t".join([name, "", *genes]) + "\n" for name, genes in SETS.items()))
    columns = {"lab_*": "real", "rna_*": {"type": "real", "gene_sets": "sets.gmt"}}
    return ctibp.run(write_trial(folder, AXES, columns=columns, subpopulations=["F1"]), folder / "out", jobs=1)


@pytest.fixture(scope="module")
def page(run):
    return Page(run.folder)


def numbers(text):
    return np.array(re.findall(r"-?\d+\.?\d*", text.replace(",", "")), dtype=float)


def feature_line(page, column):
    (line,) = (cells for cells in page.tables["feature-table"] if column in cells[0])
    return line


def sparse_factor(values, start, rng, sweeps=60):
    """Weights that score a patient, by Gibbs sampling of one normal factor with spike-and-slab loadings."""
    score, noise, share, slab, weights = start, np.ones(values.shape[1]), 0.1, 0.25, []
    for _ in range(sweeps):
        variance = 1 / (score @ score / noise + 1 / slab)
        mean = variance * (score @ values) / noise
        odds = special.logit(share) + (np.log(variance / slab) + mean**2 / variance) / 2
        loaded = rng.random(len(mean)) < special.expit(odds)
        loadings = loaded * rng.normal(mean, np.sqrt(variance))
        share, slab = rng.beta(1 + loaded.sum(), 1 + (~loaded).sum()), np.mean(loadings[loaded] ** 2)
        noise = (values - np.outer(score, loadings)).var(axis=0)
        precision = 1 + loadings @ (loadings / noise)
        score = rng.normal(values @ (loadings / noise) / precision, precision**-0.5)
        weights.append(loadings / noise)
    return np.mean(weights[sweeps // 3 :], axis=0)


@pytest.mark.parametrize(
    ("own", "other", "error"), [(LABS, MODULE, 0.06), (MODULE, LABS, 0.02)], ids=["faint", "plain"]
)
def test_replicability_is_the_agreement_of_fits_to_two_halves(page, own, other, error):
    """In a half, each patient counts twice."""
    values = stats.zscore(AXES[[*own, *AXES.columns[4:].difference([*own, *other])]].to_numpy())
    rng, agreements = np.random.default_rng(0), []
    for _ in range(15):
        halves = (stats.zscore(half.repeat(2, axis=0)) for half in np.split(rng.permutation(values), 2))
        scores = [values @ sparse_factor(half, stats.zscore(half[:, : len(own)].sum(axis=1)), rng) for half in halves]
        agreements.append(np.corrcoef(scores)[0, 1])
    assert float(feature_line(page, own[0][:4])[5]) == pytest.approx(np.mean(agreements), abs=error)


def competitive_p(genes, score, members):
    """As docs/omics.md has it, with the correlation of every pair of the set's genes."""
    z = np.arctanh(genes.corrwith(score)) * np.sqrt(len(score) - 3)
    left = genes[members].apply(lambda gene: gene - np.polyval(np.polyfit(score, gene, 1), score))
    shared = max((left.corr().to_numpy().sum() - len(members)) / len(members) ** 2, 0)
    variance = 1 / len(members) - 1 / len(z) + shared / max(z.var(ddof=0), 1)
    mean = pd.Series(stats.norm.ppf((z.rank() - 0.5) / len(z)), z.index)[members].mean()
    return 2 * stats.t.sf(abs(mean) / np.sqrt(variance), len(score) - 2)


def test_a_gene_sets_q(run, page):
    name = feature_line(page, "rna_")[0][:2]
    genes = AXES.filter(like="rna_").apply(normal_scores).set_axis(GENES, axis=1)
    score = run.table("patients")[f"{name}_score"]
    q = stats.false_discovery_control([competitive_p(genes, score, members) for members in SETS.values()])
    expected = {name: each for name, each in zip(SETS, q, strict=True) if each <= 0.05}
    printed = {cells[0].split("rna_")[0].strip(): cells[-1] for cells in page.tables[f"{name}-gene-sets"]}
    assert printed.keys() == expected.keys() and max(expected.values()) > 0.001
    assert all(is_near(printed[name], expected[name], 0.05) for name in expected), (printed, expected)


def summaries(time, event, weights, horizon):
    """Size, events, restricted mean and median of (resamples, patients) weights, with patients in order of time."""
    at_risk = weights[:, ::-1].cumsum(axis=1)[:, ::-1]
    survival = np.cumprod(1 - event * weights / np.maximum(at_risk, 1e-12), axis=1)
    mean = min(time[0], horizon) + survival @ np.diff(np.append(time, horizon).clip(max=horizon))
    return weights.sum(axis=1), weights @ event, mean, time[(survival <= 0.5).argmax(axis=1)]


def test_the_subpopulations_intervals(run, page):
    """About 2.5% of resamples lie beyond each limit. A median has ties, and the page rounds."""
    horizon = numbers(page.text.partition("Means are restricted to the first")[2][:12])[0]
    table, rng = AXES.assign(member=run.table("patients").F1).sort_values("pfs"), np.random.default_rng(0)
    arms = table[table.group == "Placebo"], table[table.group != "Placebo"]
    groups = [*((arm, arm.member.to_numpy()) for arm in arms), *((arm, 1 - arm.member.to_numpy()) for arm in arms)]
    lines = [cells[1:] for cells in page.tables["subpopulation-table"] if cells[1:]]
    for cells, (arm, weights) in zip(lines, groups, strict=True):
        drawn = rng.multinomial(len(arm), np.full(len(arm), 1 / len(arm)), 4000) * weights
        resampled = summaries(arm.pfs.to_numpy(), arm.progressed.to_numpy(), drawn, horizon)
        for cell, values in zip(cells, resampled, strict=True):
            below = [(values < limit - 0.05).mean() for limit in numbers(cell)[1:]]
            up_to = [(values <= limit + 0.05).mean() for limit in numbers(cell)[1:]]
            assert below[0] < 0.04 and up_to[0] > 0.008 and below[1] < 0.992 and up_to[1] > 0.96, (cell, below, up_to)


def log_rank_z(rng, log_ratios, patients):
    """Exponential times, followed until as large a share as in this trial has had an event."""
    treated = np.arange(patients) % 2
    order = np.argsort(rng.exponential(np.exp(-np.outer(log_ratios, treated))), axis=1)
    failing = treated[order]
    share = failing[:, ::-1].cumsum(axis=1)[:, ::-1] / np.arange(patients, 0, -1)
    seen = np.arange(patients) < rng.binomial(patients, TABLE.died.mean(), (len(order), 1))
    return ((share - failing) * seen).sum(axis=1) / np.sqrt((share * (1 - share) * seen).sum(axis=1))


def two_rates_z(rng, log_ratios, patients):
    def control_odds(effect):
        return optimize.brentq(lambda odds: (special.expit(odds + effect * TREATED) - TABLE.responded).mean(), -20, 20)

    grid, half = np.linspace(log_ratios.min(), log_ratios.max(), 15), patients // 2
    odds = np.interp(log_ratios, grid, list(map(control_odds, grid)))
    control, treated = rng.binomial(half, special.expit([odds, odds + log_ratios])) / half
    return (treated - control) / np.sqrt(np.maximum((control + treated) * (2 - control - treated), 1e-9) / patients)


def two_means_z(rng, differences, patients):
    deviation = np.sqrt(TABLE.pain.groupby(TREATED).var().mean())
    control, treated = rng.normal(0, deviation, (2, patients // 2, len(differences)))
    return stats.norm.isf(stats.ttest_ind(control, treated + differences, alternative="greater").pvalue)


@pytest.fixture(scope="module")
def plans(asked, tmp_path_factory):
    folder = shutil.copytree(asked.folder, tmp_path_factory.mktemp("planned") / "out")
    plan_next(folder)
    return Page(folder / "plan", "plan.html").tables


@pytest.mark.parametrize(
    ("number", "kind", "next_trials"),
    [(1, Survival(), log_rank_z), (2, Binary(), two_rates_z), (3, Continuous(), two_means_z)],
    ids=["survival", "binary", "continuous"],
)
def test_the_chance_of_success_is_the_share_of_simulated_trials_that_succeed(plans, number, kind, next_trials):
    *_, patients, _, power, chance = plans[f"designs-{number}"][0]
    scale = (lambda same: same) if isinstance(kind, Continuous) else np.log
    (effect, lower, upper), rng = scale(kind.contrast(EVERYONE)), np.random.default_rng(0)
    for printed, error in ((power, 0), (chance, (upper - lower) / 2 / Z)):
        z = next_trials(rng, rng.normal(effect, error, 10_000), int(numbers(patients)[0]))
        assert numbers(printed)[0] / 100 == pytest.approx(np.mean(z > Z), abs=0.02)
