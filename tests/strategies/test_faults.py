"""Whatever goes wrong, inputs and earlier outputs stay whole, and nothing is left behind."""

import os
import resource
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.linear_model import Ridge

import shiftkit
from shiftkit.base import limits

EARLIER = b"an earlier result"


def start(line, limit=None, **options):
    """The command line as a process, perhaps under a limit on a resource."""
    limited = limit and (lambda: resource.setrlimit(limit[0], (limit[1], limit[1])))
    command = [sys.executable, "-m", "shiftkit", *line.split()]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=limited, **options)


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("output", ["source.csv", "./moments.csv", "link.csv", "absent/out.csv", "."])
def test_a_bad_output_path_is_refused_before_any_work(cli, monkeypatch, output):
    Path("link.csv").symlink_to("source.csv")
    monkeypatch.setattr(shiftkit, "weigh", lambda *_, **__: pytest.fail("the work began"), raising=False)
    before = snapshot()
    assert str(Path(output)) in cli(f"weigh source.csv --moments moments.csv -o {output}", ok=False).stderr
    assert snapshot() == before


@pytest.mark.parametrize(
    ("command", "output"),
    [("weigh", "out.csv"), ("weigh", "out.xlsx"), ("weigh", "out.parquet"), ("fit --label income", "out.shiftkit")],
)
def test_a_full_disk_leaves_the_earlier_output(cli, command, output):
    Path(output).write_bytes(EARLIER)
    before = snapshot()
    process = start(f"{command} source.csv --moments moments.csv -o {output}", (resource.RLIMIT_FSIZE, 3000))
    message = process.communicate()[1]
    assert process.returncode == 1
    assert f"Cannot write {output}" in message
    assert "Traceback" not in message
    assert snapshot() == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_worker_and_no_file(cli, stop):
    Path("best.shiftkit").write_bytes(EARLIER)
    before = snapshot()
    line = "compare source.csv --moments moments.csv --label income --learner random-forest:n_estimators=100000"
    process = start(f"{line} --jobs 2 -o best.shiftkit", start_new_session=True, env=os.environ | {"TMPDIR": "."})

    def busy():
        return [child for child in psutil.Process(process.pid).children() if child.cpu_times().user > 2.5]

    try:
        while len(busy()) < 2:
            time.sleep(0.1)
        children = psutil.Process(process.pid).children(recursive=True)
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        message = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert process.returncode == 1
    assert "Traceback" not in message
    assert all(child.status() == "zombie" for child in psutil.wait_procs(children, timeout=2)[1])
    assert snapshot() == before


def test_a_killed_worker_is_a_clear_error(X, y):
    class Fatal(Ridge):
        def fit(self, X, y, sample_weight=None):
            os.kill(os.getpid(), signal.SIGKILL)

    known = shiftkit.Moments(means={"age": 42})
    with pytest.raises(shiftkit.ShiftkitError, match="worker process was killed"):
        shiftkit.fit(X, y, known, learner=Fatal(), combiner="blend", n_jobs=2)


def too_many_levels():
    pd.DataFrame({"code": [f"c{n % (limits.LEVELS + 1)}" for n in range(45_000)]}).to_csv("a.csv", index=False)
    return "weigh a.csv --target a.csv", f"more than {limits.LEVELS:,} levels"


def too_many_columns():
    codes = pd.Categorical.from_codes(np.arange(200) % 40, [f"c{n}" for n in range(40)])
    pd.DataFrame({f"x{n}": codes for n in range(251)}).to_parquet("a.parquet")
    return "weigh a.parquet --target a.parquet", f"the limit is {limits.ENCODED_COLUMNS:,}"


def too_many_cells():
    rows = np.arange(limits.ENCODED_CELLS // limits.CLASSES + 1)
    pd.DataFrame({"x": rows % 7, "y": rows % limits.CLASSES}).to_parquet("a.parquet")
    line = "fit a.parquet --label y --task classification --weights uniform -o model.shiftkit"
    return line, f"limit of {limits.ENCODED_CELLS:,} cells"


def too_many_figures():
    Path("m.csv").write_text("variable,level,value\n" + "".join(f"age,{n},1\n" for n in range(limits.MOMENTS + 1)))
    return "weigh source.csv --moments m.csv", f"the limit is {limits.MOMENTS:,}"


def too_large_a_model():
    with zipfile.ZipFile("big.shiftkit", "w") as archive:
        archive.writestr("manifest.json", '{"format": 1}')
        archive.writestr("model.skops", "")
        archive.getinfo("model.skops").file_size = limits.UNPACKED_BYTES + 1
    return "predict big.shiftkit target.csv", f"the limit is {limits.UNPACKED_BYTES:,}"


@pytest.mark.parametrize(
    "case", [too_many_levels, too_many_columns, too_many_cells, too_many_figures, too_large_a_model]
)
def test_each_limit_is_a_refusal_within_2_gb(cli, case):
    line, message = case()
    assert message in start(line, (resource.RLIMIT_DATA, 2 * 10**9)).communicate()[1]
