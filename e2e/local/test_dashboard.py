"""The dashboard and the history server, as a browser shows them."""

import json
import os
import re
import shutil
import signal
import urllib.request
from urllib.parse import urlsplit

import pytest
from harness import PATIENCE, children_of, free_port, wait_until
from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)><b>sales</b>"
PASSWORD = "correct-horse-battery"
SETTINGS = f"""
    SET 'pipeline.name' = '{MARKUP}';
    SET 'execution.checkpointing.dir' = 'checkpoints';
    SET 'execution.checkpointing.interval' = '1 s';
"""
# Small batches keep few rows ahead of a barrier.
SLOW_JOB = f"""{SETTINGS}
    SET 'weir.batch-rows' = '16';
    CREATE TABLE shops (id INT) WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://127.0.0.1/shop',
      'table-name' = 'shops', 'username' = 'weir', 'password' = '{PASSWORD}');
    CREATE TABLE sales (shop INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000',
      'fields.shop.min' = '1', 'fields.shop.max' = '50000');
    CREATE TABLE digests WITH ('connector' = 'blackhole') AS
    SELECT shop, SHA512(REPEAT(CAST(COUNT(*) + shop AS STRING), 4000)) AS digest FROM sales GROUP BY shop;
"""
FAILING_JOB = f"""{SETTINGS}
    CREATE TABLE words (word STRING) WITH ('connector' = 'filesystem', 'path' = 'words.json', 'format' = 'json');
    CREATE TABLE numbers WITH ('connector' = 'blackhole') AS SELECT CAST(word AS INT) AS number FROM words;
"""

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert chromium, "install Chromium, or set CHROMIUM to its program"
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-quic"]
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=flags) as browser:
        yield browser


@pytest.fixture
def complaints():
    """What a page did that it should not have. A test takes out what it expects."""
    found = []
    yield found
    assert not found


@pytest.fixture
def page(weir, browser, complaints):
    """Depends on `weir` so that it is closed before its servers are."""
    with browser.new_context(locale="en-GB", viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("dialog", lambda dialog: (complaints.append("a dialog opened"), dialog.dismiss()))
        page.on("request", lambda it: urlsplit(it.url).hostname == "127.0.0.1" or complaints.append(it.url))
        yield page


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=PATIENCE) as answer:
        return answer.read()


def visit(page, port):
    url = f"http://127.0.0.1:{port}/"
    wait_until(lambda: fetch(url), "the server", ignoring=OSError)
    page.goto(url)


def run(weir, page, script, *flags):
    port = free_port()
    process = weir.start("run", weir.write("job.sql", script), "--dashboard-port", port, *flags)
    visit(page, port)
    return process


def leave_dead_server(page, complaints):
    """The browser logs each request that failed as an error."""
    page.goto("about:blank")
    complaints[:] = [it for it in complaints if "net::ERR_" not in it]


def open_from_history(weir, page):
    port = free_port()
    weir.start("history", weir.folder / "checkpoints", "--listen", f"127.0.0.1:{port}")
    visit(page, port)
    link = page.locator("#runs a")
    expect(link).to_have_text(MARKUP)
    expect(page.locator("#runs img")).to_have_count(0)
    link.click()
    expect(page.locator("h1")).to_have_text(MARKUP)


def test_a_slow_operator_a_checkpoint_and_a_recovery_show_live_and_in_the_history(weir, page, complaints):
    process = run(weir, page, SLOW_JOB, "--parallelism", 2, "--task-managers", 2)
    expect(page.locator("h1")).to_have_text(MARKUP)
    slow = page.locator(".node[title*=SHA512]")
    expect(slow).to_contain_text("Bottleneck")
    expect(page.locator(".node", has_text="Bottleneck")).to_have_count(1)
    expect(slow).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#subtasks tbody tr")).to_have_count(2)
    expect(page.locator("#task-manager-list tbody tr")).to_have_count(2)
    expect(page.locator("#checkpoint-list")).to_contain_text("completed")
    expect(page.locator("#sql")).to_contain_text("'password' = '******'")
    assert PASSWORD not in page.content()

    page.locator(".node", has_text="Source sales").click()
    page.locator("#sql").scroll_into_view_if_needed()
    page.locator("#sql").select_text()
    selection = page.evaluate("getSelection().toString()")
    assert "SHA512" in selection
    recoveries = page.locator("#recoveries tbody tr")
    expect(recoveries).to_have_count(0)
    os.kill(children_of(process)[0], signal.SIGKILL)
    expect(recoveries.first).to_contain_text("iB")
    expect(page.locator("#exceptions")).to_contain_text("TaskManager")
    expect(page.locator("#operator h2")).to_have_text("#0 Source sales")
    expect(page.locator("#sql")).to_be_in_viewport()
    assert page.evaluate("getSelection().toString()") == selection

    assert not complaints
    weir.stop(process)
    # Which of the two it says depends on whether it asked once more before the process had gone.
    expect(page.locator("body")).to_contain_text(re.compile("The JobManager cannot be reached|This run has ended"))
    leave_dead_server(page, complaints)

    open_from_history(weir, page)
    expect(page.locator("#title")).to_contain_text("Stopped")
    expect(slow).to_be_visible()
    expect(recoveries.first).to_contain_text("iB")
    expect(page.locator("#checkpoint-list")).to_contain_text("completed")
    expect(page.locator("#time-chart:not(.blank) canvas")).to_be_visible()
    assert PASSWORD not in page.content()


def test_an_error_that_contains_html_shows_as_text(weir, page):
    weir.write("words.json", json.dumps({"word": MARKUP}) + "\n")
    assert MARKUP in weir.fails("run", weir.write("job.sql", FAILING_JOB))
    page.clock.install()
    open_from_history(weir, page)
    expect(page.locator("#notices")).to_contain_text(MARKUP)
    expect(page.locator("#exceptions")).to_contain_text(MARKUP)
    expect(page.locator("main img, h1 *")).to_have_count(0)

    page.evaluate("() => { window.fetches = 0; window.fetch = () => new Promise(() => window.fetches++); }")
    page.clock.run_for(10_000)
    assert page.evaluate("window.fetches") == 0, "a job that has ended is not polled"


def test_a_stuck_watermark_and_a_lost_job_manager_are_pointed_out(weir, page, complaints):
    weir.write("events/1.json", '{"ts": "2020-01-01 00:00:00"}\n')
    script = f"""{SETTINGS}
        CREATE TABLE events (ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
        WITH ('connector' = 'filesystem', 'path' = 'events', 'format' = 'json', 'source.monitor-interval' = '1 s');
        CREATE TABLE counts WITH ('connector' = 'blackhole') AS SELECT window_end, COUNT(*) AS n
        FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end;
    """
    process = run(weir, page, script)
    finding = page.locator(".finding", has_text="Watermark")
    expect(finding).to_contain_text(re.compile("Stuck for .*#0 Source events"))
    finding.click()
    expect(page.locator("#subtasks")).to_contain_text("2020-01-01 00:00:00")

    assert not complaints
    process.kill()
    expect(page.locator("#connection")).to_contain_text("The JobManager cannot be reached")
    expect(finding).to_be_visible()
    leave_dead_server(page, complaints)
