"""HDFS through the NameNode's own REST interface."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

# The cluster is on loopback, whatever proxy the environment names.
OPENER = build_opener(ProxyHandler({}))


def request(method: str, path: str, query: str) -> bytes:
    user = os.environ["TEST_HDFS_SUPERUSER"]
    url = f"{os.environ['TEST_WEBHDFS_URL']}/webhdfs/v1{quote(path)}?user.name={user}&op={query}"
    with OPENER.open(Request(url, method=method), timeout=120) as response:
        return bytes(response.read())


def hdfs_call(method: str, path: str, query: str) -> Any:
    return json.loads(request(method, path, query) or "null")


def hdfs_download(path: str, local: str) -> None:
    Path(local).mkdir(exist_ok=True)
    for entry in hdfs_call("GET", path, "LISTSTATUS")["FileStatuses"]["FileStatus"]:
        name = entry["pathSuffix"]
        if entry["type"] == "DIRECTORY":
            hdfs_download(f"{path}/{name}", f"{local}/{name}")
        else:
            Path(local, name).write_bytes(request("GET", f"{path}/{name}", "OPEN"))
