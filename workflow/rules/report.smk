rule report_page:
    """Draw the figures, run the study's own exhibits and write the page."""
    input:
        rules.summarise.output,
    output:
        page=report(*SESSION.list_outputs("report_page"), category="Report"),
        # Copies, since Snakemake empties a directory that is an output, and figures/ is the user's too.
        figures=report(
            directory(SESSION.run.figure_directory.as_posix()),
            patterns=["{figure}.png"],
            category="Figures",
        ),
        stamp=SESSION.get_stamp("report_page"),
    log:
        SESSION.get_log("report_page"),
    localrule: True
    params:
        **STEP_PARAMS,
        step="report_page",
    shell:
        STEP_COMMAND


rule check:
    """Fail, now that the report is written, if an analysis failed in every replication."""
    input:
        rules.report_page.output.stamp,
        summaries=rules.summarise.output.stamp,
    output:
        stamp=SESSION.get_stamp("check"),
    log:
        SESSION.get_log("check"),
    localrule: True
    params:
        **STEP_PARAMS,
        step="check",
    shell:
        STEP_COMMAND
