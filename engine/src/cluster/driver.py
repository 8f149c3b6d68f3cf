"""The Spark driver of `--runner spark`. Each task runs one worker, which talks to the submitting process itself.

Nodes may have a Python as old as 3.7.
"""

from __future__ import annotations

import json
import math
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any, NoReturn

from pyspark import SparkConf, SparkContext, SparkFiles

REFUSED_STATUS = 64
# The dynamic loader's status when it lacks a library, and when the C library is too old.
LOADER_STATUSES = (1, 127)
TOKEN_FILE = "HADOOP_TOKEN_FILE_LOCATION"


def run_worker(job: dict[str, Any], task: int, tokens: bytes | None) -> None:
    program = job["installed"] or os.path.abspath(SparkFiles.get(os.path.basename(job["shipped"])))
    invitation = {"task": task, **{name: job[name] for name in ("version", "host", "port", "key")}}
    environment = {**os.environ, **job["environment"]}
    # Spark clears its own directories, also after an executor is killed.
    sparks_own = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None
    with tempfile.TemporaryDirectory(dir=sparks_own) as scratch, tempfile.TemporaryFile() as errors:
        environment["TMPDIR"] = scratch = os.path.abspath(scratch)
        if tokens is None:
            environment["HADOOP_USER_NAME"] = job["user"]
        else:
            environment[TOKEN_FILE] = os.path.join(scratch, "tokens")
            Path(environment[TOKEN_FILE]).write_bytes(tokens)
            environment.pop("KRB5CCNAME", None)
        # The worker ends when this pipe closes, so it cannot outlive the task.
        reader, writer = os.pipe()
        with open(reader, "rb") as stdin, open(writer, "w") as pipe:
            print(json.dumps(invitation), file=pipe, flush=True)
            try:
                command = [program, job["command"]]
                status = subprocess.call(
                    command, stdin=stdin, stdout=errors, stderr=errors, env=environment, cwd=job["directory"]
                )
            except OSError as error:
                raise RuntimeError(f"[refused] {error}") from None
        errors.seek(0)
        said = " ".join(errors.read().decode(errors="replace").split())[-1000:]
    if status != 0:
        mark = "refused" if status in (REFUSED_STATUS, *LOADER_STATUSES) else "failed"
        raise RuntimeError(f"[{mark}] {said or f'a worker ended with status {status}'}")


def delegation_tokens(context: Any, file_systems: list[str]) -> bytes | None:
    """Those that Spark has. Its standalone master obtains none, so the missing ones are asked for."""
    hadoop = context._jvm.org.apache.hadoop
    if not hadoop.security.UserGroupInformation.isSecurityEnabled():
        return None
    user = hadoop.security.UserGroupInformation.getCurrentUser()
    credentials = user.getCredentials()
    for uri in file_systems:
        file_system = hadoop.fs.Path(uri).getFileSystem(context._jsc.hadoopConfiguration())
        file_system.addDelegationTokens(user.getShortUserName(), credentials)
    buffer = hadoop.io.DataOutputBuffer()
    credentials.writeTokenStorageToStream(buffer)
    return bytes(buffer.getData()[: buffer.getLength()])


def ask_for_room(job: dict[str, Any], settings: SparkConf) -> None:
    """Enough executors for all the workers at once, each with memory for those that it runs."""
    cpus = int(settings.get("spark.task.cpus", "1"))
    cores = int(settings.get("spark.executor.cores", str(cpus)))
    each = max(1, min(cores // cpus, job["workers"]))
    executors = math.ceil(job["workers"] / each)
    settings.setIfMissing("spark.executor.instances", str(executors))
    settings.setIfMissing("spark.cores.max", str(executors * cores))
    settings.setIfMissing("spark.executor.memoryOverhead", f"{each * job['worker_mib']}m")
    # Otherwise each worker would start threads for all the node's cores.
    job["environment"].update(dict.fromkeys(("RAYON_NUM_THREADS", "TOKIO_WORKER_THREADS"), str(max(cpus, 2))))


def run_application(job: dict[str, Any], submitter: socket.socket, contexts: list[SparkContext]) -> None:
    SparkContext._ensure_initialized()
    settings = SparkConf()
    for name, value in job["defaults"].items():
        settings.setIfMissing(name, value)
    ask_for_room(job, settings)
    context = SparkContext(conf=settings)
    contexts.append(context)
    tell(submitter, "started", context.applicationId)
    job["host"] = job["host"] or context.getConf().get("spark.driver.host", "").strip("[]")
    if job["shipped"]:
        context.addFile(job["shipped"])
    tokens = delegation_tokens(context, job["file_systems"])
    context.parallelize(range(job["workers"]), job["workers"]).foreach(lambda task: run_worker(job, task, tokens))
    tell(submitter, "ended", context.applicationId)


def tell(submitter: socket.socket, kind: str, text: str) -> None:
    submitter.sendall(json.dumps({kind: text}).encode() + b"\n")


def report_failure(job: dict[str, Any], submitter: socket.socket, contexts: list[SparkContext]) -> None:
    try:
        run_application(job, submitter, contexts)
    except Exception as error:  # noqa: BLE001 - the submitter reports it
        of_worker = re.search(r"RuntimeError: \[(refused|failed)\] (.*)", str(error))
        lines = [line for line in str(error).splitlines() if not line.lstrip().startswith("at ")]
        kind, text = of_worker.groups() if of_worker else ("failed", " ".join(lines[:3]))
        try:
            tell(submitter, kind, text)
        except OSError:
            return


def main() -> None:
    submitter = socket.socket(socket.AF_UNIX)
    try:
        submitter.connect(sys.argv[1])
        lines = submitter.makefile()
        job = json.loads(lines.readline())
    except (OSError, ValueError):
        leave()
    contexts: list[SparkContext] = []
    # The context sets a signal handler, which only the main thread may.
    threading.Thread(target=stop_with_submitter, args=(lines, contexts)).start()
    report_failure(job, submitter, contexts)


def stop_with_submitter(lines: Any, contexts: list[SparkContext]) -> None:
    try:
        lines.read()
    finally:
        try:
            for context in contexts:
                context.stop()
        finally:
            leave()


def leave() -> NoReturn:
    # The submitter may have been killed, and its directory can hold a Kerberos ticket.
    shutil.rmtree(os.path.dirname(sys.argv[1]), ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main()
