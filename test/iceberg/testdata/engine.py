"""Stands for the other engines on a lake. Arguments: a port, and the REST catalog's URL.

POST /ACTION takes {"table": "db.name", ...} and answers with rows in JSON.
"""

import glob
import importlib
import json
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import duckdb
import requests
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import NoSuchTableError

port, url = int(sys.argv[1]), sys.argv[2]
duck = duckdb.connect(config={"extension_directory": ".", "autoinstall_known_extensions": False, "threads": 1})
for name in ("avro", "httpfs", "iceberg"):
    folder = importlib.import_module("duckdb_extension_" + name).__path__[0]
    duck.load_extension(glob.glob(folder + "/**/*.duckdb_extension", recursive=True)[0])
duck.execute("SET TimeZone = 'UTC'")


def load(table, s3):
    return RestCatalog("test", uri=url, **s3).load_table(table)


def with_duckdb(table, query="FROM t", s3={}):
    namespace, name = table.split(".")
    answer = requests.get(f"{url}/v1/namespaces/{namespace}/tables/{name}")
    if answer.status_code == 404 or not answer.json()["metadata"].get("snapshots"):
        return []
    if s3:
        duck.execute(
            "CREATE OR REPLACE SECRET (TYPE s3, URL_STYLE 'path', USE_SSL false, REGION 'us-east-1', ENDPOINT '%s', KEY_ID '%s', SECRET '%s')"
            % (s3["s3.endpoint"].removeprefix("http://"), s3["s3.access-key-id"], s3["s3.secret-access-key"])
        )
    with tempfile.NamedTemporaryFile("w", suffix="-1.metadata.json") as metadata:  # "gz" there would mean gzip
        json.dump(answer.json()["metadata"], metadata)
        metadata.flush()
        rows = duck.execute(f"WITH t AS (FROM iceberg_scan('{metadata.name}')) SELECT to_json(q) FROM ({query}) q")
        return [json.loads(row) for (row,) in rows.fetchall()]


def with_pyiceberg(table, query="true", s3={}):
    try:
        return load(table, s3).scan(row_filter=query).to_arrow().to_pylist()
    except NoSuchTableError:
        return []


def plan(table, query="true", s3={}):
    """The files that a filter leaves, by partitions and column statistics."""
    tasks = load(table, s3).scan(row_filter=query).plan_files()
    return [{"rows": task.file.record_count, "partition": [task.file.partition[i] for i in range(len(task.file.partition))]} for task in tasks]


def manifests(table, s3={}):
    loaded = load(table, s3)
    return [{"files": m.added_files_count + m.existing_files_count} for m in loaded.current_snapshot().manifests(loaded.io)]


def compact(table, s3={}):
    """Rewrites all rows into one file, and expires every other snapshot."""
    loaded = load(table, s3)
    loaded.overwrite(loaded.scan().to_arrow())
    old = [s.snapshot_id for s in loaded.snapshots() if s != loaded.current_snapshot()]
    loaded.maintenance.expire_snapshots().by_ids(old).commit()
    return []


actions = {"/duckdb": with_duckdb, "/pyiceberg": with_pyiceberg, "/plan": plan, "/manifests": manifests, "/compact": compact}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            status, answer = 200, json.dumps(actions[self.path](**request), default=str)
        except Exception as error:
            status, answer = 500, repr(error)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(answer.encode())


HTTPServer(("127.0.0.1", port), Handler).serve_forever()
