"""A labelled trial with three endpoints, and its numbers from lifelines and textbook formulas alone."""

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, KaplanMeierFitter, NelsonAalenFitter
from lifelines.statistics import logrank_test
from lifelines.utils import median_survival_times, qth_survival_time
from scipy import optimize, special, stats

Z = stats.norm.ppf(0.975)
PIPELINE = """
title: The ORACLE trial
data: trial.csv
patient: id
arm: {column: rx, control: 0, treated: [1, 2], labels: {0: placebo, 1: 1.0 mg, 2: 5.0 mg}}
endpoints:
  - {name: OS, label: overall survival, time: time, unit: months, status: died, event: 1, censored: 0, horizon: 30}
  - {name: Response, column: responded, success: 1, failure: 0}
  - {name: Pain, column: pain, better: lower, unit: points}
subgroups: {Elderly: {age: {min: 70}}}
subpopulations: [mut]
columns:
  age: {type: real, label: Age, unit: years}
  mut: {type: categorical, label: KRAS, level_labels: {0: wild-type, 1: mutant}}
  alb: {type: real, label: Albumin, unit: g/L}
  crp: {type: real, label: CRP, unit: mg/L}
  ldh: {type: real, label: LDH, unit: U/L}
model: {draws: 100, max_draws: 100}
"""


def make_table(patients=500):
    """The drug helps the wild-type, early above all, and harms the mutant. A third are ill by three tests."""
    rng = np.random.default_rng(16)
    rx, mutant, ill = rng.choice([0, 0, 1, 2], patients), rng.random(patients) < 0.35, rng.random(patients) < 0.35
    good = (rx > 0) * np.where(mutant, -0.8, 1.1) - 0.8 * ill
    time = rng.exponential(14 * np.exp(good)) + 5 * (rx > 0) * ~mutant
    followed = rng.uniform(25, 60, patients)
    table = {
        "rx": rx,
        "time": np.minimum(time, followed).round(3),
        "died": 1 * (time <= followed),
        "responded": 1 * (rng.random(patients) < special.expit(1.6 * good)),
        "pain": rng.normal(50 - 12 * good, 10).round(1),
        "age": rng.normal(66, 9, patients).round(),
        "mut": 1 * mutant,
        "alb": rng.normal(42 - 9 * ill, 3).round(1),
        "crp": rng.normal(20 + 15 * ill, 5).round(1),
        "ldh": rng.normal(200 + 120 * ill, 40).round(),
    }
    return pd.DataFrame(table, index=pd.Index([f"P{number:03d}" for number in range(patients)], name="id"))


TABLE = make_table()
TREATED = TABLE.rx > 0
EVERYONE = TREATED | ~TREATED


def interval(estimate, error, z=Z):
    return np.array([estimate, estimate - z * error, estimate + z * error])


def normal_scores(values):
    scores = stats.norm.ppf((values.rank() - 0.5) / values.count())
    return pd.Series(stats.zscore(scores, nan_policy="omit"), values.index)


def shuffled_p(x, y, within):
    """Two-sided, of the sum of products when `x` is shuffled within groups: normal, with that sum's exact variance."""
    table = pd.DataFrame({"x": x, "y": y, "within": within}).dropna().astype(float)
    groups = [group[["x", "y"]].cov().to_numpy() * (len(group) - 1) for _, group in table.groupby("within")]
    sizes = table.groupby("within").size()
    variance = sum(sums[0, 0] * sums[1, 1] / (size - 1) for sums, size in zip(groups, sizes, strict=True))
    return 2 * stats.norm.sf(abs(sum(sums[0, 1] for sums in groups)) / np.sqrt(variance))


def log_rank_scores(table):
    """Events less those expected by Nelson and Aalen's estimate."""
    fit = NelsonAalenFitter(nelson_aalen_smoothing=False).fit(table.time, table.died)
    return table.died - fit.cumulative_hazard_at_times(table.time).to_numpy()


class Survival:
    folder, events = ".", TABLE.died

    def contrast(self, rows, x=TREATED, within_arms=False, table=TABLE):
        data = table[["time", "died"]].assign(x=1.0 * x, **({"arm": 1 * TREATED} if within_arms else {}))[rows]
        fit = CoxPHFitter().fit(data.reset_index(drop=True), "time", "died", strata=["arm"] if within_arms else None)
        return np.exp(interval(fit.params_.x, fit.standard_errors_.x))

    def p(self):
        return logrank_test(
            TABLE.time[TREATED], TABLE.time[~TREATED], TABLE.died[TREATED], TABLE.died[~TREATED]
        ).p_value

    def residuals(self):
        return pd.concat([log_rank_scores(TABLE[arm]) for arm in (TREATED, ~TREATED)])

    def curve(self, rows):
        return KaplanMeierFitter().fit(TABLE.time[rows], TABLE.died[rows])

    def typical(self, rows):
        """A curve that rests at one half has its median in the middle of that stretch, as in R."""
        curve = self.curve(rows)
        median = np.mean([qth_survival_time(0.5 + nudge, curve.survival_function_) for nudge in (-1e-9, 1e-9)])
        found = np.array([median, *median_survival_times(curve.confidence_interval_).iloc[0]])
        return np.where(np.isinf(found), np.nan, found)

    def mean(self, rows, horizon=30):
        """The area under the curve and its error (Klein and Moeschberger, 4.5)."""
        curve = self.curve(rows)
        steps, survival = curve.event_table.loc[:horizon], curve.survival_function_.iloc[:, 0].loc[:horizon]
        later = (survival * np.diff([*survival.index, horizon]))[::-1].cumsum()[::-1]
        variance = later**2 * steps.observed / (steps.at_risk * (steps.at_risk - steps.observed))
        return later.iloc[0], np.sqrt(variance[np.isfinite(variance)].sum())

    def gain(self, rows):
        (control, one), (treated, other) = self.mean(rows & ~TREATED), self.mean(rows & TREATED)
        return interval(treated - control, np.hypot(one, other))


class Binary:
    folder, events = "questions/response", TABLE.responded

    def contrast(self, rows, x=TREATED, within_arms=False):
        return self.regression(rows, np.column_stack([x, EVERYONE, *[TREATED] * within_arms]))

    def residuals(self):
        return self.events

    def regression(self, rows, design):
        design = design.astype(float)[rows]
        found = optimize.root(lambda b: design.T @ (self.events[rows] - special.expit(design @ b)), 0 * design[0]).x
        chance = special.expit(design @ found)
        covariance = np.linalg.inv(design.T * chance * (1 - chance) @ design)
        return np.exp(interval(found[0], np.sqrt(covariance[0, 0])))

    def p(self):
        pearson = stats.chi2_contingency(pd.crosstab(TREATED, self.events), correction=False).statistic
        return stats.chi2.sf(pearson * (1 - 1 / len(TABLE)), 1)

    def typical(self, rows):
        test = stats.binomtest(self.events[rows].sum(), rows.sum())
        return np.array([test.statistic, *test.proportion_ci(method="wilson")])

    def gain(self, rows):
        """Newcombe's interval."""
        (a, a_low, a_high), (b, b_low, b_high) = self.typical(rows & TREATED), self.typical(rows & ~TREATED)
        return a - b + np.array([0, -np.hypot(a - a_low, b_high - b), np.hypot(a_high - a, b - b_low)])


class Continuous:
    folder, events = "questions/pain", None

    def contrast(self, rows, x=TREATED, within_arms=False):
        design = np.column_stack([x, EVERYONE, *[TREATED] * within_arms]).astype(float)[rows]
        solver = np.linalg.pinv(design)
        residuals = TABLE.pain[rows] - design @ solver @ TABLE.pain[rows]
        weights = solver[0] ** 2 / (1 - (design * solver.T).sum(axis=1))  # HC2, which for two groups is Welch's
        freedom = min((solver[0] ** 2).sum() ** 2 / (weights * solver[0] ** 2).sum(), len(design) - len(solver))
        return interval(solver[0] @ TABLE.pain[rows], np.sqrt(weights @ residuals**2), stats.t.ppf(0.975, freedom))

    def residuals(self):
        return TABLE.pain.groupby(TREATED).transform(normal_scores)

    def p(self):
        return stats.ttest_ind(TABLE.pain[TREATED], TABLE.pain[~TREATED], equal_var=False).pvalue

    def typical(self, rows):
        return interval(TABLE.pain[rows].mean(), TABLE.pain[rows].sem(), stats.t.ppf(0.975, rows.sum() - 1))

    gain = contrast
