"""Runs a command on a new pseudo-terminal, and types answers to what it shows.

Usage: terminal.py [EXPECTED TYPED]... -- COMMAND...
Prints all that the terminal showed, then a line on the terminal's final state. Exits as a shell would.
"""

import os
import select
import subprocess
import sys
import termios
import time

separator = sys.argv.index("--")
dialogue = [os.fsencode(word) for word in sys.argv[1:separator]]
keyboard, terminal = os.openpty()
settings = termios.tcgetattr(terminal)
child = subprocess.Popen(
    ["env", "--default-signal", "TERM=xterm", "setsid", "--ctty", *sys.argv[separator + 1 :]],
    stdin=terminal,
    stdout=terminal,
    stderr=terminal,
)

shown = b""
answered = 0
deadline = time.monotonic() + 60
while time.monotonic() < deadline:
    ended = child.poll() is not None
    if select.select([keyboard], [], [], 0.05)[0]:
        shown += os.read(keyboard, 65536)
    elif ended:
        break
    if dialogue and dialogue[0] in shown[answered:]:
        answered = len(shown)
        os.write(keyboard, dialogue[1])
        dialogue = dialogue[2:]
child.kill()

sys.stdout.buffer.write(shown)
print("\nterminal", "restored" if termios.tcgetattr(terminal) == settings else "changed")
if dialogue:
    print("never shown:", dialogue[0])
    sys.exit(99)
sys.exit(child.wait() if child.wait() >= 0 else 128 - child.returncode)
