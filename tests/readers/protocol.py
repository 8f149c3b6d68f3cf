"""How the tests call a reader: one JSON request a line on stdin, one JSON reply a line on stdout."""

import json
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any


def serve(*functions: Callable[..., Any]) -> None:
    """Answer `[name, arguments...]` requests until stdin closes."""
    by_name = {function.__name__: function for function in functions}
    # Libraries and child processes print too, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin.buffer:
        name, *arguments = json.loads(line)
        try:
            reply = {"value": by_name[name](*arguments)}
        except Exception:  # noqa: BLE001 - the test that asked reports it
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), file=replies, flush=True)
