"""Pressing Tab in a real shell, on a terminal."""

import os
import pty
import select
import subprocess
import sys

DEADLINE = 60
# `vercd` is a function that shows its words, so that a test sees what the shell made of the line.
# Completion runs the program by way of it.
SHOW = """vercd() { case $1 in --complete*) command vercd "$@";; *) printf '<%s>' "$@";; esac; }"""
SHELLS = {"bash": ["bash", "--norc", "-i"], "zsh": ["zsh", "-f", "-i"]}


def type_line(shell, setup, line, **options):
    """Returns the words that vercd gets when line, with its tabs, is typed and entered."""
    screen, terminal = pty.openpty()
    said = b""

    def enter(text, mark):
        nonlocal said
        said = b""
        os.write(screen, text.encode() + b"\n")
        while mark not in said:
            assert select.select([screen], [], [], DEADLINE)[0], said
            said += os.read(screen, 65536)

    command = ["setsid", "--ctty", *SHELLS[shell]]
    with subprocess.Popen(
        command, stdin=terminal, stdout=terminal, stderr=terminal, **options
    ) as p:
        try:
            enter(f"{SHOW}; {setup}; PS1=READY$((1+1))", b"READY2")
            enter(f"{line}\x05; echo END$((1+1))", b"END2")
        finally:
            p.kill()
            os.close(screen)
            os.close(terminal)
    shown = said.decode().rpartition(">END2")[0].rpartition("\n")[2]
    return shown.partition("<")[2].split("><")


if __name__ == "__main__":
    print("|".join(type_line(*sys.argv[1:])))
