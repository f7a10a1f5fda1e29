import json

import numpy as np
import pytest
from lxml import etree
from typer.testing import CliRunner

from benchmarks.sizing import workload
from nodesmith.cli.main import app
from nodesmith.errors import InputError
from nodesmith.optimize.backtest.replay import replay
from nodesmith.optimize.sizing import peers
from nodesmith.optimize.usage.history import DAY, HOUR
from nodesmith.optimize.usage_csv import Name, Samples
from tests.support.samples import samples_of

MIB = 2**20


def run(*arguments, given=None):
    command = ["optimize", "backtest", "--usage", *map(str, arguments)]
    result = CliRunner().invoke(app, command, input=given, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def hourly(days):
    times = np.arange(0.0, days * DAY, HOUR)
    return Samples(Name("", "a", ""), times, times * 0 + 100, times * 0 + 1000 * MIB)


@pytest.mark.parametrize(
    ("peer", "used", "wanted"),
    [
        # Their buckets end at 110.27m and 1,016.28 MB.
        (peers.vpa_cpu, 100, 126),
        (peers.vpa_memory, 10**9, pytest.approx(1.15 * 1016.28e6, rel=1e-4)),
        (peers.vpa_cpu, 1, 25),
        (peers.vpa_memory, MIB, 250 * MIB),
        (peers.krr_cpu, 99.2, 100),
        (peers.krr_memory, 1001 * MIB, 1152 * MIB),
        (peers.krr_cpu, 1, 10),
        (peers.krr_memory, MIB, 100 * MIB),
    ],
)
def test_peers_on_steady_use(peer, used, wanted):
    assert peer(np.arange(1.0, 8 * DAY, HOUR), np.full(8 * 24, used)) == wanted


def test_a_day_is_scored_without_being_seen():
    used = hourly(9.5)
    used.cpu[8 * 24], used.memory[8 * 24], used.cpu[8 * 24 + 1] = 700, 2300 * MIB, np.nan
    found = replay([used])
    assert (found.workload_days, found.days.tolist()) == (1, [8 * DAY])
    assert found.cpu["KRR"][1:] == (1, 1 / 23, 600 / 2900)
    assert found.memory["KRR"][1:] == (1, 1, 0.5)
    assert found.cpu["nodesmith"].reserved == 105


def test_a_short_history_is_refused():
    with pytest.raises(InputError, match=r"spans 8\.5 days"):
        replay([hourly(8.5)])


@pytest.mark.parametrize(("shape", "most"), [("daily", 1.05), ("growth", 1.05), ("sidecar", 0.5)])
def test_memory_is_safe_and_lean_on_workloads_that_were_not_fitted(shape, most):
    scores = replay([workload(shape, seed, days=15) for seed in range(100, 106)]).memory
    assert scores["nodesmith"].reserved <= most * scores["VPA"].reserved
    assert scores["nodesmith"].short_share < 0.005


def test_the_table_and_the_plot(tmp_path):
    rows = "".join(f"a,{at},1000,1024\n" for at in range(0, 11 * DAY, HOUR))
    given = f"workload,timestamp,cpu_milli,memory_mib\n{rows}"
    assert run("-", "--plot", tmp_path / "plot.svg", given=given) == (
        "ESTIMATOR   CORES   OVER    SHORT   GIB   DAYS OVER   SHORT\n"
        "nodesmith   1.0     0.00%   0.00%   1.1   0           0.00%\n"
        "VPA         1.2     0.00%   0.00%   1.2   0           0.00%\n"
        "KRR         1.0     0.00%   0.00%   1.2   0           0.00%\n"
    )
    lines = etree.parse(tmp_path / "plot.svg").findall(".//{*}polyline")
    assert [len(line.get("points").split()) for line in lines] == [3] * 6


@pytest.mark.timeout(900)
def test_the_trace_gives_the_peers_known_figures_and_ours_meet_the_target():
    report = json.loads(run(samples_of("optimize") / "traces/usage.csv.xz", "-o", "json"))
    assert report["workloadDays"] == 3840
    ours, vpa, krr = (
        {
            "cores": round(cpu["millis"] / 1000, 1),
            "over": round(100 * cpu["overShare"], 2),
            "short": round(100 * cpu["shortShare"], 2),
            "GiB": round(memory["bytes"] / 2**30, 1),
            "days": memory["over"],
            "memory short": round(100 * memory["shortShare"], 2),
        }
        for cpu, memory in ((each["cpu"], each["memory"]) for each in report["estimators"])
    )
    assert list(vpa.values()) == [232.3, 2.77, 3.47, 853.9, 307, 4.72]
    assert list(krr.values()) == [210.2, 5.85, 2.49, 990.3, 159, 1.68]
    shares = {"cores": 0.95, "over": 1, "short": 1, "GiB": 1.02, "days": 0.7, "memory short": 1}
    assert [key for key, share in shares.items() if ours[key] > share * vpa[key]] == []
    assert ours["cores"] <= 1.02 * krr["cores"]
    assert ours["over"] <= krr["over"] / 2
