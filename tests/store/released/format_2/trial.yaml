data: trial.csv
patient: id
arm:
  column: group
  control: Placebo
  treated:
  - Low
  - High
endpoint: null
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
  ras: categorical
model:
  chains: 2
  draws: 100
  max_draws: 100
endpoints:
- time: pfs
  unit: months
  status: progressed
  event: 1
  censored: 0
  name: PFS
- name: Response
  column: bor
  success: PR
  failure: PD
- name: CD4
  column: cd4
  better: higher
  unit: cells
- name: OS
  time: os
  status: died
  event: 1
  censored: 0
subgroups:
  Over 60:
    age:
      min: 61
  Wild:
    ras: wild
