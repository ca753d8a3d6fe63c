import numpy as np
import pytest

from ctibp.data.audit.leaks import find_leaks
from ctibp.data.endpoints import Binary, Continuous, TimeToEvent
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
    return find_leaks(measurements, treated.astype(int), [TimeToEvent("PFS", "", time, event)])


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
    assert not leaks(np.column_stack([MARKER, CARRIER, earliest, sparse, np.ones(N), NOISE * np.nan]))
    assert not leaks(np.arange(N) // 2, levels=N // 2)
    assert not leaks(np.arange(N), levels=N)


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


def faults(columns, endpoints=(), arms=TREATED, strata=None):
    """`columns` maps names to numbers or texts."""
    kinds, values = [], []
    for name, cells in columns.items():
        levels, codes = np.unique(cells, return_inverse=True)
        textual = levels.dtype.kind == "U"
        kinds.append(Column(name, "categorical", tuple(levels.tolist())) if textual else Column(name, "real"))
        values.append(codes if textual else cells)
    values = np.column_stack(values).astype(float)
    found = find_leaks(Measurements(tuple(kinds), values, np.zeros(values.shape, np.int8)), arms * 1, endpoints, strata)
    return {kinds[index].name: fault for index, fault in found.items()}


@pytest.mark.parametrize(
    "codes",
    [
        ["CR", "PR", "SD", "PD", "NE"],
        ["Partial Response", "Stable Disease", "Progressive Disease"],
        ["CR/PR", "SD/PD", "PD"],
        ["Responder", "Non-responder"],
        ["1 = CR", "4 = PD"],
    ],
)
def test_response_codes_are_refused_under_any_name_but_an_earlier_treatments(codes):
    cells = np.random.default_rng(1).choice(codes, N)
    assert list(faults({"x": cells, "priorTherapy_response": cells})) == ["x"]


def test_codes_that_only_resemble_a_response_pass():
    random = np.random.default_rng(1)
    assert not faults({"entry": random.choice(["CR", "PR"], N), "x": random.choice(["PR", "SD", "NY", "CA", "TX"], N)})


def test_an_imbalance_is_refused_unless_strata_or_the_patients_ages_explain_it():
    rash = np.random.default_rng(2).random(N) < np.where(TREATED, 0.55, 0.1)
    assert faults({"rash": rash}) == {"rash": "differs between the arms more than randomization allows"}
    assert faults({"injection site reaction": rash})
    assert not faults({"rash": rash}, strata=rash * 1)
    age = NOISE + TREATED
    assert list(faults({"rash": rash, "age": age, "frailty": 2 * age + MARKER / 4})) == ["rash"]
    third = np.arange(N) % 3
    assert list(faults({"rash": NOISE + 1.5 * (third == 1), "x": MARKER}, arms=third)) == ["rash"]


def test_ties_to_follow_up_that_no_baseline_marker_has():
    random = np.random.default_rng(3)
    latent, follow_up = random.exponential(size=400), random.uniform(0.2, 3, 400)
    time, event = np.minimum(latent, follow_up), latent < follow_up
    columns = {
        "transplanted": (time > 0.7) & (random.random(400) < 0.5),
        "second line": event & (random.random(400) < 0.5),
        "scan": np.where(time > 0.4, random.normal(size=400), np.nan),
        "grade": np.where(event & (time < 0.4), 2, random.choice([1, 3], 400)),
        "noise": random.normal(size=400),
    }
    found = faults(columns, [TimeToEvent("PFS", "", time, event)], arms=np.ones(400, int))
    assert list(found) == ["transplanted", "second line", "scan", "grade"]


def test_a_telling_name_counts_only_if_the_data_bear_it_out():
    columns = {"best_response": MARKER, "response_score": MARKER, "n_cycles": NOISE}
    columns |= dict.fromkeys(["EOS", "interferon_response", "adverse karyotype", "programmed death 1"], MARKER)
    assert list(faults(columns, [TimeToEvent("PFS", "", TIME, EVENT)])) == ["best_response"]


def test_copies_of_binary_and_continuous_endpoints():
    endpoints = [Binary("Response", "", CARRIER * 1.0), Continuous("Weight", "", MARKER)]
    found = faults({"a": CARRIER ^ FLIPPED, "b": np.exp(MARKER), "weight before": MARKER + NOISE / 5}, endpoints)
    assert found == {
        "a": "is a copy or near copy of the endpoint Response",
        "b": "is a copy or near copy of the endpoint Weight",
    }


def test_a_subgroup_cannot_rest_on_an_undeclared_outcome(tmp_path):
    frame = small_trial().assign(x=np.resize(["CR", "PD", "SD", "PD", "PR"], 40))
    assert "The subgroup 'Ill' holds codes of a response" in refusal(
        tmp_path, frame, subgroups={"Ill": {"x": ["SD", "PD"]}}
    )


def test_what_rests_on_a_later_column_is_no_baseline(tmp_path):
    later = {"age": "real", "se*": {"type": "categorical", "measured_at": 2}}
    trial, _ = load(tmp_path, columns=later | {"male": {"any_of": ["sex"], "is": "Male"}})
    assert trial.measurements.baseline().names == ["age"]
    assert "measured on treatment" in refusal(tmp_path, columns=later, strata="sex")
    assert "the arm or an endpoint" in refusal(tmp_path, columns={"either": {"any_of": ["ecog", "status"], "is": 1}})
