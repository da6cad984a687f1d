# The rules that compute rows. A job is a batch of cells, and writes one shard of the store.
# Only this run's shards match `plan_pattern`. Older ones are plain inputs, and are never remade.

BATCH_LOG = "{results}/logs/{fingerprint}/{plan}-{job}.log"
BATCH_RESOURCES = {
    "mem_mb": SESSION.get_memory_mb,
    "runtime": SESSION.get_runtime_minutes,
    "irtsim_shared_writers": SESSION.count_shared_writers,
}
# Snakemake expands braces in a string, but not in what a function returns.
BATCH_PARAMS = {
    "python": lambda wildcards: sys.executable,
    "plan": SESSION.plan_path,
    "batch": lambda wildcards: wildcards.job.rpartition("-")[2],
    "cells": SESSION.describe_cells,
}
BATCH_MESSAGE = "rule {rule}, batch {params.batch}: {params.cells}"
BATCH_COMMAND = "{params.python:q} -P -m irtsim.study.worker {params.plan:q} {wildcards.job} {output:q} {log:q}"


rule feasibility:
    """Find the range of reliability that each cell's form can reach."""
    input:
        SESSION.get_inputs,
    output:
        SESSION.get_shard_pattern("calibrate", "feasibility"),
    log:
        BATCH_LOG,
    resources:
        **BATCH_RESOURCES,
    params:
        **BATCH_PARAMS,
    message:
        BATCH_MESSAGE
    shell:
        BATCH_COMMAND


rule eqc:
    """Calibrate by EQC: solve for the scale on fixed nodes."""
    input:
        SESSION.get_inputs,
    output:
        SESSION.get_shard_pattern("calibrate", "eqc"),
    log:
        BATCH_LOG,
    resources:
        **BATCH_RESOURCES,
    params:
        **BATCH_PARAMS,
    message:
        BATCH_MESSAGE
    shell:
        BATCH_COMMAND


rule sac:
    """Calibrate by SAC: approach the scale by steps on fresh draws."""
    input:
        SESSION.get_inputs,
    output:
        SESSION.get_shard_pattern("calibrate", "sac"),
    log:
        BATCH_LOG,
    resources:
        **BATCH_RESOURCES,
    params:
        **BATCH_PARAMS,
    message:
        BATCH_MESSAGE
    shell:
        BATCH_COMMAND


rule calibrate:
    """Set the scale by any other algorithm of irtsim.calibration.registry."""
    input:
        SESSION.get_inputs,
    output:
        SESSION.get_shard_pattern("calibrate", "calibrate"),
    log:
        BATCH_LOG,
    resources:
        **BATCH_RESOURCES,
    params:
        **BATCH_PARAMS,
    message:
        BATCH_MESSAGE
    shell:
        BATCH_COMMAND


rule compare:
    """Compare two arms' scales."""
    input:
        SESSION.get_inputs,
    output:
        SESSION.get_shard_pattern("compare", "compare"),
    log:
        BATCH_LOG,
    resources:
        **BATCH_RESOURCES,
    params:
        **BATCH_PARAMS,
    message:
        BATCH_MESSAGE
    shell:
        BATCH_COMMAND


rule scenario:
    """Find the reliability that each group has, under its own population, items and booklets."""
    input:
        SESSION.get_inputs,
    output:
        SESSION.get_shard_pattern("scenario", "scenario"),
    log:
        BATCH_LOG,
    resources:
        **BATCH_RESOURCES,
    params:
        **BATCH_PARAMS,
    message:
        BATCH_MESSAGE
    shell:
        BATCH_COMMAND


rule replicate:
    """Generate data sets from the calibrated tests, and analyse them."""
    input:
        SESSION.get_inputs,
    output:
        SESSION.get_shard_pattern("replicate", "replicate"),
    log:
        BATCH_LOG,
    resources:
        **BATCH_RESOURCES,
    params:
        **BATCH_PARAMS,
    message:
        BATCH_MESSAGE
    shell:
        BATCH_COMMAND
