# irtsim run STUDY.yaml --profile slurm
# Each batch asks for its own memory and time, and for more on every retry.
executor: slurm
jobs: 200
local-cores: 1
retries: 2
# Shared file systems can be slow to show a new file to the submitting host.
latency-wait: 60
max-jobs-per-timespan: 10/1s
