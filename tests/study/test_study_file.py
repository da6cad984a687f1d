"""A bad study file fails before any job starts, and the message names the key."""

import hashlib
import json
import re
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import jsonschema
import pytest
from click.testing import CliRunner

from irtsim.cli import main
from irtsim.errors import InputError
from irtsim.study import json_schema
from irtsim.study.engine.required_units import list_required_units
from irtsim.study.locations import WORKFLOW
from irtsim.study.spec.file_loader import read_yaml
from irtsim.study.spec.load import load_design

CELL = "settings: {n_items: 10, target_rho: 0.7}\n"
ARMS = CELL + "calibrations:\n  eqc: {algorithm: eqc}\n  "
MERGES = "".join(f"  a{i}: &a{i} {{<<: [{f'*a{i - 1}, ' * 9}]}}\n" for i in range(1, 12))
ALIASES = "".join(f"  a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("factor: {}", "unknown key 'factor'; did you mean 'factors'"),
        ("seed: 2", 'line 4: found duplicate key "seed"'),
        ("factors:\n\tmodel: [rasch]", "line 5: .*not tabs"),
        ("factors: {n_item: [10]}", "factors.n_item: .*did you mean 'n_items'"),
        ("settings: {latent_shap: normal}", "settings: .*did you mean 'latent_shape'"),
        (CELL + "factors: {model: [rasch, 2lp]}", "model=2lp: model: .*did you mean '2pl'"),
        (CELL + "factors: {target_rho: [0.7, 80]}", "target_rho=80: target_rho: .*less than 1"),
        (CELL + "factors: {target_rho: '0,7'}", "factors.target_rho: levels are numbers"),
        (CELL + "factors: {model: []}", "factors.model: has no levels"),
        (CELL + "factors: {n_iter: [10]}", "no arm or stage of this study takes 'n_iter'"),
        (CELL + "factors: {status: [{label: x, M: 10}]}", "'status' cannot name a factor"),
        (CELL + "factors: {M: [10], x: [{label: y, M: 20}]}", "also set by the factor 'M'"),
        (CELL + "factors: {x: [{label: a, M: 9}, {label: b, M: 9}]}", "have the same settings"),
        (CELL + "factors: {x: [{label: a, M: 9}, {label: a, M: 8}]}", "have the label 'a'"),
        (CELL + "factors: {M: [10]}\nexclude: [{M: 11}]", "exclude: M has no level 11"),
        (CELL + "factors: {M: [10]}\nexclude: [{M: 10}]", "no cell is left"),
        (
            CELL + "factors: {latent_shape: [skew_pos, normal], latent_params.k: 2}",
            "'k' for normal",
        ),
        ("factors: {n_items: [10]}", "target_rho: is required"),
        ("settings: {items: none.csv, target_rho: 0.5}", "none.csv"),
        (ARMS + "sac: {algorithm: sac, c_init: eqq}", "sac: there is no arm 'eqq'; did you mean"),
        (ARMS + "sac: {algorithm: sac, c_init: sac}", "arms need each other"),
        (ARMS + "sac: {algorithm: sac, replication: 2}", "did you mean 'replications'"),
        (ARMS + "sac: {algorithm: sac, c_init: eqc, n_items: 5}", "takes 'n_items' over from"),
        (ARMS + "s: {algorithm: sac, c_init: eqc, reliability_metric: msem}", "use start_at"),
        (ARMS + "sac: {algorithm: sac, c_init: eqc, resample_items: true}", "use start_at"),
        (ARMS + "sac: {algorithm: sac, seed: 1, replications: 2}", "need 2 different seeds"),
        (ARMS + "sac: {algorithm: sac, screen: eqc}", "'eqc' is not a feasibility arm"),
        (ARMS + "b: {algorithm: eqc, n_iter: 5}", "calibrations.b: unknown key 'n_iter'"),
        (ARMS + "b: {algorithm: eqc, M: 5}\nfactors: {M: [9]}", "'M' is also set by the factor"),
        (ARMS + "b: {algorithm: eqc, seed: 5}\nforms: 2", "every form would be the same"),
        (CELL + "compare: [[eqc, sac]]", "compare: there is no EQC or SAC arm 'sac'"),
        (CELL + "simulate: {n_persons: 9, replications: 2, analyses: score}", "'scores'"),
        (
            CELL + "simulate: {n_persons: 9, replications: 2, latent_shape: skew}",
            "simulate: .*skew",
        ),
        (CELL + "studies: {../x: {}}", "'../x' cannot be a name"),
        (CELL + "figures: {x: modle}", "figures.x"),
        (CELL + "only: b", "only: there is no study 'b'"),
        (CELL + "factors: {M: {from: 2, to: 1e9}}", "levels is .* above the limit"),
        ("factors: {M: {from: 2, to: 9999}, n_items: {from: 1, to: 999}}", "cells is .* the limit"),
        (CELL + "forms: 9000000\nfactors: {M: [8, 9]}", "calibrations is 18,000,000"),
        (
            CELL + "forms: 99\nsimulate: {n_persons: 9, replications: 9000000}",
            "stored replications",
        ),
        (CELL + "simulate: {n_persons: 1e9, replications: 1}", "simulate.n_persons"),
        (
            CELL
            + "cells_per_job: 1\nfactors: {M: {from: 2, to: 150}, n_items: {from: 2, to: 150}}",
            "jobs",
        ),
        ("settings:\n  a0: &a0 {x: 1}\n" + MERGES, "values in the file .* above the limit"),
        ("settings: &a {n_items: *a}", "nested more than 30 deep"),
        (CELL + "factors: {target_rho: {from: 0.5, to: 0.9}}", "from 0.5 to 0.9 needs a step"),
        (CELL + "factors: {target_rho: {from: 0.5, to: 0.9, by: 1}}", "passes 0.9 at once"),
        (
            CELL + "simulate: {n_persons: [500, 2,500], replications: 2}",
            "line 5: 2,500 would be two",
        ),
        (CELL + "simulate: {n_persons: [2,500], replications: 2}", "2,500 would be two"),
        (CELL + "simulate: {n_persons: 500, replications: 1,000}", "1,000 would be two"),
        (CELL + "factors: {M: [500,1,000]}", "would be two"),
        (CELL + "factors: {latent_params.mu: [0,5, 1,5]}", "0,5 would be two"),
        (
            "settings: {n_items: 9, target_rho: 0.7, n_iter: 9}",
            "takes 'n_iter'; it needs an arm of sac",
        ),
        (CELL + "factors: {x: [{label: a, M: 9, n_iter: 9}]}", "factors.x: no arm .* 'n_iter'"),
        (
            "settings: {n_items: 9, target_rho: 0.7, simulate.latent_shape: normal}",
            "needs `simulate`",
        ),
        (CELL + "simulate: {n_persons: 9, replications: 2, watch: a.csv}", "read no files"),
        ("settings:\n  a0: &a0 [1]\n" + ALIASES, "values in the file .* above the limit"),
    ],
)
def test_study_file_invalid_key_is_named(project, text, message):
    with pytest.raises(InputError, match=message):
        project.make_plan(text)
    assert not project.results.exists()


@pytest.mark.parametrize("name", ["my study", "../up", "<script>", "=1+1", "a'b", "50%_&", ""])
def test_study_name_special_characters_is_refused(project, name):
    with pytest.raises(InputError, match=f"name: {re.escape(repr(name))} cannot be a name"):
        project.make_plan(CELL, name=name)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_study_file_windows_encoding_is_read(project, encoding):
    text = project.write(CELL + "description: café\n").file.read_text(encoding="utf-8")
    project.file.write_text(text, encoding=encoding, newline="\r\n")
    assert load_design(project.file).studies[0].description == "café"
    project.file.write_text(text, encoding="cp1252")
    with pytest.raises(InputError, match="save it as UTF-8"):
        load_design(project.file)


POOL = b"dataset,difficulty,SE\nd,-1,0.1\nd,0,0.1\nd,1.5,0.2\n"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves pool.csv on loopback, and counts the requests."""
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "pool.csv").write_bytes(POOL)
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as httpd:
        Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}", requests
        httpd.shutdown()


def make_pool_study(url, content=POOL):
    source = {"url": url, "sha256": hashlib.sha256(content).hexdigest(), "hint": "Or go without."}
    return {
        "settings": {"n_items": 10, "target_rho": 0.6},
        "data": {"pool": source},
        "bundles": {"irw": {"item_source": "irw", "item_params.difficulty_params.pool": "pool"}},
        "factors": {"item_source": ["parametric", "irw"]},
    }


def test_data_file_repeated_load_downloads_once(project, server):
    address, requests = server
    assert project.run(make_pool_study(f"{address}/pool.csv")) == {"eqc": 2}
    assert project.run() == {}
    assert requests == ["/pool.csv"]
    assert project.read_table()["status"].tolist() == ["ok", "ok"]


@pytest.mark.parametrize(("name", "content"), [("gone.csv", POOL), ("pool.csv", b"another")])
def test_data_file_failed_download_gives_remedy(project, server, tmp_path, name, content):
    study = make_pool_study(f"{server[0]}/{name}", content)
    with pytest.raises(InputError, match=r"--config pool=PATH\. Or go without"):
        project.make_plan(study)
    assert project.run(study | {"exclude": [{"item_source": "irw"}]}) == {"eqc": 1}
    assert project.run(study, pool=tmp_path / "pool.csv") == {"eqc": 1}
    assert len(server[1]) == 1


def test_json_schema_shipped_file_is_current():
    assert json_schema.PATH.read_text() == json_schema.build_json_schema(), (
        "run python -m irtsim.study.json_schema"
    )


def test_json_schema_accepts_shipped_studies_and_refuses_typo():
    schema = json.loads(json_schema.build_json_schema())
    for path in (WORKFLOW / "config").rglob("*.yaml"):
        jsonschema.validate(read_yaml(path), schema)
    with pytest.raises(jsonschema.ValidationError, match="n_itmes"):
        jsonschema.validate({"name": "a", "seed": 1, "settings": {"n_itmes": 5}}, schema)


def test_study_file_manual_examples_are_valid(project):
    manual = (WORKFLOW / "docs" / "study-file.md").read_text(encoding="utf-8")
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert len(examples) >= 3
    for example in examples:
        project.file.write_text(example, encoding="utf-8")
        assert all(len(units.rows) for units in list_required_units(load_design(project.file)))


def test_init_writes_a_valid_study_and_overwrites_nothing(tmp_path):
    path = tmp_path / "my 2026 study.yaml"
    assert CliRunner().invoke(main, ["init", str(path)]).exit_code == 0
    assert load_design(path).name == "my-2026-study"
    uncommented = re.sub(r"# (sac:|compare:|exclude:|  - )", r"\1", path.read_text())
    path.write_text(uncommented)
    assert [len(units.rows) for units in list_required_units(load_design(path))] == [10, 40, 40, 10]
    again = CliRunner().invoke(main, ["init", str(path)])
    assert (again.exit_code, path.read_text()) == (1, uncommented)
    assert "exists already" in again.output


def test_study_file_empty_key_counts_as_absent(project):
    assert project.run(CELL + "description:\nfactors:\nexclude:\nkeep:\nsimulate:\n") == {"eqc": 1}


def test_parse_yaml_unspaced_list_is_accepted(project):
    simulate = "simulate: {n_persons: [50,100, 200], replications: 1, analyses: indices}"
    assert project.run(f"{CELL}factors: {{M: [900,800]}}\n{simulate}")["eqc"] == 2


@pytest.mark.parametrize(
    ("levels", "seen"),
    [
        ("[true, false]", [1, 0]),
        ("['yes', 'no']", [1, 1]),
        ("[no, some]", [1, 1]),
        ("[yes, no]", None),
        ("[T, F]", None),
    ],
)
def test_factor_yes_no_levels_never_reach_analysis_as_truthy_text(project, levels, seen):
    (project.directory / "a.py").write_text(
        "def f(data):\n    return {'x': bool(data.cell['purify'])}"
    )
    simulate = "simulate: {n_persons: 9, replications: 1, analyses: a.py:f, parameters: purify}"
    project.write(f"{CELL}factors: {{purify: {levels}}}\n{simulate}")
    if seen is None:
        with pytest.raises(InputError, match=r"factors\.purify: .* Write true and false"):
            project.run()
    else:
        project.run()
        assert project.read_table("replications")["estimate"].tolist() == seen


def test_shared_setting_is_described_only_in_studies_that_use_it(project):
    studies = {"a": {}, "b": {"calibrations": {"sac": {"algorithm": "sac"}}}}
    project.run({"settings": {"n_items": 9, "target_rho": 0.5, "n_iter": 20}, "studies": studies})
    described = json.loads((project.results / "provenance.json").read_text())["studies"]
    assert ["n_iter" in study["settings"] for study in described.values()] == [False, True]
