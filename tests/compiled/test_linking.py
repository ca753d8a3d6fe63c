"""Steps that are compiled as one program."""

import re
from typing import NamedTuple

import numba
import numpy as np
import pytest

from ctibp.compiled.options import OPTIONS, entry_to, step

PAIR = 2


class Scales(NamedTuple):
    first: float
    count: int


class Table(NamedTuple):
    rows: np.ndarray
    scales: Scales
    out: np.ndarray


@step
def square(x):
    return x * x


@step
def sum_pair(x):
    total = 0.0
    for i in range(PAIR):
        total += x[i]
    return total


@step
def add_squares(table, row, weight):
    for i in range(len(table.out)):
        table.out[i] += weight * square(table.rows[row, i])


@step
def weigh(table):
    add_squares(table, 0, table.scales.first)
    add_squares(table, 1, max(2.0, table.scales.count))
    return sum_pair(table.out)


@step
def misspelt(table):
    return table.row[0, 0]


def compiled(function):
    return numba.njit(**OPTIONS)(entry_to(function))


def table(dtype=np.float64):
    return Table(np.arange(200, dtype=dtype).reshape(2, -1), Scales(0.5, 3), np.ones(100, dtype=dtype))


def test_a_program_does_what_python_does_for_each_type_of_its_fields():
    run = compiled(weigh)
    for dtype in (np.float64, np.float32):
        ours, pythons = table(dtype), table(dtype)
        assert run(ours) == weigh(pythons) == 60605.5
        assert np.array_equal(ours.out, pythons.out)


def test_only_a_step_with_a_long_loop_remains_and_it_is_private_and_vectorised():
    run = compiled(weigh)
    run(table())
    code = run.inspect_llvm(run.signatures[0])
    (kept,) = re.findall(r"^define.*test_linking\d+(?:square|sum_pair|add_squares)B.*", code, re.MULTILINE)
    assert kept.startswith("define internal") and "add_squares" in kept
    assert re.search(r"fmul.* <\d+ x double>", code)


def test_a_fault_names_its_line_and_leaves_numba_as_it_was():
    level, line = numba.config.OPT, misspelt.__code__.co_firstlineno + 2
    with pytest.raises(numba.TypingError, match=rf"(?s)Unknown attribute 'row'.*test_linking.py \({line}\)"):
        compiled(misspelt)(table())
    assert level == numba.config.OPT
    assert numba.njit(lambda x: square(square(x)))(3.0) == 81


def test_a_step_can_be_called_from_outside_after_a_program_has_made_it_private():
    @step
    def scaled_sum(x, unused, weight):
        total = 0.0
        for i in range(len(x)):
            total += weight * x[i]
        return total

    @step
    def twice(x):
        return scaled_sum(x, x, 2.0) + scaled_sum(x[1:], x, 2.0)

    x = np.arange(50.0)
    assert compiled(twice)(x) == 4900
    assert numba.njit(lambda x: scaled_sum(x, x, 3.0))(x) == 3675
