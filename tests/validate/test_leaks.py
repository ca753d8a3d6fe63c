"""The leak check refuses copies, and neither strong markers nor chance."""

import numpy as np
import pytest

from ctibp.data.audit.leaks import find_leaks
from ctibp.data.endpoints import TimeToEvent
from ctibp.data.types import Column, Measurements
from tests.evaluate.screen.rates import scaled, tally

pytestmark = pytest.mark.table("leaks")


def refused(values, treated, time, event, block=""):
    columns = (Column("x", "real", block=block),) * values.shape[1]
    measurements = Measurements(columns, values, np.zeros(values.shape, np.int8))
    return find_leaks(measurements, treated.astype(int), [TimeToEvent("PFS", "", time, event)])


def trial(random, patients, log_hazard, event_share):
    """A third are controls, and follow-up ends for everyone at about the same time."""
    latent = random.exponential(size=patients) / np.exp(log_hazard)
    follow_up = np.quantile(latent, event_share) * random.uniform(0.8, 1.2, patients)
    return random.permutation(patients) >= patients // 3, np.minimum(latent, follow_up), latent < follow_up


def strong_markers_refused(patients, event_share):
    random, wrong = np.random.default_rng(patients + 41), []
    for _ in range(scaled(250)):
        marker, carrier = random.normal(size=patients), (random.random(patients) < 0.3).astype(float)
        for values, log_hazard in ((marker, np.log(4) * marker), (carrier, np.log(8) * carrier)):
            wrong.append(bool(refused(values[:, None], *trial(random, patients, log_hazard, event_share))))
    return wrong


def test_strong_prognostic_markers_pass(figure):
    wrong = [strong_markers_refused(*design) for design in [(60, 0.7), (180, 0.7), (180, 0.15), (2000, 0.4)]]
    check = "Markers of HR 4 per SD or HR 8 refused (four designs: 60 to 2,000 patients, 15% to 70% events)"
    assert figure(check, tally(wrong), "at most 1% of each", np.mean(wrong, axis=1).max() <= 0.01)


def test_chance_among_48000_columns_passes(figure):
    random, wrong = np.random.default_rng(42), 0
    for patients in [24, 40, 60, 180] * scaled(10):
        values = random.normal(size=(patients, 48_000))
        values[:, :8000] = values[:, :8000] > 1
        values[:, 8000:10_000][values[:, 10_000:12_000] > 0] = np.nan
        wrong += len(refused(values, *trial(random, patients, 0, 0.7), block="g*"))
    figure(f"Noise columns refused ({4 * scaled(10)} trials of 24 to 180 x 48,000)", wrong, "0", not wrong)
    assert not wrong


def test_near_copies_are_refused(figure):
    random, found = np.random.default_rng(43), 0
    for _ in range(250):
        treated, time, event = trial(random, 180, 0, 0.7)
        flips = random.permutation(180) < 7
        values = np.column_stack([treated ^ flips, event ^ flips, time * random.lognormal(0, 0.1, 180)])
        found += len(refused(values, treated, time, event, block="g*"))
    check = "Near copies refused (180 patients; 4% of arms or statuses changed, or 10% error in times)"
    figure(check, f"{found} of 750", "at least 99%", found >= 743)
    assert found >= 743


def baseline_columns_refused(patients):
    """Strong markers, one that the drug needs, frailty that makes their effects fade, and times of scans."""
    random, wrong = np.random.default_rng(patients + 44), []
    for number in range(scaled(500)):
        values = random.normal(size=(patients, 20))
        values[:, 10:15] = values[:, 10:15] > [0, 0.5, 1, 1.5, 2]
        values[:, 15:] = np.digitize(values[:, 15:], [-1, 0, 1])
        values[:, 5:8][random.random((patients, 3)) < 0.3] = np.nan
        treated = random.permutation(patients) >= patients // 3
        log_hazard = values[:, [0, 11, 15]] @ np.log([2, 4, 2]) - np.log(4) * treated * values[:, 10]
        _, time, event = trial(random, patients, log_hazard + number % 2 * np.log(random.gamma(1, 1, patients)), 0.7)
        time = np.ceil(time / np.median(time) * 3) if number % 4 < 2 else time
        wrong.append(bool(refused(values, treated, time, event)))
    return wrong


def test_trials_of_true_baseline_columns_pass(figure):
    wrong = [baseline_columns_refused(patients) for patients in (60, 180, 600, 3000)]
    check = "Trials of 20 true baseline columns with any refused (60, 180, 600 and 3,000 patients)"
    assert figure(check, tally(wrong), "at most 1% of each", np.mean(wrong, axis=1).max() <= 0.01)


def _best_response(random, treated, time, event):
    """1 to 4. The first scan is when 30% have left, and a response is likelier the longer a patient lasts."""
    lasting = time.argsort().argsort() / len(time)
    return np.where(event & (lasting < 0.3), 4, 3 - random.binomial(2, 0.6 * lasting))


LATER = {
    "best response as a number": (_best_response, 0.9),
    "crossover of half the controls who progress": (lambda r, t, _, e: ~t & e & (r.random(len(t)) < 0.5), 0.9),
    "a side effect in 40% against 10%": (lambda r, t, *_: r.random(len(t)) < np.where(t, 0.4, 0.1), 0.8),
    "cycles received, up to six": (
        lambda r, _, x, e: np.ceil(np.minimum(x / np.median(x) * r.uniform(2, 4, len(x)), 6)),
        0.9,
    ),
    "a value at a visit that 70% reach": (
        lambda r, _, x, e: np.where(x > np.quantile(x, 0.3), r.random(len(x)), np.nan),
        0.9,
    ),
    "overall survival, beside progression": (lambda r, _, x, e: x + r.exponential(2 * x.mean(), len(x)), 0.5),
}


@pytest.mark.parametrize("kind", LATER)
def test_later_measurements_are_refused_by_their_data_alone(figure, kind):
    random, (measure, least) = np.random.default_rng(45), LATER[kind]

    def is_refused(patients):
        outcome = trial(random, patients, 0, 0.7)
        return 0 in refused(np.column_stack([measure(random, *outcome), random.normal(size=(patients, 19))]), *outcome)

    large, small = (
        [is_refused(patients) for _ in range(scaled(count))] for patients, count in ((400, 200), (120, 100))
    )
    check, measured = f"Refused under a neutral name, 400 patients: {kind}", f"{tally(large)}; at 120, {tally(small)}"
    assert figure(check, measured, f"at least {least:.0%}", np.mean(large) >= least)
