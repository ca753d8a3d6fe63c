"""From a pipeline file's settings to a cohort."""

from dataclasses import replace

import numpy as np

from ctibp.data.audit.balance import balance, remarks_on
from ctibp.data.checks import refuse_faults
from ctibp.data.cohort import Cohort
from ctibp.data.omics.prepare import prepare
from ctibp.data.read.arms import arm_names, read_arms, read_strata
from ctibp.data.read.codes import ABSENT
from ctibp.data.read.columns import ColumnReader
from ctibp.data.read.dates import Roster
from ctibp.data.read.declared import resolve
from ctibp.data.read.endpoints import read_endpoint
from ctibp.data.read.files import returning_memory
from ctibp.data.read.join import Joined, read_files
from ctibp.data.read.labels import titles_of
from ctibp.data.read.ledger import Ledger
from ctibp.data.read.side_files import side_inputs
from ctibp.data.read.subgroups import read_subgroups
from ctibp.data.read.visits import with_visits
from ctibp.data.types import Audit, Exclusion
from ctibp.settings.pipeline import Settings


@returning_memory()
def load_cohort(settings: Settings) -> tuple[Cohort, Audit]:
    """The cohort and its audit, or an InputError with every problem found."""
    ledger, side_files = Ledger(), side_inputs(settings)
    data = read_files(settings, ledger)
    cohort, audit = with_visits(*cohort_in(data, settings, ledger), Roster(data.table, data.patients), settings)
    return cohort, replace(audit, inputs=audit.inputs + side_files)


def cohort_in(data: Joined, settings: Settings, ledger: Ledger) -> tuple[Cohort, Audit]:
    arms = read_arms(data.table, settings, ledger)
    # With a fault in the arm, who is in the trial is unknown: check every row that might be.
    rows = np.flatnonzero((arms >= 0) | (arms < 0).all())
    table = data.table.of_rows(rows)
    read = [read_endpoint(data, rows, endpoint, settings.missing, ledger) for endpoint in settings.endpoints]
    sound = not ledger.problems
    groups = resolve(table, settings.columns, settings.reserved, ledger)
    cells = ColumnReader(table, settings.missing, ledger).read(groups)
    measurements, omics = prepare(cells, groups, table, settings, ledger)
    cohort = Cohort(
        patients=tuple(data.patients[row] for row in rows.tolist()),
        arms=arms[rows],
        arm_names=arm_names(settings.arm),
        strata=read_strata(table, settings, ledger),
        measurements=measurements,
        endpoints=tuple(endpoint for endpoint, _ in read),
        titles=titles_of(settings),
        subgroups=read_subgroups(table, measurements, settings, ledger),
        omics=omics,
    )
    if sound:
        refuse_faults(cohort, groups, table.label, settings, ledger)
    ledger.stop_if_refused()
    missing, imbalance = balance(measurements, cohort.treated)
    remarks = (*dict.fromkeys(ledger.remarks), *remarks_on(cohort, missing, imbalance))
    lacking = {endpoint.name: reasons for endpoint, reasons in read}
    inferred = {"decimal": [sheet.mark for sheet in data.table.sheets], "negatives": ledger.negatives}
    inferred |= {"genes": ledger.genes} if ledger.genes else {}
    return cohort, Audit(data.inputs, _exclusions(data, settings, arms), remarks, missing, imbalance, lacking, inferred)


def _exclusions(data: Joined, settings: Settings, arms: np.ndarray) -> tuple[Exclusion, ...]:
    reasons, rows = dict(data.filtered), np.flatnonzero(arms < 0)
    names = data.table.texts(data.table.column(settings.arm.column, "arm")[rows]) if settings.arm else []
    for row, name in zip(rows, names, strict=True):
        reasons[data.patients[row]] = "no arm" if arms[row] == ABSENT else f"arm not compared: {name}"
    return tuple(Exclusion(*item) for item in sorted(reasons.items()))
