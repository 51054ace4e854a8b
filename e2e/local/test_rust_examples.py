"""The examples in Rust do what they say."""

import json
import random
import re
import socket
import threading
from collections import Counter
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from harness import PATIENCE, committed_lines, table, wait_until


def lines(records):
    return "".join(json.dumps(record, default=str) + "\n" for record in records)


def test_word_count(program):
    job, text = program("word_count"), "The weir holds the water\nand the water turns the wheel\n"

    def counted():
        counts = Counter()
        for word, times in re.findall(r'\("(\w+)", (\d+)\)', job.read("stdout")):
            counts[word] += int(times)
        return counts

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        process = job.start("--port", server.getsockname()[1], "--parallelism", 2)
        with server.accept()[0] as peer:
            peer.sendall(text.encode())
            wait_until(lambda: counted() == Counter(text.lower().split()), "the counts")
    job.stop(process)


def test_unique_visitors(program, seed):
    job, chance, start = program("unique_visitors"), random.Random(seed), datetime(2026, 3, 1)
    times = (start + timedelta(minutes=minute + chance.randrange(10)) for minute in range(4000))
    visits = [{"site": chance.choice("abc"), "visitor": chance.randrange(500), "at": at} for at in times]
    for part in range(3):
        job.write(f"visits/{part}.json", lines(visits[part::3]))
    job.succeeds("visits", "counts", "--parallelism", 2, "--task-managers", 2)
    distinct = {(visit["site"], str(visit["at"].date()), visit["visitor"]) for visit in visits}
    expected = Counter((site, day) for site, day, _ in distinct)
    assert table(committed_lines(job.folder / "counts")) == {(*key, n): 1 for key, n in expected.items()}


def test_fraud_rules_change_while_the_job_runs(program):
    job, numbers = program("fraud_rules"), count()

    def add(folder, *records):
        job.write("next", lines(records)).rename(job.folder / folder / f"{next(numbers)}.json")

    def is_alerted(rule):
        """Of a new account, since a payment may overtake the rule that was added before it."""
        account = f"account {next(numbers)}"
        add("payments", *[{"account": account, "cents": 600, "at": "2026-03-01 09:30:00"}] * 2)
        return re.search(rf'rule: "{rule}", account: "([^"]+)", cents: (\d+)', job.read("stdout"))

    for folder in ("payments", "rules"):
        (job.folder / folder).mkdir()
    process = job.start("payments", "rules", "--parallelism", 2)
    add("rules", {"name": "lax", "seconds": 60, "cents": 1000})
    assert wait_until(lambda: is_alerted("lax"), "an alert")[2] == "1200"
    add("rules", {"name": "lax", "seconds": 0}, {"name": "strict", "seconds": 60, "cents": 500})
    account = wait_until(lambda: is_alerted("strict"), "an alert by the new rule")[1]
    job.stop(process)
    assert f'rule: "strict", account: "{account}", cents: 1200' in job.read("stdout")
    assert f'rule: "lax", account: "{account}", cents: 1200' not in job.read("stdout")


def test_enrichment_outlasts_a_flaky_service(program):
    job, asked = program("enrichment"), Counter()

    class Customers(BaseHTTPRequestHandler):
        def do_GET(self):
            customer = int(self.path.removeprefix("/country/"))
            asked[customer] += 1
            self.send_response(503 if asked[customer] == 1 else 404 if customer % 10 == 0 else 200)
            self.end_headers()
            self.wfile.write(f"country {customer % 7}".encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    job.write("orders.json", lines({"id": number, "customer": number % 60} for number in range(300)))
    with Server(("127.0.0.1", 0), Customers) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        job.succeeds("orders.json", "enriched", f"http://127.0.0.1:{server.server_port}/country")
        server.shutdown()
    expected = {(number, f"country {number % 60 % 7}" if number % 10 else None): 1 for number in range(300)}
    assert table(committed_lines(job.folder / "enriched")) == expected
