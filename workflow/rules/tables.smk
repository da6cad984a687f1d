# These rules and the report's run on the host that Snakemake was started on. Each leaves a stamp
# that is named for what its files were made from: see irtsim.study.run. They use `shell`, because
# `script` does not quote the interpreter's path.

STEP_PARAMS = {
    "python": lambda wildcards: sys.executable,
    "inputs": lambda wildcards: SESSION.run.step_inputs_path.as_posix(),
}
STEP_COMMAND = (
    "{params.python:q} -P -m irtsim.study.steps {params.step} {params.inputs:q} {log:q}"
)


rule gather:
    """Collect the rows that the study wants from old and new shards."""
    input:
        calibrate=SESSION.list_shards("calibrate"),
        compare=SESSION.list_shards("compare"),
        scenario=SESSION.list_shards("scenario"),
        replicate=SESSION.list_shards("replicate"),
    output:
        tables=SESSION.list_outputs("gather"),
        stamp=SESSION.get_stamp("gather"),
    log:
        SESSION.get_log("gather"),
    localrule: True
    params:
        **STEP_PARAMS,
        step="gather",
    shell:
        STEP_COMMAND


rule provenance:
    """Record the resolved study, and the versions of all that ran it."""
    input:
        gathered=rules.gather.output.stamp,
    output:
        json=SESSION.list_outputs("provenance"),
        stamp=SESSION.get_stamp("provenance"),
    log:
        SESSION.get_log("provenance"),
    localrule: True
    params:
        **STEP_PARAMS,
        step="provenance",
    shell:
        STEP_COMMAND


rule summarise:
    """Make the tables of convergence, agreement, performance and failures."""
    input:
        rules.gather.output.tables,
        rules.provenance.output,
    output:
        [
            report(table, category="Tables") if table.endswith(".csv") else table
            for table in SESSION.list_outputs("summarise")
        ],
        stamp=SESSION.get_stamp("summarise"),
    log:
        SESSION.get_log("summarise"),
    localrule: True
    params:
        **STEP_PARAMS,
        step="summarise",
    shell:
        STEP_COMMAND


if SESSION.design.exports:

    rule export:
        """Write the first data sets of each condition as CSV, under data/."""
        input:
            # After the batches, so that no other job runs the `generate` function at the same time.
            rules.gather.output.stamp,
        output:
            stamp=SESSION.get_stamp("export"),
        log:
            SESSION.get_log("export"),
        localrule: True
        params:
            **STEP_PARAMS,
            step="export",
        shell:
            STEP_COMMAND
