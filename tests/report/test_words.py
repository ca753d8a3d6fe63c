import re

import numpy as np
import pandas as pd
import pytest

from ctibp.report import style, words


@pytest.mark.parametrize(
    ("show", "value", "text"),
    [
        (words.number, 0.69504, "0.695"),
        (words.number, 9.996, "10.0"),
        (words.number, 2018.4, "2,018"),
        (words.number, -3.21e-7, "-3.21e-07"),
        (words.measured, 0.7, "0.7"),
        (words.measured, 100.0, "100"),
        (words.measured, 76.97, "77.0"),
        (words.count, np.int64(1200), "1,200"),
        (words.count, 12.34, "12.3"),
        (words.fixed, -0.001, "0.00"),
        (words.percent, 0.001, "<1%"),
        (words.percent, 0.999, ">99%"),
        (words.ratio, 0.0123, "0.012"),
        (words.exact_percent, 0.025, "2.5%"),
        (words.sentence, "progression-free survival", "Progression-free survival"),
        *((words.sentence, name, name) for name in ("eGFR is low", "p16 positive", "β-blocker", "rna_x", "")),
        (words.p_value, 0.0, "<0.0001"),
        (words.p_value, 0.04996, "0.050"),
        (words.p_value, 0.05004, "0.05004"),  # "0.050" would read as a flag
    ],
)
def test_numbers(show, value, text):
    assert show(value) == text


@pytest.mark.parametrize("show", [words.number, words.measured, words.count, words.ratio, words.p_value])
@pytest.mark.parametrize("value", [None, np.nan, np.inf, pd.NA])
def test_no_value_is_no_number(show, value):
    assert show(value) == words.NOTHING


def test_a_gain_and_its_limits_have_the_same_decimals():
    row = {"x": 5.99, "x_lower": -0.0986, "x_upper": 11.94}
    assert words.estimate(row, "x", words.signed(words.alike("x", row))) == "+6.0 (-0.1 to +11.9)"


def test_part_of_a_dose_is_never_shown():
    arm = "12.5 mg estrogen or 250.75 mg estrogen 1000"
    assert " ".join(style.wrap(arm, 120)) == arm
    for width in range(20, 220, 3):
        assert set(re.findall(r"[\d.]+", style.abridge(arm, width))) <= {"12.5", "250.75", "1000"}


def test_shortened_names_fit_and_stay_apart():
    first, second = (style.abridge(f"{'WIDE_' * 30}{end}", 100) for end in "12")
    assert first != second
    assert 80 < style.text_width(first) <= 100
