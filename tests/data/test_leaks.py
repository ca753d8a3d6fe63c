import numpy as np
import pytest

from ctibp.data.audit.leaks import find_leaks
from ctibp.data.types import Column, Measurements
from tests.data.exports import load, refusal, small_trial

N = 180
RANDOM = np.random.default_rng(5)
MARKER, NOISE = RANDOM.normal(size=(2, N))
TREATED = RANDOM.permutation(N) >= 60
CARRIER = RANDOM.random(N) < 0.3
# Hazard ratios of 7 for a standard deviation and of 10 for carriers: beyond any real marker.
LATENT = RANDOM.exponential(size=N) / np.exp(2 * MARKER + 2.3 * CARRIER)
FOLLOW_UP = RANDOM.uniform(1, 3, N)
TIME, EVENT = np.minimum(LATENT, FOLLOW_UP), LATENT < FOLLOW_UP
FLIPPED = np.arange(N) % 25 == 0


def leaks(values, block="", levels=0, treated=TREATED, time=TIME, event=EVENT):
    values = np.asarray(values, float).reshape(len(time), -1)
    kind = Column("x", "categorical" if levels else "real", tuple(map(str, range(levels))), block=block)
    measurements = Measurements((kind,) * values.shape[1], values, np.zeros(values.shape, np.int8))
    return find_leaks(measurements, treated, time, event)


COPIES = {
    "the arm": (TREATED, "the arm"),
    "a few crossed over": (TREATED ^ FLIPPED, "the arm"),
    "a dose": (TREATED * np.exp(NOISE), "the arm"),
    "the arm and noise": (NOISE / 5 - TREATED, "the arm"),
    "measured in one arm": (np.where(TREATED, NOISE, np.nan), "missing in a pattern that copies the arm"),
    "measured in half of one arm": (np.where(TREATED & (np.arange(N) % 2 == 0), NOISE, np.nan), "the arm"),
    "the status": (~EVENT ^ FLIPPED, "status"),
    "log time": (np.log(TIME), "time"),
    "time with error": (TIME * np.exp(NOISE / 5), "time"),
    "time, half missing": (np.where(np.arange(N) % 2, -TIME, np.nan), "time"),
    "time of events": (np.where(EVENT, TIME, np.nan), ""),
    "uncensored time": (LATENT, ""),
    "a landmark": (np.quantile(TIME, 0.3) < TIME, "time"),
}


@pytest.mark.parametrize("block", ["", "x*"])
@pytest.mark.parametrize("name", COPIES)
def test_copies_are_found(name, block):
    values, target = COPIES[name]
    assert target in leaks(values, block)[0]


def test_levels_in_any_order_that_spell_the_arm():
    codes = np.where(TREATED, RANDOM.choice([0, 2, 4], N), RANDOM.choice([1, 3], N))
    assert leaks(codes, levels=5) == {0: "is a copy or near copy of the arm"}


def test_strong_markers_and_degenerate_columns_pass():
    earliest = np.sort(TIME)[2] >= TIME
    sparse = np.where(np.arange(N) < 6, TIME, np.nan)
    assert not leaks(np.column_stack([MARKER, CARRIER, earliest, sparse, NOISE + TREATED, np.ones(N), NOISE * np.nan]))
    assert not leaks(np.arange(N) // 2, levels=N // 2)


@pytest.mark.parametrize("patients", [24, 180])
def test_chance_among_many_columns_passes_and_a_copy_among_them_does_not(patients):
    values = np.random.default_rng(patients).normal(size=(patients, 48_000))
    values[:, :3000] = values[:, :3000] > 1
    values[:, 3000:6000][values[:, 6000:9000] > -0.5] = np.nan
    values[:, 30_000] = TIME[:patients] ** 2
    assert list(leaks(values, "g*", 0, TREATED[:patients], TIME[:patients], EVENT[:patients])) == [30_000]


def test_the_message_names_the_column_and_each_way_out_works(tmp_path):
    frame = small_trial()
    frame["dose"] = np.where(frame.arm == "Drug", 50, 0)
    message = refusal(tmp_path, frame, columns={"age": "real", "d*": "real"})
    assert "column 'dose' is declared as baseline but is a copy or near copy of the arm" in message
    for way, dose in {
        "`dose: ignore`": "ignore",
        "`measured_at`": {"type": "real", "measured_at": 1},
        "`known_baseline: true`": {"type": "real", "known_baseline": True},
    }.items():
        assert way in message
        assert len(load(tmp_path, frame, columns={"age": "real", "dose": dose})[0].patients) == 40
