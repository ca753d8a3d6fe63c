"""`ctibp simulate`."""

import shlex
from pathlib import Path
from typing import Any

import click

from ctibp.cli import options
from ctibp.simulation.designs import SCENARIOS

SCENARIO_LIST = "\n\n".join(f"{name}: {design.summary}." for name, design in SCENARIOS.items())


@click.command("simulate", epilog=f"Scenarios, which set every default:\n\n{SCENARIO_LIST}")
@options.out_folder
@click.option("--scenario", type=click.Choice(list(SCENARIOS)), default="reference", show_default=True)
@click.option("--patients", type=click.IntRange(min=1), metavar="N", help="In both arms together.")
@click.option("--allocation", type=float, metavar="RATIO", help="Treated patients for each control.")
@click.option("--effect", type=float, metavar="HR", help="The drug's hazard ratio in the subgroup.")
@click.option("--elsewhere", type=float, metavar="HR", help="The drug's hazard ratio in the other patients.")
@click.option("--wide-columns", type=click.IntRange(min=0), metavar="N", help="Add N gene columns of noise.")
@click.option("--seed", type=click.IntRange(min=0), default=1, show_default=True, metavar="N")
@options.quiet
def command(out: Path, scenario: str, seed: int, quiet: bool, **changes: Any) -> None:
    """Write a trial with known truth, and its pipeline file."""
    from ctibp.commands.simulate import PIPELINE, write_simulation

    trial = write_simulation(out, scenario, seed, **changes).trial
    if not quiet:
        patients, columns = trial.measurements.values.shape
        click.echo(f"Simulated {patients:,} patients and {columns:,} columns; the truth is in {out / 'truth.csv'}.")
        click.echo(f"Next: {shlex.join(['ctibp', 'run', str(out / PIPELINE), '--out', str(out / 'results')])}")
