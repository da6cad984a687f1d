# A reliability-targeted IRT simulation study: snakemake --cores all [--configfile STUDY.yaml]

import sys

from irtsim.study.session import open_session

SESSION = open_session(workflow, config)


rule all:
    """Ask for the report and every table, all current."""
    default_target: True
    input:
        SESSION.list_targets,


include: "workflow/rules/batches.smk"


# A cluster node runs only the rules above, and never reads the study file.
if SESSION.is_main_process:

    include: "workflow/rules/tables.smk"
    include: "workflow/rules/report.smk"

    onstart:
        SESSION.show_progress()

    onsuccess:
        SESSION.report_success()

    onerror:
        SESSION.report_failure()
