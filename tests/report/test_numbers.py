"""The page's counts, estimates and intervals against the patients' data, for each kind of endpoint."""

import re

import numpy as np
import pytest

from tests.report.oracle import EVERYONE, TABLE, TREATED, Binary, Continuous, Survival, interval, normal_scores
from tests.report.reading import Page, shows

ARMS, MUTANT = (~TREATED, TREATED), TABLE.mut == 1
DOSES = "1.0 mg or 5.0 mg"
COLUMNS = {"Age": "age", "KRAS": "mut", "Albumin": "alb", "CRP": "crp", "LDH": "ldh"}


@pytest.fixture(scope="module", params=[Survival, Binary, Continuous])
def kind(request):
    return request.param()


@pytest.fixture(scope="module")
def page(asked, kind):
    return Page(asked.folder / kind.folder)


@pytest.fixture(scope="module")
def first(asked):
    return Page(asked.folder)


@pytest.fixture(scope="module")
def membership(asked):
    return asked.table("patients").set_index("patient").F1


def counts(kind, rows):
    return [rows.sum()] if kind.events is None else [kind.events[rows].sum(), rows.sum()]


def inside(column, side):
    """The patients whom the page's own words describe."""
    return MUTANT if side == "mutant" else TABLE[column] > float(re.fullmatch(r"above ([\d.]+) \S+", side)[1])


def test_the_comparison_can_fail():
    assert shows("1,234 (0.70 to NR) +5% <0.0001", 1234.4, 0.695, np.nan, 0.051, 1e-9)
    assert not shows("0.70", 0.71)
    assert not shows("0.70", 0.70, 0.5)
    assert not shows("<0.0001", 0.001)


def test_the_overall_result_in_words(page, kind):
    text = page.text_of("plain-overall").replace(DOSES, "").replace("in 100", "").partition("The effect changes")[0]
    text = re.sub(r"([\d.]+)(?: \w+)? (?:shorter|fewer|lower)", r"-\1", text)
    typical = [kind.typical(arm)[0] for arm in (TREATED, ~TREATED)]
    horizon, per = [30] * isinstance(kind, Survival), 100 if isinstance(kind, Binary) else 1
    assert shows(text, *typical, *horizon, *kind.gain(EVERYONE) * per), text


def test_by_how_much(page, kind):
    groups = {"All patients": EVERYONE, "KRAS: mutant": MUTANT, "KRAS: wild-type": ~MUTANT}
    for (name, *cells), (title, rows) in zip(page.tables["amounts"], groups.items(), strict=True):
        assert name == title
        assert shows(" ".join(cells), rows.sum(), *(kind.typical(rows & arm)[0] for arm in ARMS), *kind.gain(rows))


def test_the_statisticians_sentences(page, kind):
    overall = page.text_of("overall-test").replace(DOSES, "").partition("The ratio changes")[0]
    assert shows(overall, *counts(kind, EVERYONE)[::-1], *kind.contrast(EVERYONE), kind.p())
    sides = page.text_of("findings").partition("): ")[2].partition("; shrunken")[0]
    assert shows(sides, *kind.contrast(MUTANT), MUTANT.sum(), *kind.contrast(~MUTANT), (~MUTANT).sum())


def test_the_overview(first, kind):
    cells = first.tables["questions"][[Survival, Binary, Continuous].index(type(kind))]
    assert cells[1:3] == ["benefit shown", "KRAS"]
    assert shows(" ".join(cells[3:6]), len(TABLE), *kind.contrast(EVERYONE), kind.p())


def test_arms(page, kind):
    for (name, *cells), arm, title in zip(page.tables["arms"], ARMS, ("placebo", DOSES), strict=True):
        mean = interval(*kind.mean(arm)) if isinstance(kind, Survival) else []
        assert name == title
        assert shows(" ".join(cells), *counts(kind, arm)[::-1], *mean, *kind.typical(arm))


def test_baseline(first):
    rows = {name: cells for name, *cells in first.tables["baseline"]}
    for place, arm in enumerate(ARMS):
        assert shows(rows["Age (years)"][place], *TABLE.age[arm].quantile([0.5, 0.25, 0.75]))
        assert shows(rows["KRAS: wild-type"][place], (~MUTANT[arm]).sum(), (~MUTANT[arm]).mean())


def test_a_declared_subgroup(page, kind):
    old, ((_, *cells),) = TABLE.age >= 70, page.tables["subgroup-table"]
    assert shows(" ".join(cells[:5]), old.sum(), (~old).sum(), 0, *kind.contrast(old), *kind.contrast(~old))


@pytest.mark.parametrize("group", ["subgroup-1", "F1", "column-1"])
def test_each_groups_arms_side_by_side(page, kind, membership, group):
    members = {"subgroup-1": TABLE.age >= 70, "F1": membership > 0.5, "column-1": MUTANT}[group]
    for (_, *cells), rows in zip(page.tables[f"{group}-sides"], (members, ~members), strict=True):
        arms = [number for arm in ARMS for number in (*counts(kind, rows & arm), *kind.typical(rows & arm))]
        gain = [] if isinstance(kind, Continuous) else kind.gain(rows)
        assert shows(re.sub(r"shrunken \S+", "", " ".join(cells)), *arms, *kind.contrast(rows), *gain)


def test_subpopulations(page, kind):
    table = page.tables["subpopulation-table"]
    assert [cells[0] for cells in table] == ["KRAS: mutant", "placebo", DOSES, "KRAS: wild-type", "placebo", DOSES]
    groups = [side & arm for side in (MUTANT, ~MUTANT) for arm in ARMS]
    for (_, *cells), rows in zip([cells for cells in table if cells[1:]], groups, strict=True):
        mean = kind.mean(rows)[:1] if isinstance(kind, Survival) else []
        estimates = " ".join(cell.partition("(")[0] for cell in cells)
        assert shows(estimates, *counts(kind, rows)[::-1], *mean, kind.typical(rows)[0])


def test_forest(page, kind, membership):
    everyone, *lines, _ = page.tables["forest"]
    drawn = [(everyone, EVERYONE)]
    for (title, _), one, other in zip(lines[::3], lines[1::3], lines[2::3], strict=True):
        members = TABLE.age >= 70 if "Elderly" in title else membership > 0.5
        members = inside(COLUMNS[title], one[0]) if title in COLUMNS else members
        drawn += [(one, members), (other, ~members)]
    assert len(drawn) == 15
    for cells, rows in drawn:
        assert shows(
            " ".join(cells[1:4]), *counts(kind, rows & ~TREATED), *counts(kind, rows & TREATED), *kind.contrast(rows)
        )


def test_a_bar_lies_where_its_numbers_are_on_the_axis(first):
    chart = first.source.partition('id="figure-forest"')[2].partition("</figure>")[0]
    spots, ticks = np.array(re.findall(r'<text x="([\d.]+)%"[^>]*>([\d.]+)<', chart), dtype=float).T
    line = np.polyfit(spots, np.log(ticks), 1)
    lower, upper, point = map(
        float, re.search(r'x1="(\S+)%" x2="(\S+)%" y1="50%".*?<svg x="(\S+)%"', chart, re.S).groups()
    )
    assert np.exp(np.polyval(line, [point, lower, upper])) == pytest.approx(Survival().contrast(EVERYONE), rel=0.01)


def test_every_markers_effects_in_each_arm(page, kind):
    for name, n, _, _, side, one, other, _, _, *own in page.tables["biomarker-table"]:
        column = COLUMNS[name.split()[0]]
        rows, scores = inside(column, side), normal_scores(TABLE[column])
        x = MUTANT if column == "mut" else scores
        drug = " ".join(cell.partition("shrunken")[0] for cell in (n, one, other))
        assert shows(drug, len(TABLE), *kind.contrast(rows), *kind.contrast(~rows))
        assert shows(
            " ".join(own), *kind.contrast(EVERYONE, x, True), *(y for arm in ARMS for y in kind.contrast(arm, x))
        )


def test_a_features_size_and_signature(first, membership):
    assert shows(" ".join(first.tables["feature-table"][0][2:4]), membership.sum(), membership.mean())
    signature = first.tables["F1-signature"][:-1]
    assert len(signature) == 3
    for name, members, others, *_ in signature:
        values = TABLE[COLUMNS[name.split()[0]]]
        assert shows(f"{members} {others}", values[membership > 0.5].median(), values[membership <= 0.5].median())


def test_rates_and_means_by_arm(asked):
    for kind in (Binary(), Continuous()):
        for (_, *cells), arm in zip(Page(asked.folder / kind.folder).tables["outcome"][1:3], ARMS, strict=True):
            assert shows(" ".join(cells), *counts(kind, arm), *kind.typical(arm))


def test_events_and_numbers_at_risk(first, membership):
    for figure, weights in (("survival", 1.0 * EVERYONE), ("F1-survival", membership)):
        texts = first.figures[figure]
        ticks = np.array(texts[: texts.index("Overall survival (months)")], dtype=float)
        at_risk = [weights[arm & (TABLE.time >= tick)].sum() for arm in ARMS for tick in ticks]
        keys = [text.partition(": ")[2] for text in texts if text.endswith("events")]
        assert shows(" ".join(keys[:2]), *((weights * TABLE.died)[arm].sum() for arm in ARMS))
        assert shows(" ".join(texts[texts.index("At risk") + 1 :][: len(at_risk)]), *at_risk)


def test_the_effect_over_time(first):
    kind = Survival()
    for when, control, treated, difference in first.tables["milestones"][1:3]:
        time = float(when.split()[1])
        rates = [kind.curve(arm).predict(time) for arm in ARMS]
        limits = [kind.curve(arm).confidence_interval_.loc[:time].iloc[-1] for arm in ARMS]
        assert shows(f"{control} {treated}", rates[0], *limits[0], rates[1], *limits[1])
        assert shows(difference.partition("(")[0], rates[1] - rates[0])
    split = float(re.search(r"Hazard ratio up to ([\d.]+) months", first.text)[1])
    periods = (TABLE.assign(died=TABLE.died * within) for within in (TABLE.time <= split, TABLE.time > split))
    ratios = [ratio for table in periods for ratio in kind.contrast(EVERYONE, table=table)]
    assert shows(" ".join(first.tables["periods"][0][1:3]), *ratios)
