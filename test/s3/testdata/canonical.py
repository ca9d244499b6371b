"""Prints each object as a line of JSON: its rows, as pyarrow, fastavro or Python itself reads them.

canonical.py FORMAT FILE...

So that nothing is rounded on the way, each scalar is text that starts with its kind. A number is
a fraction, and a time counts nanoseconds. A map whose keys are not all strings is a list of entries.
"""
import base64
import csv
import json
import math
import sys
from fractions import Fraction

import fastavro
import pyarrow
import pyarrow.parquet

NANOS = {"ms": 10**6, "us": 10**3, "ns": 1, "millis": 10**6, "micros": 10**3, "nanos": 1}


class Tagged(str):
    pass


def canonical(v):
    if v is None or isinstance(v, (bool, Tagged)):
        return v
    if isinstance(v, str):
        return "text " + v
    if isinstance(v, bytes):
        return "bytes " + v.hex()
    if isinstance(v, list):
        return [canonical(item) for item in v]
    if isinstance(v, dict):
        return {name: canonical(item) for name, item in v.items()}
    if isinstance(v, float) and not math.isfinite(v):
        return "text " + json.dumps(v)
    return f"number {Fraction(v)}"


def from_arrow(v):
    kind, types = v.type, pyarrow.types
    if not v.is_valid:
        return None
    if types.is_struct(kind):
        return {name: from_arrow(v[name]) for name in v if name != "_empty"}
    if types.is_map(kind) and types.is_string(kind.key_type):
        return {entry[0].as_py(): from_arrow(entry[1]) for entry in v.values}
    if types.is_map(kind) or types.is_list(kind):
        return [from_arrow(item) for item in v.values]
    if types.is_date(kind):
        return Tagged(f"date {v.value}")
    if types.is_time(kind):
        return Tagged(f"time {v.value * NANOS[kind.unit]}")
    if types.is_timestamp(kind):
        return Tagged(f"{'' if kind.tz else 'local-'}timestamp {v.value * NANOS[kind.unit]}")
    return v.as_py()


def read_parquet(path):
    table = pyarrow.parquet.ParquetFile(path).read()
    return [{name: from_arrow(table[name][i]) for name in table.column_names} for i in range(table.num_rows)]


def read_avro(path):
    readers = fastavro.read.LOGICAL_READERS
    readers["int-date"] = lambda n, *_: Tagged(f"date {n}")
    for name in "int-time", "long-time", "long-timestamp", "long-local-timestamp":
        for unit, nanos in NANOS.items():
            readers[f"{name}-{unit}"] = lambda n, *_, kind=name.split("-", 1)[1], nanos=nanos: Tagged(f"{kind} {n * nanos}")
    with open(path, "rb") as file:
        return list(fastavro.reader(file))


def read_json(path):
    with open(path, "rb") as file:
        return [json.loads(line, parse_float=Fraction) for line in file]


def read_raw(path):
    with open(path, "rb") as file:
        return file.read().split(b"\n")[:-1]


def read_csv(path):
    with open(path, newline="") as file:
        return [base64.b64decode(value) for value, _ in csv.reader(file)]


kind, *paths = sys.argv[1:]
for path in paths:
    print(json.dumps(canonical(globals()["read_" + kind](path))))
