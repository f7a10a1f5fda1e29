import pytest

from nodesmith.compliance.results import store

LAST = 2**63 - 1


@pytest.mark.parametrize(
    ("present", "run", "keep", "left"),
    [
        ([], 0, 3, [0]),
        ([8, 9, 10], 11, 3, [9, 10, 11]),
        ([9, 10, 11], 11, 3, [9, 10, 11]),
        ([1, 2], 3, 1, [3]),
        ([0, 1, 2, 3], 4, 0, [0, 1, 2, 3, 4]),
        ([LAST - 1, LAST, 0], 1, 3, [0, 1, LAST]),
    ],
)
def test_the_newest_runs_stay(tmp_path, present, run, keep, left):
    for index in present:
        (tmp_path / str(index)).mkdir()
        (tmp_path / str(index) / "a.xml").touch()
    store.begin_run(tmp_path, run, keep)
    assert store.runs(tmp_path) == left
    assert all(store.reports(tmp_path, index) for index in left if index in present)


def test_only_runs_and_unfinished_uploads_are_removed(tmp_path):
    for folder in ("lost+found", "notes", "5"):
        (tmp_path / folder).mkdir()
    (tmp_path / "1").symlink_to("notes")
    (tmp_path / "5" / ".partial-abc").touch()
    store.begin_run(tmp_path, 5, 1)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["1", "5", "lost+found", "notes"]


def test_runs_without_reports_do_not_push_out_those_with(tmp_path):
    for run in range(6):
        store.begin_run(tmp_path, run, 3)
        if run < 2:
            with store.new_report(tmp_path, run, "a", is_compressed=False) as file:
                file.write(b"<a/>")
    assert store.runs(tmp_path) == [0, 1, 5]
