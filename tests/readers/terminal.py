"""Runs a command on a pseudo-terminal: copies the screen to stdout, and types stdin once echo is off."""

import os
import pty
import select
import sys
import termios


def main() -> int:
    child, terminal = pty.fork()
    if child == 0:
        termios.tcsetwinsize(0, (24, 120))
        os.execv(sys.argv[1], sys.argv[1:])
    while True:
        is_silent = not termios.tcgetattr(terminal)[3] & termios.ECHO
        ready, _, _ = select.select([terminal, 0] if is_silent else [terminal], [], [], 0.02)
        if 0 in ready:
            os.write(terminal, os.read(0, 4096))
        if terminal in ready:
            try:
                os.write(1, os.read(terminal, 4096))
            except OSError:  # how Linux says that the command has closed its side
                return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


if __name__ == "__main__":
    sys.exit(main())
