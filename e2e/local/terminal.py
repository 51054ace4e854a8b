"""Runs weir on a pseudo-terminal, and reads its screen as a person would."""

import contextlib
import re

import pexpect
import pyte
from harness import wait_until

LINES, COLUMNS = 40, 120


class Terminal:
    def __init__(self, weir, *args):
        env = weir.env | {"TERM": "xterm", "LANG": "C.UTF-8", "HOME": str(weir.folder)}
        self.process = pexpect.spawn(
            weir.binary, list(args), cwd=weir.folder, env=env, dimensions=(LINES, COLUMNS), encoding="utf-8"
        )
        self.screen = pyte.Screen(COLUMNS, LINES)
        self.stream = pyte.Stream(self.screen)
        # All that weir has written, with its escape sequences.
        self.written = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.text())
        self.process.close(force=True)

    def text(self):
        with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
            output = self.process.read_nonblocking(1 << 16, timeout=0)
            self.written += output
            self.stream.feed(output)
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def sees(self, pattern):
        return wait_until(lambda: re.search(pattern, self.text()), repr(pattern))

    def rows(self):
        """The cells of the boxed tables on the screen, with their headers."""
        lines = [line for line in self.text().splitlines() if line.startswith("|")]
        return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]

    def prompts(self):
        return self.sees(r"(^|\n)weir>$").string

    def type(self, keys):
        """At the next prompt, on a cleared screen."""
        self.prompts()
        self.screen.reset()
        self.process.send(keys)

    def enter(self, keys):
        """The screen once the prompt is back."""
        self.type(keys + "\r")
        return self.sees(r"\nweir>$").string

    def exit_status(self):
        wait_until(lambda: self.text() is not None and not self.process.isalive(), "the exit")
        return self.process.exitstatus
