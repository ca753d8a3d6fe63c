"""A simulated trial with negative binomial counts, three batches, and a module of genes that marks who benefits."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ctibp.data.load import load_cohort
from ctibp.settings.load import load_settings
from tests.data.exports import write_pipeline

RNA = {"type": "count", "normalise": "library_size", "adjust_for": "batch"}
DATA = ["trial.csv", {"path": "counts.csv", "transpose": "gene", "prefix": "rna_"}]


@dataclass
class Sequenced:
    clinical: pd.DataFrame
    counts: pd.DataFrame  # (genes, patients); the module comes first
    members: np.ndarray
    depth: np.ndarray
    sets: dict[str, list[str]]

    @property
    def gmt(self):
        return "".join("\t".join([name, "simulated", *genes]) + "\n" for name, genes in self.sets.items())

    def of_patients(self, rows):
        return Sequenced(
            self.clinical.iloc[rows], self.counts.iloc[:, rows], self.members[rows], self.depth[rows], self.sets
        )

    def write(self, folder, rna=RNA, **changes):
        """Returns the pipeline file."""
        folder.mkdir(exist_ok=True)
        files = {"trial.csv": self.clinical, "counts.csv": self.counts.to_csv(), "sets.gmt": self.gmt}
        return write_pipeline(folder, files, **{"data": DATA, "columns": {"age": "real", "rna_*": rna}} | changes)

    def load(self, folder, rna=RNA, **changes):
        return load_cohort(load_settings(self.write(folder, rna, **changes)))


def sequenced(seed=1, patients=90, genes=300, module=20, sets=10, fold=2.0, batch_follows_arm=False):
    """Depth varies fivefold. A batch moves each gene's logarithm by an SD of 0.3. Members have `fold` the module."""
    random = np.random.default_rng(seed)
    treated, members = random.permutation(patients) % 3 > 0, random.random(patients) < 0.35
    batch = treated * random.integers(1, 3, patients) if batch_follows_arm else random.integers(0, 3, patients)
    depth = 5 ** random.uniform(-0.5, 0.5, patients)
    usual = np.exp(np.r_[random.normal(5, 1, module), random.normal(4, 2, genes - module)])
    mean = usual[:, None] * depth * np.exp(random.normal(0, 0.3, (genes, 3)))[:, batch]
    mean[:module] *= fold**members
    shape = 1 / (0.15 + 1 / usual[:, None])
    names, ids = [f"G{number:05d}" for number in range(1, genes + 1)], [f"P{n:03d}" for n in range(1, patients + 1)]
    counts = pd.DataFrame(random.poisson(random.gamma(shape, mean / shape)), pd.Index(names, name="gene"), ids)
    time, follow_up = random.exponential(np.where(members & treated, 30, 6)), random.uniform(12, 36, patients)
    clinical = {
        "id": ids,
        "arm": np.where(treated, "Drug", "Placebo"),
        "pfs": (np.minimum(time, follow_up) + 0.05).round(2),
        "status": (time < follow_up).astype(int),
        "age": random.integers(40, 85, patients),
        "batch": np.array(["A", "B", "C"])[batch],
    }
    return Sequenced(pd.DataFrame(clinical), counts, members, depth, _sets(random, names, module, sets))


def _sets(random, names, module, count):
    """The module's set has three quarters of its genes, and as many others. The rest are drawn at random."""
    inside = 3 * module // 4
    planted = [*names[:inside], *random.choice(names[module:], inside, replace=False)]
    others = [random.choice(names, random.integers(module // 2, 3 * module), replace=False) for _ in range(count - 1)]
    return {"MODULE": sorted(planted)} | {f"RANDOM_{number}": sorted(each) for number, each in enumerate(others, 1)}


if __name__ == "__main__":
    sample, folder = sequenced(patients=150, genes=500, module=30), Path("sample_data")
    sample.clinical.to_csv(folder / "rnaseq.csv", index=False)
    sample.counts.to_csv(folder / "rnaseq_counts.csv")
    (folder / "rnaseq_sets.gmt").write_text(sample.gmt)
