"""Runs the job's commands side by side."""

import json
import subprocess
import sys
from pathlib import Path

clients = [subprocess.Popen(command) for command in json.loads(Path("job.json").read_text())["commands"]]
statuses = [client.wait() for client in clients]
sys.exit(any(statuses))
