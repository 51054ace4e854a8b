"""Runs an endless job with a checkpoint every second, and watches its processes from outside."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().with_name("nexmark")))
import engines  # noqa: E402

SETTINGS = """
SET 'parallelism.default' = '2';
SET 'execution.checkpointing.interval' = '1 s';
SET 'execution.checkpointing.dir' = 'checkpoints';
"""


@dataclass(frozen=True)
class Job:
    process: subprocess.Popen[bytes]
    folder: Path
    """Holds `checkpoints`, the working state in `local`, and whatever the job writes by a relative path."""
    output: int
    """The pipe that the job prints to."""

    def log(self) -> str:
        """Exits if the job has ended, or has warned of anything."""
        log = (self.folder / "log").read_text()
        if self.process.poll() is not None or " WARN " in log:
            sys.exit("weir failed:\n" + "\n".join(line for line in log.splitlines() if "a checkpoint" not in line))
        return log

    def processes(self) -> list[Path]:
        """Their folders in /proc."""
        own = Path(f"/proc/{self.process.pid}")
        return [own, *(stat.parent for stat in Path("/proc").glob("[0-9]*/stat") if parent(stat) == own.name)]

    def cpu_seconds(self) -> float:
        # The id of a process's CPU clock, as clock_getcpuclockid makes it. /proc counts only hundredths.
        return sum(time.clock_gettime(~int(process.name) << 3 | 2) for process in self.processes())

    def checkpoint_seconds(self) -> list[float]:
        """From each checkpoint's trigger until its manifest was stored, or else until now."""
        times: dict[str, dict[str, float]] = {"triggered": {}, "completed": {}}
        for at, event, number in re.findall(r"(\S+)Z +\w+ (\w+) a checkpoint checkpoint=(\d+)", self.log()):
            times[event][number] = datetime.fromisoformat(f"{at}+00:00").timestamp()
        return [times["completed"].get(number, time.time()) - at for number, at in times["triggered"].items()]


def parent(stat: Path) -> str | None:
    try:
        return stat.read_text().rpartition(")")[2].split()[1]
    except OSError:
        return None


@contextmanager
def job(weir: str, sql: str, task_managers: int) -> Iterator[Job]:
    engines.CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=engines.CACHE, ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        (folder / "local").mkdir()
        (folder / "job.sql").write_text(SETTINGS + sql)
        command = [os.path.abspath(weir), "run", "job.sql", "--task-managers", str(task_managers)]
        environment = os.environ | {"WEIR_LOG": "warn,weir_jobmanager=debug", "TMPDIR": str(folder / "local")}
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=log) as process,
        ):
            try:
                assert process.stdout
                yield Job(process, folder, process.stdout.fileno())
            finally:
                process.kill()
