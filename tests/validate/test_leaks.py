"""The leak check refuses copies, and neither strong markers nor chance."""

import numpy as np
import pytest

from ctibp.data.audit.leaks import find_leaks
from ctibp.data.types import Column, Measurements


def refused(values, treated, time, event, block=""):
    columns = (Column("x", "real", block=block),) * values.shape[1]
    return find_leaks(Measurements(columns, values, np.zeros(values.shape, np.int8)), treated, time, event)


def trial(random, patients, log_hazard, event_share):
    """A third are controls, and follow-up ends for everyone at about the same time."""
    latent = random.exponential(size=patients) / np.exp(log_hazard)
    follow_up = np.quantile(latent, event_share) * random.uniform(0.8, 1.2, patients)
    return random.permutation(patients) >= patients // 3, np.minimum(latent, follow_up), latent < follow_up


@pytest.mark.parametrize(("patients", "event_share"), [(60, 0.7), (180, 0.7), (180, 0.15), (2000, 0.4)])
def test_strong_prognostic_markers_pass(figure, patients, event_share):
    random, wrong = np.random.default_rng(patients + 41), 0
    for _ in range(250):
        marker, carrier = random.normal(size=patients), (random.random(patients) < 0.3).astype(float)
        for values, log_hazard in ((marker, np.log(4) * marker), (carrier, np.log(8) * carrier)):
            wrong += bool(refused(values[:, None], *trial(random, patients, log_hazard, event_share)))
    check = f"Markers of HR 4 per SD or HR 8 refused as leaks ({patients:,} patients, {event_share:.0%} events)"
    figure(check, f"{wrong} of 500", "at most 1%", wrong <= 5)
    assert wrong <= 5


def test_chance_among_48000_columns_passes(figure):
    random, wrong = np.random.default_rng(42), 0
    for patients in [24, 40, 60, 180] * 10:
        values = random.normal(size=(patients, 48_000))
        values[:, :8000] = values[:, :8000] > 1
        values[:, 8000:10_000][values[:, 10_000:12_000] > 0] = np.nan
        wrong += len(refused(values, *trial(random, patients, 0, 0.7), block="g*"))
    figure("Noise columns refused as leaks (40 trials of 24 to 180 x 48,000)", wrong, "0", not wrong)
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
