data: trial.csv
patient: id
arm:
  column: group
  control: Placebo
  treated:
  - Low
  - High
endpoint:
  time: pfs
  unit: months
  status: progressed
  event: 1
  censored: 0
columns:
  nk_*: real
  age: real
  crp: positive
  lesions: count
  site: categorical
  ecog:
    type: ordinal
    levels:
    - 0
    - 1
    - 2
  drug_*:
    type: real
    measured_at: 0.5
model:
  chains: 2
  draws: 100
  max_draws: 100
