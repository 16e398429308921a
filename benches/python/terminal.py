"""Drives the interface through a pseudo-terminal."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path


class Interface:
    def __init__(self, *command: object) -> None:
        self.terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 140, 0, 0))
        self.began = time.perf_counter()
        self.child = subprocess.Popen(list(map(str, command)), stdin=theirs, stdout=theirs, start_new_session=True)

    def until(self, text: str) -> float:
        """The seconds from the start, or from the last key, until `text` is drawn."""
        drawn = b""
        while text.encode() not in drawn:
            if not select.select([self.terminal], [], [], 120)[0]:
                self.child.kill()
                sys.exit(f"{text} never showed")
            drawn += os.read(self.terminal, 1 << 16)
        return time.perf_counter() - self.began

    def drain(self, quiet: float) -> None:
        while select.select([self.terminal], [], [], quiet)[0]:
            os.read(self.terminal, 1 << 16)

    def press(self, keys: str) -> "Interface":
        self.began = time.perf_counter()
        os.write(self.terminal, keys.encode())
        return self

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.child.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        return int(Path(f"/proc/{self.child.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    def quit(self) -> None:
        self.press("q").drain(0.2)
        self.child.wait()
