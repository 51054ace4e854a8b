"""A Rust job's state of each kind, its timers and its requests come through kills and rescales exactly."""

import os
import random
import signal
import time
from collections import Counter

from harness import PATIENCE, children_of, committed_lines, wait_until

KILLS = 16
KEYS = 13


def expected(limit):
    numbers = range(limit)
    lines = [f"{kind} {number}" for kind in ("waited", "timer", "split", "united") for number in numbers]
    lines += [f"session {start} {sum(numbers[start : start + 50])}" for start in numbers[::50]]
    for key in range(KEYS):
        own = list(numbers[key::KEYS])
        by_digit = sorted(Counter(number % 10 for number in own).items())
        lines.append(f"key {key} {[len(own), max(own), sum(own)]} {own} {by_digit} {list(numbers[::97])}")
    return Counter(lines)


def test_everything_survives_kills_at_any_parallelism(program, seed):
    job, chance, limit = program("everything"), random.Random(seed), 0
    output = job.folder / "output"

    def allow(text):
        job.write("next", text).rename(job.folder / "limit")

    def start():
        flags = ["--parallelism", chance.randint(1, 4), "--task-managers", chance.choice([0, 2])]
        return job.start(job.folder, "--checkpoint-dir", "checkpoints", "--checkpoint-interval", "50ms", *flags)

    process = None
    for _ in range(KILLS):
        limit += 400
        allow(str(limit))
        process = process or start()
        wait_until(lambda far=limit - 350: f"waited {far}" in committed_lines(output), "a commit", ignoring=OSError)
        time.sleep(chance.uniform(0, 0.1))
        assert process.poll() is None, job.read("stderr")
        children = children_of(process)
        if children and chance.random() < 0.5:
            os.kill(chance.choice(children), signal.SIGKILL)
        else:
            process.kill()
            process.wait()
            process = None
    allow(f"{limit}.")
    assert (process or start()).wait(PATIENCE) == 0, job.read("stderr")
    assert Counter(committed_lines(output)) == expected(limit)
    assert "panicked" not in job.read("stderr")
    assert not list(output.glob(".*")), "the killed attempts' transactions are swept"
