"""weir's results equal those recorded from Flink."""

import subprocess
import sys

import pytest
from harness import ROOT

CASES = ROOT / "e2e/conformance/cases"
# These need batch mode.
UNSUPPORTED = {"batch"}
GROUPS = sorted({group.name for group in CASES.iterdir()} - UNSUPPORTED)
STATEFUL = ["aggregates", "cep", "joins", "over", "ranking", "windows"]


def passes(program, *args):
    done = subprocess.run([sys.executable, ROOT / program, *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("parallelism", ["1", "3"])
@pytest.mark.parametrize("group", GROUPS)
def test_conformance(binary, group, parallelism):
    passes("e2e/conformance/check", "--weir", binary, "--parallelism", parallelism, group)


@pytest.mark.parametrize("parallelism", ["1", "3"])
@pytest.mark.parametrize("group", STATEFUL)
def test_conformance_with_one_row_batches_a_tiny_cache_and_a_crash(binary, group, parallelism):
    passes("e2e/conformance/check", "--hard", "--weir", binary, "--parallelism", parallelism, group)


def test_nexmark(binary):
    passes("bench/nexmark/bench", "verify", "--weir", binary)
