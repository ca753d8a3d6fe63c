"""The forests that `ctibp benefit` saved, applied to other patients."""

from collections.abc import Sequence

import numpy as np

from ctibp.commands.trials import Trials
from ctibp.data.cohort import Question
from ctibp.data.types import Measurements
from ctibp.errors import InputError
from ctibp.evaluate.benefit.check import held_out
from ctibp.evaluate.benefit.forest.inputs import Baseline
from ctibp.outcomes.kinds import outcome_of
from ctibp.outcomes.outcome import Outcome
from ctibp.report.benefit.transfer import Transfer
from ctibp.store.forest import SavedForest, load_forests
from ctibp.store.stored import StoredRun
from ctibp.text import fold, quoted

JOB = "benefit"
FEWEST_TO_CHECK = 20  # patients


def baseline_of(run: StoredRun, measurements: Measurements, subgroups: dict[str, np.ndarray]) -> Baseline:
    """The run's own patients are scored as new ones are, so that the saved forest gives them the same benefit."""
    return Baseline.of(measurements, run.model.scores(measurements), run.model.memberships(measurements), subgroups)


def benefit_columns(
    run: StoredRun, measurements: Measurements, subgroups: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """For a table of new patients. A question's name comes first, unless it is the run's first question."""
    saved, columns = load_forests(run.folder / JOB), dict[str, np.ndarray]()
    baseline = baseline_of(run, measurements, subgroups) if saved else Baseline(measurements, {})
    for each in saved:
        prefix = "" if each.question == run.cohort.question().name else f"{each.question}: "
        found = each.forest.predict(baseline)
        columns |= {prefix + name: getattr(found, name) for name in ("benefit", "benefit_lower", "benefit_upper")}
    return columns


def transfers(trials: Trials, asked: Sequence[Question]) -> list[Transfer]:
    """Each saved forest's predictions in the second trial, and their check where its outcomes allow one."""
    questions, cohort = {each.name: each for each in asked}, trials.second.cohort
    if not (saved := [each for each in load_forests(trials.run.folder / JOB) if each.question in questions]):
        return []
    baseline, found = baseline_of(trials.run, cohort.measurements, cohort.subgroups), []
    for each in saved:
        question, prediction = questions[each.question], each.forest.predict(baseline)
        try:
            rows, outcome = _same_outcome(trials, question, each)
        except InputError as error:
            found.append(Transfer(question, each.horizon, prediction, None, str(error)))
            continue
        expected = np.array([prediction.expected_control, prediction.expected_treated])[:, rows]
        found.append(Transfer(question, each.horizon, prediction, held_out(outcome, expected, 0 * outcome.strata), ""))
    return found


def _same_outcome(trials: Trials, question: Question, saved: SavedForest) -> tuple[np.ndarray, Outcome]:
    """A benefit is in the endpoint's unit and up to the first trial's horizon, which a ratio is not."""
    counterparts = trials.counterparts([question], "predictive")
    trials.refuse_shared_patients([question], counterparts)
    (theirs,) = (each for each in counterparts.values() if isinstance(each, Question))
    units = question.endpoint.unit, theirs.endpoint.unit
    if fold(units[0]) != fold(units[1]):
        raise InputError(f"The trials give {question.endpoint.name} different units: {quoted(units)}.")
    if theirs.rows.sum() < FEWEST_TO_CHECK:
        raise InputError(f"The second trial has fewer than {FEWEST_TO_CHECK} patients with this endpoint.")
    try:
        return theirs.rows, outcome_of(trials.second.cohort.trial(theirs), saved.horizon)
    except InputError:
        raise InputError("The second trial's follow-up ends before the first trial's horizon.") from None
