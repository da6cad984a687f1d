# Snakemake applies this over any --profile, so cores, executor and resources stay out of it.

# Snakemake's lock outlives a killed run. irtsim takes one that does not.
nolock: true
rerun-incomplete: true
keep-going: true
scheduler: greedy
quiet: [host]
