"""How often `confirm` confirms false and true findings, and whether trials of `plan`'s size succeed as it says.

Each first trial goes through `run`. Its second trials draw from the same population, with new arms and outcomes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import pytest
from scipy.special import expit, ndtr

import ctibp
from ctibp.commands.explain import explain_run
from ctibp.commands.findings import freeze
from ctibp.commands.simulate import DATA, PIPELINE, write_simulation
from ctibp.data.cohort import Cohort
from ctibp.data.endpoints import Binary, Continuous, TimeToEvent
from ctibp.data.second import conform
from ctibp.evaluate.confirm.findings import Finding
from ctibp.evaluate.confirm.plan import Aims, plan
from ctibp.evaluate.confirm.verdicts import CONTRADICTED, Attempt, Loss, judge
from ctibp.evaluate.features import feature_results
from ctibp.evaluate.screen.screen import screen
from ctibp.features.groups import INSIDE, Group
from ctibp.outcomes.confirmatory import Contrast, contrast
from ctibp.outcomes.kinds import outcome_of
from ctibp.outcomes.sizing import Design
from ctibp.simulation.outcomes import event_times, randomize
from ctibp.simulation.scenarios import Simulated, simulate
from ctibp.store.stored import StoredRun
from tests.evaluate.screen.rates import FDR, cohorts, predictive, scaled, share, span
from tests.evaluate.trials import make_trial, redrawn

FIRST_SEED, FIRST_PATIENTS, POPULATION = 30_000, 180, 3000
FIRST_TRIALS, SECOND_TRIALS, NULL_TRIALS = scaled(50), 20, scaled(1000)
SCENARIOS, KINDS = ("latent", "modifier"), ("survival", "binary", "continuous")
KNOWN_MISSES = ("0.5 to 1", "0.7 in everyone")  # true ratios at which `plan` states too high a chance

pytestmark = pytest.mark.table("next trial")


@pytest.fixture(autouse=True)
def own_cox_model(monkeypatch):
    """It agrees with lifelines (tests/evaluate/confirm), in a fiftieth of the time."""
    monkeypatch.setattr("ctibp.evaluate.confirm.verdicts.confirmatory", lambda outcome, group, claim, start: start)


def trial_of(kind, risk, effect, rng, allocation=1.0, longest=25.0):
    """`risk` and the drug's `effect` are on the scale of a log hazard, so lower is better."""
    treated = randomize(np.zeros(len(risk)), allocation, rng)
    linear = risk + treated * effect
    if kind == "survival":
        time, end = event_times(linear, rng), longest * rng.uniform(0.3, 1, len(risk))
        endpoint = TimeToEvent("PFS", "", np.minimum(time, end), time <= end)
    elif kind == "binary":
        endpoint = Binary("Response", "", 1.0 * (rng.random(len(risk)) < expit(-1 - linear)))
    else:
        endpoint = Continuous("Pain", "", linear + 2 * rng.standard_normal(len(risk)), "lower")
    return outcome_of(replace(make_trial(risk, risk, treated), endpoint=endpoint))


def shows_benefit(outcome):
    effect, p = outcome.compare(outcome.everyone[:, 0], outcome.treated)
    return p < 0.05 and not effect.estimate[0] * outcome.benefit < 0


def finding_of(group, first, forecast=None):
    found, question = contrast(first, group, "predictive"), Cohort.of(first.trial).questions[0]
    return Finding(question, first, "predictive", group, None, group.titles, "", found, forecast or found, leads=True)


def judged(group, first, second):
    """The row of one finding."""
    return judge([Attempt.of(finding_of(group, first), second, group, Loss())], 0.05).iloc[0]


@dataclass
class Programme:
    """A finished run, and the population from which its patients came."""

    run: StoredRun
    simulated: Simulated
    findings: list[Finding]
    rng: np.random.Generator

    @classmethod
    def of(cls, folder, scenario, seed, population=POPULATION, choose=lambda run: (), **changes):
        simulated = write_simulation(folder, scenario, seed, patients=FIRST_PATIENTS + population, **changes)
        lines = (folder / DATA).read_text().splitlines(keepends=True)
        (folder / DATA).write_text("".join(lines[: 1 + FIRST_PATIENTS]))
        run = ctibp.run(folder / PIPELINE, folder / "out", report=False, jobs=1)
        explain_run(folder / "out")
        return cls(run, simulated, freeze(run, run.answers(), choose(run), "predictive"), np.random.default_rng(seed))

    @cached_property
    def cells(self):
        return conform(self.simulated.trial.measurements, self.run.cohort.measurements.columns, {})[0]

    @cached_property
    def groups(self):
        cells = self.cells
        memberships = self.run.model.memberships(cells) if any(f.kind == "feature" for f in self.findings) else {}
        return [(each.assay or each.group).applied(cells, memberships) for each in self.findings]

    @cached_property
    def clinical(self):
        """The columns that the second trials have. Genes of noise would add nothing to their risk models but time."""
        return self.cells.select([place for place, column in enumerate(self.cells.columns) if not column.block])

    @property
    def found_the_truth(self):
        sides = (group.masks[0] for finding, group in zip(self.findings, self.groups, strict=True) if finding.leads)
        return any(abs(np.corrcoef(side, self.simulated.subgroup)[0, 1]) > 0.3 for side in sides)

    def enrol(self, patients, eligible=True, effect=None):
        design, subgroup = self.simulated.design, self.simulated.subgroup
        rows = self.rng.choice(np.flatnonzero(eligible & (np.arange(len(subgroup)) >= FIRST_PATIENTS)), patients)
        effects = np.log(effect or np.where(subgroup[rows], design.effect, design.elsewhere or design.effect))
        longest = self.run.trial.endpoint.time.max()
        return rows, trial_of("survival", self.simulated.risk[rows], effects, self.rng, longest=longest)

    def confirm(self, patients, effect=None):
        """The table, and whether a test of the true group would have succeeded."""
        rows, outcome = self.enrol(patients, effect=effect)
        outcome = outcome_of(replace(outcome.trial, measurements=self.clinical.of_patients(rows)))
        pairs = zip(self.findings, self.groups, strict=True)
        table = judge([Attempt.of(each, outcome, group.of_patients(rows), Loss()) for each, group in pairs], 0.05)
        truth = contrast(outcome, Group.of_subgroup("truth", 1.0 * self.simulated.subgroup[rows]), "predictive")
        return table, ndtr(truth.difference / truth.error) <= 0.05


def flagged_runs(tmp_path_factory):
    """By scenario, those first trials that flagged something. The true hazard ratio runs from 0.2 to 0.5."""
    effects, found = np.geomspace(0.2, 0.5, FIRST_TRIALS).tolist(), {}
    for scenario in SCENARIOS:
        programmes = (
            Programme.of(tmp_path_factory.mktemp("first"), scenario, seed, effect=effect)
            for seed, effect in enumerate(effects, FIRST_SEED + 1000 * len(found))
        )
        found[scenario] = [each for each in programmes if each.findings]
    return found


def is_seldom(confirmed):
    """The test spends the whole 5%, so its measured rate may be above that by chance."""
    return np.mean(confirmed) <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / len(confirmed))


@pytest.mark.long
def test_the_best_of_48000_noise_columns_is_seldom_confirmed(tmp_path, figure):
    def best(run):
        return list(run.table("biomarkers").nsmallest(1, "predictive_p").column)

    programme = Programme.of(tmp_path, "null", FIRST_SEED, 400, best, wide_columns=48_000, effect=0.7)
    confirmed = [programme.confirm(300)[0].confirmed.any() for _ in range(NULL_TRIALS)]
    check = f"`confirm`, the best of 48,000 columns, when the drug helps all alike ({NULL_TRIALS:,} second trials)"
    figure(check, share(confirmed), "at most 5%", np.mean(confirmed) <= 0.05)
    assert is_seldom(confirmed)


def prognostic_group_confirmed(kind):
    rng, confirmed = np.random.default_rng(FIRST_SEED), []
    for _ in range(NULL_TRIALS):
        group = Group.of_subgroup("g", 1.0 * (rng.random(150) < 0.3))
        first, second = (trial_of(kind, 0.7 * group.membership, -0.5, rng, allocation=2) for _ in range(2))
        confirmed.append(judged(group, first, second).confirmed)
    return confirmed


def test_a_merely_prognostic_group_is_seldom_confirmed(figure):
    found = {kind: prognostic_group_confirmed(kind) for kind in KINDS}
    check = f"`confirm`, a group that is only prognostic, 150 patients at 2:1 ({NULL_TRIALS:,} trials each)"
    measured = "; ".join(f"{kind} {share(confirmed)}" for kind, confirmed in found.items())
    figure(check, measured, "at most 5%", max(map(np.mean, found.values())) <= 0.05)
    assert all(map(is_seldom, found.values()))


@pytest.mark.parametrize("scenario", ["cure", "frailty", "responders", "dropout"])
def test_risk_alone_is_seldom_confirmed_in_a_large_trial(scenario, figure):
    """The claim has the direction in which the ratios differ on average."""
    rng, trials = np.random.default_rng(FIRST_SEED), NULL_TRIALS
    simulated = simulate(scenario, seed=FIRST_SEED, patients=1000)
    risk = simulated.trial.measurements.values[:, 0]
    group = Group.of_subgroup("g", 1.0 * (risk > np.median(risk)))
    outcomes = [outcome_of(redrawn(simulated, rng)) for _ in range(trials)]
    differences = np.array([contrast(each, group, "predictive").difference for each in outcomes])
    first = outcomes[np.argmax(differences * np.sign(differences.mean()))]
    rows = [judged(group, first, each) for each in outcomes]
    confirmed, plain = [row.confirmed for row in rows], [row.p <= 0.05 for row in rows]
    check = f"`confirm`, a prognostic column in the `{scenario}` null, 1,000 patients ({trials:,} trials)"
    figure(check, f"{share(confirmed)}; the plain test {share(plain)}", "at most 5%", np.mean(confirmed) <= 0.05)
    assert is_seldom(confirmed)


def test_what_the_guard_costs_a_group_that_is_prognostic_too(figure):
    rng, group = np.random.default_rng(FIRST_SEED), Group.of_subgroup("g", 1.0 * (np.arange(300) < 110))
    verdicts = []
    for ratio in (2.0, 0.5):
        risk, effect = np.log(ratio) * group.membership, np.log(0.5) * group.membership
        first = trial_of("survival", risk, 3 * effect, rng)
        rows = [judged(group, first, trial_of("survival", risk, effect, rng)) for _ in range(NULL_TRIALS)]
        confirmed, plain = [row.confirmed for row in rows], [row.p <= 0.05 for row in rows]
        check = (
            f"`confirm`, a true group with {ratio:g} times the others' untreated hazard ({len(rows):,} trials of 300)"
        )
        met = np.mean(plain) - np.mean(confirmed) <= 0.1
        verdicts.append(figure(check, f"{share(confirmed)}; true group {share(plain)}", "within 10 points", met))
    assert all(verdicts)


def true_findings_are_confirmed(scenario, runs, figure):
    """Nearly as often as the true group."""
    programmes = [each for each in runs if each.found_the_truth]
    check = f"`confirm`, true findings, {scenario} ({len(programmes)} runs, {SECOND_TRIALS} second trials of 200 each)"
    tables, oracle = zip(*(each.confirm(200) for each in programmes for _ in range(SECOND_TRIALS)), strict=True)
    ours, first = [table.confirmed[table.leading].any() for table in tables], [table.iloc[0] for table in tables]
    contradicted, power = [row.verdict == CONTRADICTED for row in first], np.mean([row.power for row in first])
    measured = (
        f"{share(ours)}; true group {share(oracle)}; stated power {power:.0%}; contradicted {share(contradicted)}"
    )
    return figure(check, measured, "within 10 points", np.mean(oracle) - np.mean(ours) <= 0.1)


def nothing_is_confirmed_when_the_drug_helps_all_alike(programmes, figure):
    confirmed = [each.confirm(200, 0.7)[0].confirmed.any() for each in programmes for _ in range(SECOND_TRIALS)]
    check = f"`confirm`, any flagged finding, panel or rule, when the drug helps all alike ({len(confirmed):,} trials)"
    figure(check, share(confirmed), "at most 5%", np.mean(confirmed) <= 0.05)
    return is_seldom(confirmed)


def planned_trials_succeed_as_stated(programmes, figure):
    """False findings count too, since the stated chance must allow for them."""
    stated, happened = {}, {}
    for each in programmes:
        answer = each.run.answers()[0]
        table = plan([(answer.question, answer.outcome)], each.findings, Aims())
        sides = [True, *(g.masks[not f.better_inside] for f, g in zip(each.findings, each.groups, strict=True))]
        for place, (row, eligible) in enumerate(zip(table.itertuples(), sides, strict=True)):
            design = "all comers" if not place else "the first finding" if place == 1 else row.kind
            if row.patients <= 3000 and design in ("all comers", "the first finding", "rule"):
                trials = (each.enrol(int(row.patients), eligible)[1] for _ in range(2 * SECOND_TRIALS))
                happened.setdefault(design, []).append(np.mean([shows_benefit(trial) for trial in trials]))
                stated.setdefault(design, []).append(row.chance_of_success)
    gaps = {design: np.mean(happened[design]) - np.mean(stated[design]) for design in stated}
    for design, gap in gaps.items():
        error = np.std(np.subtract(happened[design], stated[design]), ddof=1) / np.sqrt(len(stated[design]))
        measured = f"{np.mean(happened[design]):.1%} ± {error:.1%}; stated {np.mean(stated[design]):.1%}"
        check = f"`plan` after a flagged run, {design} ({len(stated[design])} designs): successes"
        figure(check, measured, "within 7 points", abs(gap) <= 0.07)
    return max(map(abs, gaps.values())) <= 0.07


@pytest.mark.long
def test_what_follows_a_flagged_run(tmp_path_factory, figure):
    """One test, so that one worker makes the runs, and their second trials are drawn in one order."""
    flagged = flagged_runs(tmp_path_factory)
    programmes = [each for runs in flagged.values() for each in runs]
    verdicts = [true_findings_are_confirmed(scenario, runs, figure) for scenario, runs in flagged.items()]
    verdicts.append(nothing_is_confirmed_when_the_drug_helps_all_alike(programmes, figure))
    verdicts.append(planned_trials_succeed_as_stated(programmes, figure))
    assert all(verdicts)


def planned(simulated, contrasts, rng):
    """If a new first trial flags a feature: its enriched design's stated chance, and how often that succeeds."""
    first, markers = outcome_of(redrawn(simulated, rng)), contrasts.markers
    if not predictive(contrasts, first.trial)[1][: len(markers.groups)].any():
        return None
    tests = screen(markers, first, fdr=FDR, seed=1).features
    features = feature_results(first, markers.groups, tests, FDR, first.time)
    row = features.loc[features.predictive_q.idxmin()]
    sides = [(np.log(row[f"shrunken_{side}"]), row[f"shrunken_{side}_error"]) for side in INSIDE]
    finding = finding_of(markers.groups[row.name], first, Contrast(*np.ravel(sides), row.shrunken_interaction_error))
    design = plan([(finding.question, first)], [finding], Aims()).iloc[1]
    if not design.patients <= 3000:
        return None
    eligible = np.flatnonzero(finding.group.masks[not finding.better_inside])
    enrolled, longest = rng.choice(eligible, (SECOND_TRIALS, int(design.patients))), first.time.max()
    trials = (trial_of("survival", simulated.risk[rows], simulated.drug[rows], rng, 1, longest) for rows in enrolled)
    return design.chance_of_success, np.mean([shows_benefit(trial) for trial in trials])


@pytest.mark.long
def test_the_stated_chance_holds_over_strong_weak_and_null_first_trials(figure):
    """No forecast can hold in each kind alone, since a flagged trial looks alike in all three."""
    true_ratios = {"0.2 to 0.5": (0.2, 0.5), "0.5 to 1": (0.5, 1), "0.7 in everyone": None}
    found = {name: [] for name in true_ratios}
    for (simulated, contrasts, rng), (name, ratios) in product(cohorts("latent", 40), true_ratios.items()):
        for _ in range(15):
            drug = rng.uniform(*np.log(ratios)) * simulated.subgroup if ratios else np.full(FIRST_PATIENTS, np.log(0.7))
            found[name] += filter(None, [planned(replace(simulated, drug=drug), contrasts, rng)])
    found["from each of those in a third of first trials"] = [each for kind in found.values() for each in kind]
    verdicts = []
    for name, designs in found.items():
        stated, happened = np.reshape(designs, (-1, 2)).T
        error, met = np.std(happened - stated) / np.sqrt(len(stated)), abs(np.mean(happened - stated)) <= 0.07
        check = f"`plan` after a flagged feature, true ratio {name} ({len(stated)} designs): successes"
        measured = f"{happened.mean():.1%} ± {error:.1%}; stated {stated.mean():.1%}"
        verdicts.append(figure(check, measured, "within 7 points", met, known=name in KNOWN_MISSES))
    assert all(verdicts)


def powers_at_the_planned_size(kind):
    rng, powers = np.random.default_rng(FIRST_SEED), []
    for effect, allocation in ((-0.4, 1), (-0.4, 2), (-1.0, 1), (-1.0, 2)):
        first = trial_of(kind, np.zeros(2000), effect, rng, longest=10)
        design = Design(first, first.everyone[:, 0], allocation / (1 + allocation), 0.025)
        patients = int(np.ceil(design.patients(abs(effect) * first.benefit, 0.8)))
        trials = (trial_of(kind, np.zeros(patients), effect, rng, allocation, longest=10) for _ in range(NULL_TRIALS))
        powers.append(np.mean([shows_benefit(each) for each in trials]))
    return powers


def test_a_planned_trial_has_its_power_at_the_planned_effect(figure):
    found = {kind: powers_at_the_planned_size(kind) for kind in KINDS}
    check = f"`plan` at 80% power, two effects and two allocations ({NULL_TRIALS:,} trials each): successes"
    measured = "; ".join(f"{kind} {span(powers, '.0%')}" for kind, powers in found.items())
    assert figure(check, measured, "within 7 points", np.abs(np.subtract([*found.values()], 0.8)).max() <= 0.07)
