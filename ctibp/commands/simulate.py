"""`ctibp simulate`: a trial with known truth, as the files that a user would start from."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ctibp.data.limits import check_size
from ctibp.data.types import Column
from ctibp.report.tables import write_csv
from ctibp.simulation.designs import design_of
from ctibp.simulation.labels import labelled
from ctibp.simulation.scenarios import STRATUM, Simulated, simulate
from ctibp.store.folder import publish

DATA, PIPELINE = "simulated.csv", "simulated.yaml"
CLINICAL_COLUMNS = 100  # at most, with the ids, arms and endpoint


def write_simulation(folder: Path, scenario: str, seed: int, **changes: Any) -> Simulated:
    """`changes` are fields of `Design`."""
    design = design_of(scenario, **changes)
    columns = design.wide_columns + CLINICAL_COLUMNS
    check_size("That trial", patients=design.patients, columns=columns, cells=design.patients * columns)
    with publish(folder, "simulate", inputs=[]) as staging:
        simulated = simulate(scenario, seed=seed, **changes)
        patients = {"patient": simulated.trial.patients}
        write_csv(_data(simulated), staging / DATA)
        write_csv(pd.DataFrame(patients | {"subgroup": simulated.subgroup} | simulated.truth), staging / "truth.csv")
        truth = json.dumps({"scenario": scenario, "seed": seed} | _truth(simulated), indent=2)
        (staging / "truth.json").write_text(truth + "\n", encoding="utf-8")
        (staging / PIPELINE).write_text(_pipeline(simulated, scenario, seed), encoding="utf-8")
    return simulated


def _data(simulated: Simulated) -> pd.DataFrame:
    trial, cells = simulated.trial, simulated.trial.measurements
    about = {
        "patient": trial.patients,
        "arm": np.array(trial.arm_names)[trial.treated.astype(int)],
        "pfs_months": simulated.endpoint.time,
        "progressed": simulated.endpoint.event.astype(int),
    }
    table = pd.DataFrame(cells.values, columns=cells.names)
    for column in cells.columns:
        if column.levels:
            table[column.name] = table[column.name].map(dict(enumerate(column.levels)))
    return pd.concat([pd.DataFrame(about), table], axis=1)


def _truth(simulated: Simulated) -> dict[str, Any]:
    return {
        "design": asdict(simulated.design),
        "carriers": simulated.carriers,
        "predictive_columns": simulated.predictive_columns,
        "prognostic_columns": simulated.prognostic_columns,
    }


def _pipeline(simulated: Simulated, scenario: str, seed: int) -> str:
    control, treated = simulated.trial.arm_names
    columns = {f'"{c.block}"' if c.block else c.name: c for c in simulated.trial.measurements.columns}
    lines = [
        f"# SIMULATED data, with no real patient: the {scenario} scenario of `ctibp simulate`, seed {seed}.",
        "title: A simulated trial",
        f"data: {DATA}",
        "patient: patient",
        f"arm: {{column: arm, control: {control}, treated: {treated}}}",
        "endpoint: {name: PFS, time: pfs_months, unit: months, status: progressed, event: 1, censored: 0}",
        *[f"strata: {STRATUM}"] * simulated.design.stratified,
        "columns:",
        *(f"  {name}: {_declaration(column)}" for name, column in columns.items()),
    ]
    return "\n".join(lines) + "\n"


def _declaration(column: Column) -> str:
    column = column if column.block else labelled(column)
    relabelled = [f"{a}: {b}" for a, b in zip(column.levels, column.level_titles, strict=True) if a != b]
    keys = {
        "levels": column.levels and f"[{', '.join(column.levels)}]",
        "measured_at": column.measured_at,
        "label": column.label,
        "unit": column.unit.replace("%", '"%"'),
        "level_labels": relabelled and f"{{{', '.join(relabelled)}}}",
    }
    given = "".join(f", {key}: {value}" for key, value in keys.items() if value)
    return f"{{type: {column.type}{given}}}" if given else column.type
