"""The first screen's words."""

import re
import shlex
from dataclasses import replace

import numpy as np
import pytest

from ctibp import run
from ctibp.cli.main import ctibp
from ctibp.data.cohort import SINGLE_ARM
from ctibp.data.types import Column, Trial
from ctibp.report import site
from ctibp.report.plain.amounts import amounts_note
from ctibp.report.plain.summary import plain_summary
from tests.evaluate.trials import make_trial, outcomes
from tests.report.cases import results_of, write
from tests.report.oracle import PIPELINE, TABLE, TREATED
from tests.report.reading import Page, shows


def summary_of(results):
    return plain_summary(results, results.analysis)


def mutation_trial(in_mutant, in_wild_type, unit="months"):
    rng = np.random.default_rng(2)
    treated, mutant = rng.random((2, 900)) < 0.5
    time, event = outcomes(rng, treated * np.log(np.where(mutant, in_mutant, in_wild_type)))
    column = Column("mut", "categorical", ("0", "1"), label="KRAS", level_labels=("wild-type", "mutant"))
    trial = make_trial(time * (30 if unit == "days" else 1), event, treated, {column: mutant})
    return replace(trial, endpoint=replace(trial.endpoint, unit=unit))


@pytest.mark.parametrize(
    ("in_mutant", "in_wild_type", "overall", "who"),
    [
        (0.27, 1, "A benefit was shown overall.", "with KRAS mutant appear to benefit; no benefit was shown in"),
        (2.07, 1, "treated patients did worse", "with KRAS mutant appear to be harmed; no benefit was shown in"),
        (0.6, 0.2, "A benefit was shown overall.", "with KRAS wild-type appear to benefit more than the others"),
        (
            2.2,
            0.55,
            "No benefit was shown",
            "wild-type appear to benefit, and patients with KRAS mutant appear to be harm",
        ),
        (0.6, 0.6, "A benefit was shown overall.", "No group of patients was shown to gain more or less"),
    ],
)
def test_the_headline_says_who_gains_and_who_is_harmed(in_mutant, in_wild_type, overall, who):
    headline = summary_of(results_of(mutation_trial(in_mutant, in_wild_type))).headline
    assert overall in headline and who in headline


@pytest.mark.parametrize(("better", "when"), [("higher", "after"), ("lower", "up to")])
def test_an_effect_that_comes_late_is_said_to(better, when):
    trial = mutation_trial(1, 1)
    time = trial.endpoint.time + 3 * np.maximum(trial.endpoint.time - 5, 0) * trial.treated
    endpoint = replace(trial.endpoint, time=time, better=better)
    overall = summary_of(results_of(replace(trial, endpoint=endpoint))).overall
    assert re.search(rf"more favourable {when} [4-6][.\d]* months than", overall)


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_a_side_is_borderline_if_only_one_of_its_intervals_shows_an_effect(better):
    trial = mutation_trial(0.27, 1)
    results = results_of(replace(trial, endpoint=replace(trial.endpoint, better=better)))
    sides = summary_of(results).explored[0].sides
    assert "Borderline" not in amounts_note([sides], results.terms)
    shorter = sides.outside | {"mean_difference_lower": -3.0, "mean_difference_upper": -0.1}
    assert amounts_note([sides._replace(outside=shorter)], results.terms).endswith("an effect: KRAS: wild-type.")


def test_rates_stand_in_for_medians_that_were_not_reached():
    trial = mutation_trial(0.15, 0.6)
    time, event = trial.endpoint.time.clip(max=7), trial.endpoint.event & (trial.endpoint.time < 7)
    summary = summary_of(results_of(replace(trial, endpoint=replace(trial.endpoint, time=time, event=event))))
    sentence = re.search(r"At (\d+) months, the share free of an event was (.*?)\.", summary.overall)
    free, mutant = time > float(sentence[1]), trial.measurements.values[:, 0] == 1
    assert shows(sentence[2], free[trial.treated].mean(), free[~trial.treated].mean())
    assert shows(
        " ".join(summary.amounts.rows[1][2:4]), *(free[mutant & (trial.treated == arm)].mean() for arm in (0, 1))
    )


def test_a_single_arm_says_who_did_better_and_claims_no_benefit():
    trial = mutation_trial(0.3, 1)
    kept = trial.treated
    alone = Trial(
        trial.patients[: kept.sum()],
        kept[kept],
        SINGLE_ARM,
        trial.endpoint.of_patients(kept),
        trial.strata[kept],
        trial.measurements.of_patients(kept),
    )
    summary = summary_of(results_of(alone))
    assert summary.other_explored.endswith("without treatment too: KRAS mutant (better).")
    assert "cannot show whether treatment helps" in summary.headline
    assert [step.command.split()[1] for step in summary.steps] == ["calibrate", "explain"]


def with_joint_test(results, **heterogeneity):
    """As if the joint test had fired and nothing were flagged."""
    analysis, joint = results.analysis, {"joint_only": True, "carriers": [], "withheld": {}} | heterogeneity
    summary = analysis.summary | {"heterogeneity_p": 0.01, "heterogeneity": joint}
    biomarkers = analysis.biomarkers.assign(predictive=False, predictive_evidence="")
    return replace(results, analysis=replace(analysis, summary=summary, biomarkers=biomarkers))


def test_a_joint_test_alone_gives_leads_and_no_finding():
    summary = summary_of(with_joint_test(results_of(mutation_trial(1, 0.5)), carriers=["mut"]))
    assert summary.headline.endswith("appears to differ between patients, but no one group can be named.")
    assert summary.other_explored.endswith(
        "As leads only, treatment seemed to do better in patients with KRAS wild-type."
    )
    assert [row[0].text for row in summary.amounts.rows] == ["All patients", "KRAS: mutant", "KRAS: wild-type"]
    advised = {step.command.split()[1]: step.options for step in summary.steps if "leads" in step.advised_after}
    assert advised == {"benefit": "", "plan": "--marker mut", "confirm": "--marker mut"}


def test_leads_have_curves_and_the_next_steps_name_them(tmp_path):
    """Forty markers each change the effect a little."""
    rng = np.random.default_rng(1)
    treated, markers = rng.random(600) < 0.5, rng.normal(size=(40, 600))
    time, event = outcomes(rng, (treated - 0.5) * 0.14 * markers.sum(axis=0))
    results = results_of(make_trial(time, event, treated, {f"x{k}": each for k, each in enumerate(markers)}))
    summary = summary_of(results)
    leads = results.analysis.summary["heterogeneity"]["carriers"][:3]
    assert summary.result == "leads" and all(row[0].link for row in summary.amounts.rows[1:])
    assert [row[0].text.partition(":")[0] for row in summary.amounts.rows[1::2]] == leads
    assert f"ctibp plan DIR --marker {' --marker '.join(leads)}" in Page(write(results, tmp_path)).text


def test_a_lead_without_a_ratio_is_not_called_the_better_side():
    trial = mutation_trial(1, 1)
    spared = ~trial.treated & (trial.measurements.values[:, 0] == 1)  # so the drug can only harm the mutant
    trial = replace(trial, endpoint=replace(trial.endpoint, event=trial.endpoint.event & ~spared))
    text = summary_of(with_joint_test(results_of(trial), carriers=["mut"])).other_explored
    assert text.endswith("better or worse (too few to say which) in patients with KRAS mutant.")


@pytest.mark.parametrize(("folder", "way"), [(".", "Longer is taken to be"), ("questions/pain", "Lower is")])
def test_the_overall_result_says_which_way_is_better(asked, folder, way):
    assert f"{way} better." in Page(asked.folder / folder).text_of("plain-overall")


@pytest.mark.parametrize("folder", [".", "questions/pain"])
def test_a_link_to_a_page_not_yet_made_comes_with_its_command(asked, folder):
    page = Page(asked.folder / folder)
    unmade = [
        (address, item)
        for item in re.split(r"<(?:li|p|td)\b", page.source)
        for address in re.findall(r'<a [^>]*href="([^"#]+)', item)
        if not (asked.folder / folder / address).exists()
    ]
    assert len(unmade) == len(site.STEPS)
    for address, item in unmade:
        assert re.search(r"<code>ctibp (\w+)", item)[1][:4] == address.split("/")[-2][:4]
    assert "A link works once its command has been run." in page.text


def test_a_withheld_flag_is_explained():
    summary = summary_of(with_joint_test(results_of(mutation_trial(1, 0.5)), withheld={"mut": "prognosis"}))
    assert "vary with KRAS, but that is no finding: it also marks who does well or badly" in summary.certainty[-1]


def test_a_drug_that_halves_everyones_pain_has_no_subgroup_and_the_page_says_why(tmp_path):
    rng = np.random.default_rng(3)
    pain = np.exp(rng.normal(3 + 0.07 * (TABLE.age - 66), 0.4)) * np.where(TREATED, 0.5, 1)
    TABLE.assign(pain=pain).to_csv(tmp_path / "trial.csv")
    (tmp_path / "trial.yaml").write_text(re.sub(r"  - {name: (OS|Response).*\n", "", PIPELINE))
    page = Page(run(tmp_path / "trial.yaml", tmp_path / "out", jobs=1).folder)
    assert page.text_of("plain-declared") == "A difference was seen but not counted, for the reason below, in: Elderly."
    assert "vary with Elderly, Age, but that is no finding: a drug that changes" in page.text_of("plain-certainty")
    assert "withheld" in page.tables["subgroup-table"][0][-1] and "withheld" in page.tables["forest"][1][1]


def test_a_benefit_in_the_middle_of_a_range_names_the_range():
    rng = np.random.default_rng(4)
    treated, age = rng.random(900) < 0.5, rng.integers(40, 81, 900)
    time, event = outcomes(rng, -1.2 * treated * (abs(age - 60) <= 10))
    summary = summary_of(results_of(make_trial(time, event, treated, {Column("age", "real", unit="years"): age})))
    low, high = map(float, re.search(r"age above (\d+) up to (\d+) years appear to benefit", summary.headline).groups())
    assert summary.amounts.rows[1][1] == str(((low < age) & (age <= high)).sum())
    assert summary.amounts.rows[2][0].text == "age: lower or higher"


def test_patients_on_neither_side_are_counted():
    trial = mutation_trial(0.27, 1)
    trial.measurements.values[:40] = np.nan
    assert "Not known: KRAS in 40 patients." in summary_of(results_of(trial)).amounts_note


def test_days_are_given_in_months_too():
    overall = summary_of(results_of(mutation_trial(0.5, 0.5, "days"))).overall
    assert len(pairs := re.findall(r"([\d.]+) days \(([\d.]+) months\)", overall)) == 3
    assert all(float(days) / 30.44 == pytest.approx(float(months), abs=0.07) for days, months in pairs)


@pytest.mark.parametrize("folder", [".", "questions/response", "questions/pain"])
def test_better_is_what_each_endpoint_calls_better(asked, folder):
    page = Page(asked.folder / folder)
    assert (
        "A benefit was shown overall. In an exploratory search, patients with KRAS wild-type appear to b" in page.text
    )
    assert "KRAS mutant appear to be harmed" in page.text
    assert "was not shown to differ in: Elderly" in page.text_of("plain-declared")
    assert page.ids.index("plain-declared") < page.ids.index("plain-explored") < page.ids.index("verdict")
    assert "one of 3 questions" in page.text_of("plain-certainty")
    ends = "← Control betterTreatment better" if "response" in folder else "← Treatment betterControl better"
    assert ends in page.text


def test_a_features_members_are_described_in_their_own_units(results):
    finding, cells = summary_of(results).explored[0], results.cohort.measurements
    members = results.analysis.patients[finding.sides.split.name] > 0.5
    traits = re.findall(r"median (\w+) ([^;]* against [-\d.,]*\d)", finding.profile)
    assert traits
    for name, numbers in traits:
        values = cells.values[:, cells.names.index(name)]
        assert shows(numbers, np.nanmedian(values[members]), np.nanmedian(values[~members]))


def test_every_next_step_is_a_command_with_those_options(asked):
    for step in site.steps(asked.cohort.questions[1], "leads", ["F1", "the age"]):
        _, name, *arguments = shlex.split(f"{step.command} {step.options}")
        options = {option for parameter in ctibp.get_command(None, name).params for option in parameter.opts}
        assert {word for word in arguments if word.startswith("--")} <= options
        assert ("--question response" in step.options) == (name != "explain")
        assert ("the age" in arguments) == (name in ("plan", "confirm"))
