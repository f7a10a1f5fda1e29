"""From a sheet's columns to each workload's samples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nodesmith.errors import InputError
from nodesmith.optimize.usage.table import Floats
from nodesmith.optimize.usage_csv import cells
from nodesmith.optimize.usage_csv.content import read_content
from nodesmith.optimize.usage_csv.sheet import Sheet

_SCALES = {"cpu_milli": 1, "memory_mib": 2**20, "cpu_request_milli": 1, "memory_request_mib": 2**20}


class Name(NamedTuple):
    namespace: str
    workload: str
    container: str


@dataclass(frozen=True, slots=True, eq=False)
class Samples:
    """In order of time, in millicores and bytes, with NaN for a gap. Replicas share a time."""

    name: Name
    times: Floats
    cpu: Floats
    memory: Floats
    # The last ones that the file gives.
    cpu_request: int | None = None
    memory_request: int | None = None


def read_usage(source: str) -> list[Samples]:
    """Read a file, or standard input for "-". The workloads come in order of name."""
    name = "standard input" if source == "-" else source
    sheet = Sheet(read_content(source, name), name)
    if "" in (workloads := sheet.columns["workload"].texts):
        raise sheet.error("workload", workloads.index(""), "is blank: name the workload")
    times = cells.times(sheet)
    given = [column for column in _SCALES if column in sheet.columns]
    mark = cells.decimal_mark(sheet, given)
    values = {column: cells.amounts(sheet, column, mark) * _SCALES[column] for column in given}
    found = []
    for workload, rows in _groups(sheet):
        keys = np.array((values["memory_mib"][rows], values["cpu_milli"][rows], times[rows]))
        order = np.lexsort(keys)
        memory, cpu, at = _distinct(keys[:, order])
        requests = (
            _last(values[column][rows[order]]) if column in values else None
            for column in ("cpu_request_milli", "memory_request_mib")
        )
        found.append(Samples(workload, at, cpu, memory, *requests))
    if all(np.isnan(each.cpu).all() and np.isnan(each.memory).all() for each in found):
        raise InputError(f"{name} has no value of cpu_milli or memory_mib")
    return found


def _groups(sheet: Sheet) -> list[tuple[Name, np.typing.NDArray[np.intp]]]:
    parts = {part: sheet.columns[part] for part in Name._fields if part in sheet.columns}
    # Texts that differed only in their padding get one rank.
    ranks = np.array(
        [
            np.unique(np.array(texts, object), return_inverse=True)[1][codes]
            for texts, codes in parts.values()
        ]
    )
    order = np.lexsort(ranks[::-1])
    starts = np.flatnonzero(np.diff(ranks[:, order]).any(axis=0)) + 1

    def name(row: int) -> Name:
        given = {part: texts[codes[row]] for part, (texts, codes) in parts.items()}
        return Name(*(given.get(part, "") for part in Name._fields))

    return [(name(rows[0]), rows) for rows in np.split(order, starts)]


def _distinct(rows: Floats) -> Floats:
    """Drop each sample that repeats the one before, as when two exports overlap."""
    differs = np.diff(np.nan_to_num(rows, nan=-1)).any(axis=0)
    return rows[:, np.append(True, differs)]


def _last(values: Floats) -> int | None:
    known = values[~np.isnan(values)]
    return round(float(known[-1])) if len(known) else None
