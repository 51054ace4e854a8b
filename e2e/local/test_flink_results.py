"""weir's results equal those recorded from Flink."""

import subprocess
import sys

import pytest
from harness import ROOT

CASES = ROOT / "e2e/conformance/cases"
GROUPS = sorted(group.name for group in CASES.iterdir())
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


def test_conformance_in_batch_mode(binary):
    passes("e2e/conformance/check", "--batch", "--weir", binary, "--parallelism", "1")


def test_conformance_in_batch_mode_with_operators_that_spill(binary):
    cases = {f"{group}/{case.name}" for group in [*STATEFUL, "batch"] for case in (CASES / group).iterdir()}
    # Its lists are in order of arrival, which a DISTINCT that spills does not keep.
    cases.remove("aggregates/lists_and_nulls")
    passes("e2e/conformance/check", "--batch", "--hard", "--weir", binary, "--parallelism", "3", *sorted(cases))


def test_nexmark(binary):
    passes("bench/nexmark/bench", "verify", "--weir", binary)


def test_tpch_gives_duckdbs_answers(binary):
    passes("bench/tpch/bench", "--weir", binary, "--engines", "weir", "--scale", "0.01")
