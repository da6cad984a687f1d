"""Random numbers depend on the replication alone, however the code keeps its generators."""

import sys

import numpy as np
import pytest
from study_harness import IRTSIM, TABLES_ONLY, assert_same_tables
from user_code_fixtures import (
    PREAMBLE,
    make_r_study,
    make_settings,
    make_study,
    read_estimates,
    write_files,
)

HELPER = "import numpy as np\ndraw = np.random.default_rng(3).random"


def run_in_few_and_many_jobs(project, other, study):
    project.run(study | {"seconds_per_job": 100})
    other.run(study | {"seconds_per_job": 0.1})
    assert len(other.get_shard_mtimes()) > len(project.get_shard_mtimes()) + 1
    assert_same_tables(project, other)


@pytest.mark.parametrize(
    ("top_level", "expression"),
    [
        ("rng = np.random.default_rng(2024)", "rng.normal()"),
        ("rng = np.random.default_rng()", "rng.normal()"),
        ("rng = np.random.RandomState(1)", "rng.normal()"),
        ("rng = random.Random(1)", "rng.gauss()"),
        ("def g(rng=np.random.default_rng(1)): return rng.random()", "g()"),
        ("from helper import draw", "draw()"),
        ("lazy from helper import draw", "draw()"),
        ("seeds = np.random.SeedSequence(1)", "np.random.default_rng(seeds.spawn(1)[0]).random()"),
        (
            "import functools\nof = functools.cache(np.random.default_rng)",
            "of(data.cell['n_persons']).random()",
        ),
        ("SHIFT = np.random.rand()", "SHIFT + np.random.rand()"),
    ],
)
def test_run_persistent_generator_never_repeats(project, other, top_level, expression):
    for target in (project, other):
        write_files(target.directory, {"helper.py": HELPER})
        study = make_study(target, expression, top_level, replications=20, n_persons=[5, 6])
    run_in_few_and_many_jobs(project, other, study)
    assert len(set(read_estimates(other))) == 40


@pytest.mark.parametrize("analysis_import", ["", "import helper"])
def test_run_lazy_import_in_generate_never_repeats(project, other, analysis_import):
    hook = "lazy import helper\ndef generate(data):\n    data.theta[0] = helper.draw()"
    for target in (project, other):
        write_files(target.directory, {"helper.py": HELPER, "g.py": hook})
        study = make_study(
            target, "data.theta[0]", analysis_import, generate="g.py:generate", replications=12
        )
    run_in_few_and_many_jobs(project, other, study)
    assert len(set(read_estimates(other))) == 12


def test_run_cached_draw_is_the_one_that_the_users_seed_gives(project):
    top_level = "import functools\nrng = np.random.default_rng(1)\n"
    top_level += "draw = functools.cache(lambda: rng.normal())"
    project.run(make_study(project, "draw()", top_level))
    project.run(make_settings(replications=4))
    assert read_estimates(project) == [np.random.default_rng(1).normal()] * 4


@pytest.mark.parametrize("start_method", ["fork", "spawn", "forkserver"])
def test_run_pool_worker_draws_repeat_between_runs_and_differ_between_replications(
    project, start_method
):
    source = f"""
rng = np.random.default_rng(1)
def draw(_):
    return {{"module": rng.random(), "numpy": np.random.rand(), "python": random.random()}}
def f(data):
    with multiprocessing.get_context("{start_method}").Pool(1) as pool:
        return pool.map(draw, [0])[0]
"""
    write_files(project.directory, {"mine.v2.py": PREAMBLE + source})
    project.write(make_settings(analyses="mine.v2.py:f"))
    # The job repeats a replication in a new process, and would name a quantity that differed.
    assert "nondeterministic" not in project.run_command("run", *TABLES_ONLY)
    assert set(project.read_table("replications")["status"]) == {"ok"}
    assert len(set(read_estimates(project))) == 6


@pytest.mark.parametrize("is_imported_first", [True, False])
def test_regenerate_restores_the_generators_of_the_run(project, is_imported_first):
    expression = "rng.random() + helper.draw() + np.random.rand() + random.random() + data.theta[0]"
    hook = "import helper2\ndef generate(data):\n    data.theta[0] = helper2.draw()"
    write_files(project.directory, {"helper.py": HELPER, "helper2.py": HELPER, "g.py": hook})
    top_level = "import helper\nrng = np.random.default_rng(1)\nnp.random.rand()"
    project.run(make_study(project, expression, top_level, generate="g.py:generate"))
    cell = project.read_table("replications")["cell"][0]
    statements = [
        f"data = regenerate('study.yaml', cell='{cell}', n_persons=5, replicate=2)",
        "import an, g",
    ]
    if is_imported_first:
        statements.reverse()
    script = ["from irtsim.study.replay import regenerate", *statements, "print(an.f(data)['x'])"]
    output = project.run_process([sys.executable, "-c", "\n".join(script)])
    assert float(output) == read_estimates(project)[1]


@pytest.mark.r
def test_run_rngkind_of_an_r_script_makes_mclapply_repeatable_and_replays(project, other):
    body = "c(x = sum(unlist(parallel::mclapply(1:2, function(i) runif(1), mc.cores = 2))))"
    for target in (project, other):
        study = make_r_study(target, body, 'RNGkind("L\'Ecuyer-CMRG")', replications=3)
    study["simulate"]["seconds_per_replication"] = 0.1
    run_in_few_and_many_jobs(project, other, study)
    assert len(set(read_estimates(project))) == 3
    row = [
        "--cell",
        project.read_table("replications")["cell"][0],
        "--n-persons=5",
        "--replicate=3",
    ]
    project.run_process(
        [*IRTSIM, "simulate", "--study", "study.yaml", *row, "--rds", "--out", "one"]
    )
    replay = "source('an.R'); d <- readRDS('one/data.rds'); set.seed(d$seed); cat(f(d))"
    output = project.run_process(["Rscript", "-e", replay])
    assert float(output) == pytest.approx(read_estimates(project)[2], abs=1e-6)
