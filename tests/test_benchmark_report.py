import pytest

from benchmarks.report import Figure, show


@pytest.mark.parametrize(
    ("baseline", "ratio", "verdict"),
    [(None, "", "met"), (1, "0.50", "met"), (0.25, "2.00", "MISSED"), (0, "", "MISSED")],
)
def test_a_target_bounds_the_ratio_and_zero_gives_none(baseline, ratio, verdict, capsys):
    show("Title", [Figure("Work", 0.5, "s", baseline, "theirs", target=1)])
    (row,) = (line for line in capsys.readouterr().out.splitlines() if "Work" in line)
    cells = [cell.strip() for cell in row.split("│")]
    assert (cells[4], cells[6]) == (ratio, verdict)
