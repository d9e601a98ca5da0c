import os
import pty
import subprocess
import sys

SLOW_WORK = """
import time
from host_tools.progress import track
for _ in track(range(2), "Waiting"):
    time.sleep(0.6)
"""


def test_a_bar_shows_on_a_terminal_of_unknown_size():
    screen, terminal = pty.openpty()
    subprocess.run([sys.executable, "-c", SLOW_WORK], stdout=terminal, stderr=terminal, check=True)
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"Waiting: 100%" in shown
