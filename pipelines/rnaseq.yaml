# A simulated trial with raw counts from three batches. See ../sample_data/README.md and ../docs/omics.md
title: Simulated trial with RNA-seq
data:
  - ../sample_data/rnaseq.csv
  - {path: ../sample_data/rnaseq_counts.csv, transpose: gene, prefix: rna_}
patient: id
arm: {column: arm, control: Placebo, treated: Drug}
endpoint: {name: PFS, label: progression-free survival, time: pfs, unit: months, status: status, event: 1, censored: 0}
columns:
  age: {type: real, label: Age, unit: years}
  "rna_*": {type: count, normalise: library_size, adjust_for: batch, gene_sets: ../sample_data/rnaseq_sets.gmt}
