"""One sweep of the sampler."""

from ctibp.compiled.options import kernel
from ctibp.features.trajectories.kernels.clusters import split_or_merge, update_curves, update_labels
from ctibp.features.trajectories.kernels.patients import update_deviations, weigh_evidence
from ctibp.features.trajectories.kernels.scales import update_deviation_precision, update_noise, update_student
from ctibp.features.trajectories.kernels.state import TERMS, Problem, Scratch, State
from ctibp.features.trajectories.kernels.stretch import stretch


@kernel
def run_sweeps(problem: Problem, state: State, scratch: Scratch, sweeps: int) -> None:
    priors = problem.priors
    for _ in range(sweeps):
        weigh_evidence(problem, state, scratch)
        update_labels(state, scratch, priors)
        split_or_merge(state, scratch, priors.concentration)
        update_curves(state, scratch)
        if stretch(state, scratch, priors):
            weigh_evidence(problem, state, scratch)
        update_deviations(problem, state, scratch)
        for student, dimensions in ((state.visits, 1.0), (state.patients, float(TERMS))):
            update_student(state.stream, student, dimensions)
        update_noise(state, priors)
        update_deviation_precision(state, scratch, priors)
