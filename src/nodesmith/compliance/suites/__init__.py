"""Decisions about bindings, suites and schedules. No I/O."""
