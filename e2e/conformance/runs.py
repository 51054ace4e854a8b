"""The two ways in which `check` runs weir: straight through, and with a crash part of the way."""

import os
import re
import signal
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from shutil import rmtree

# On one line, so that the script's own lines keep their numbers.
STRAINED = "SET 'weir.batch-rows' = '1'; SET 'weir.cache-size' = '512 b'; "
IN_BATCH_MODE = "SET 'execution.runtime-mode' = 'batch'; "
RESUMABLE = "SET 'execution.checkpointing.dir' = 'checkpoints'; "
# Each source task reads its allowance at once, and then waits far longer than any case may run.
HELD_UP = "SET 'execution.checkpointing.interval' = '20 ms'; SET 'weir.source.rate-limit' = '{rows} / 1 d'; "

COMPLETED = re.compile(r"completed a checkpoint.* rows_read=(\d+)")
RESTORED = re.compile(r"deploying the job's tasks.* rows_read=(\d+)")


class NotInterrupted(Exception):
    """No run could be crashed between the first row of its input and the last."""


@dataclass
class Weir:
    """A command that runs job.sql in the folder `work`, and writes to `work`/out."""

    command: list[str]
    work: Path
    timeout: float

    def run(self, script: str, kill_at: Callable[[str], bool] | None = None) -> tuple[int | None, str]:
        """The exit status (None on a time-out) and stderr. With kill_at, that is given the log line by line."""
        (self.work / "job.sql").write_text(script, encoding="utf-8")
        log = {"WEIR_LOG": "warn,weir_jobmanager=info"} if kill_at else {}
        with subprocess.Popen(
            self.command,
            cwd=self.work,
            env=os.environ | {"TZ": "UTC", "TMPDIR": str(self.work)} | log,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process:
            timed_out = threading.Event()

            def give_up() -> None:
                timed_out.set()
                process.kill()

            timer = threading.Timer(self.timeout, give_up)
            timer.start()
            lines = []
            for line in process.stderr or []:
                lines.append(line)
                if kill_at and kill_at(line):
                    process.kill()
            process.wait()
            timer.cancel()
        return None if timed_out.is_set() else process.returncode, "".join(lines)

    def run_with_crash(self, script: str, rows: int) -> tuple[int | None, str]:
        """Kills the job once each source task has read `rows` and a checkpoint holds them, and runs it again.

        The log of the second run must show that it restored a checkpoint with some of the input read, and
        that it read more. If the first run got to the end, all starts anew with half the rows.
        """
        while rows > 0:
            status, stderr = self.run(STRAINED + RESUMABLE + HELD_UP.format(rows=rows) + script, at_standstill())
            if status == -signal.SIGKILL:
                status, stderr = self.run(STRAINED + RESUMABLE + script, lambda _: False)
                restored, completed = RESTORED.findall(stderr), COMPLETED.findall(stderr)
                if status == 0 and restored and 0 < int(restored[0]) < int(completed[-1]):
                    return status, stderr
            if status != 0:
                return status, stderr
            rmtree(self.work / "checkpoints")
            rmtree(self.work / "out")
            (self.work / "out").mkdir()
            rows //= 2
        raise NotInterrupted


def at_standstill() -> Callable[[str], bool]:
    """True for the log line of a checkpoint that has rows, and no more of them than the one before."""
    read = [0]

    def is_reached(line: str) -> bool:
        if not (found := COMPLETED.search(line)):
            return False
        read.append(int(found[1]))
        return read[-1] == read[-2] > 0

    return is_reached


def half_an_input(case: Path) -> int:
    """Half the lines of the case's average input file."""
    inputs = [path for path in case.rglob("*") if path.is_file() and path.name not in ("job.sql", "expected.json")]
    lines = sum(len(path.read_bytes().splitlines()) for path in inputs)
    return max(1, lines // max(1, 2 * len(inputs)))
