"""Just enough WebHDFS to fetch and remove what a run wrote."""

import json
import shutil
import urllib.request
from http.client import HTTPResponse
from pathlib import Path
from urllib.error import HTTPError

from race import services

USER = "bench"
# The cluster is on loopback, whatever proxy the environment names.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(method: str, path: str, operation: str) -> HTTPResponse:
    url = f"{services.settings('hdfs')['TEST_WEBHDFS_URL']}/webhdfs/v1{path}?op={operation}&user.name={USER}"
    response: HTTPResponse = OPENER.open(urllib.request.Request(url, method=method), timeout=120)
    return response


def exists(path: str) -> bool:
    try:
        call("GET", path, "GETFILESTATUS").close()
    except HTTPError as error:
        if error.code != 404:
            raise
        return False
    return True


def delete(directory: str) -> None:
    call("DELETE", directory, "DELETE&recursive=true").close()


def download(directory: str, target: Path) -> None:
    with call("GET", directory, "LISTSTATUS") as listing:
        entries = json.load(listing)["FileStatuses"]["FileStatus"]
    target.mkdir()
    for name in (entry["pathSuffix"] for entry in entries if entry["type"] == "FILE"):
        with call("GET", f"{directory}/{name}", "OPEN") as source, (target / name).open("wb") as copy:
            shutil.copyfileobj(source, copy, 1 << 20)
