from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodesmith.errors import InputError
from nodesmith.kube.duration import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds", "written"),
    [
        ("0", 0, "0s"),
        ("-0", 0, "0s"),
        ("+90s", 90, "1m30s"),
        ("1h", 3600, "1h0m0s"),
        ("30m1h", 5400, "1h30m0s"),
        ("-1.5h", -5400, "-1h30m0s"),
        ("48h", 172800, "48h0m0s"),
        ("1.s", 1, "1s"),
        ("10s", 10, "10s"),
        (".5s", 0.5, "500ms"),
        ("1m5ms", 60.005, "1m0.005s"),
        ("1500us", 0.0015, "1.5ms"),
        ("2\N{MICRO SIGN}s3\N{GREEK SMALL LETTER MU}s", 5e-6, "5\N{MICRO SIGN}s"),
        ("1999ns", 2e-6, "2\N{MICRO SIGN}s"),
        ("0.3333333333333333333h", 1200, "20m0s"),
    ],
)
def test_durations_are_read_and_written_as_in_go(text, seconds, written):
    assert parse_duration(text) == timedelta(seconds=seconds)
    assert format_duration(timedelta(seconds=seconds)) == written


@pytest.mark.parametrize(
    "text",
    ["", "-", "5", "00", "s", ".s", "1d", "1H", "1h 5m", "1s\n", "1e3s", "1h-5m", "٣s", "2562048h"],
)
def test_anything_else_is_refused_by_name(text):
    with pytest.raises(InputError) as error:
        parse_duration(text)
    assert repr(text) in str(error.value)


def test_an_endless_duration_is_refused():
    with pytest.raises(InputError, match="at most 256 characters"):
        parse_duration("9" * 10**6 + "s")


@given(st.timedeltas(timedelta(days=-100_000), timedelta(days=100_000)))
def test_what_is_written_reads_back(duration):
    assert parse_duration(format_duration(duration)) == duration
