import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"


def test_tutorial_commands_produce_documented_results(tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", PAGE.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    for language, code in blocks:
        if language == "sh":
            subprocess.run(
                code, shell=True, check=True, cwd=tmp_path, env=os.environ | {"PATH": path}
            )
        else:
            # A file's block starts with its name, as a comment.
            (tmp_path / code.splitlines()[0].removeprefix("# ")).write_text(code)

    results = tmp_path / "results/attenuation"
    assert "Bias of correlation" in (results / "report.html").read_text("utf-8")
    table = pd.read_parquet(results / "tables/performance.parquet")
    assert set(table["n_used"]) == {200}
    naive = table.query("method == 'naive' and target_rho == 0.6").set_index("n_persons")
    assert list(naive["bias"]) == pytest.approx([-0.12, -0.12], abs=0.015)
    assert naive.loc[1000, "coverage"] < naive.loc[200, "coverage"]
    assert table.query("method == 'corrected'")["bias"].abs().max() < 0.02

    # The page ends with the code that replays one replication.
    stored = pd.read_parquet(results / "tables/replications.parquet")
    row = stored.query("n_persons == 200 and replicate == 17 and method == 'naive'").iloc[0]
    *imports, call = re.findall(
        r"^    (.+)$", PAGE.read_text("utf-8").split("```")[-1], re.MULTILINE
    )
    replay_lines = [
        *imports,
        f"print({call.replace('CELL_ID', row['cell'])}['naive']['correlation'].value)",
    ]
    output = subprocess.check_output([sys.executable, "-c", "\n".join(replay_lines)], cwd=tmp_path)
    assert float(output) == pytest.approx(row["estimate"], abs=1e-12)
