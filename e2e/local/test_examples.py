"""The examples do what they say."""

import json
import re
import shutil
import socket
from collections import Counter, defaultdict
from decimal import Decimal

from harness import PATIENCE, ROOT, wait_until


def test_revenue_per_minute(weir):
    shutil.copytree(ROOT / "examples", weir.folder, dirs_exist_ok=True)
    orders, revenue = Counter(), Counter()
    for line in weir.read("orders.jsonl").splitlines():
        order = json.loads(line, parse_float=Decimal)
        key = order["ordered_at"][:16].replace(" ", "T"), order["item"]["category"]
        orders[key] += 1
        revenue[key] += order["quantity"] * order["price"]
    expected = [f"+I[{', '.join(key)}, {orders[key]}, {revenue[key]:.2f}]" for key in orders]
    assert sorted(weir.succeeds("run", "revenue.sql").splitlines()) == sorted(expected)


def test_best_sellers_in_batch_mode(weir):
    shutil.copytree(ROOT / "examples", weir.folder, dirs_exist_ok=True)
    categories = defaultdict(Counter)
    for line in weir.read("orders.jsonl").splitlines():
        order = json.loads(line, parse_float=Decimal)
        categories[order["item"]["category"]][order["item"]["name"]] += order["quantity"] * order["price"]
    best = [
        (-revenue, name, f"+I[{category}, {name}, {revenue:.2f}, {100 * revenue // items.total()}]")
        for category, items in categories.items()
        for name, revenue in items.most_common(2)
    ]
    assert weir.succeeds("run", "best_sellers.sql").splitlines() == [line for *_, line in sorted(best)]


def test_word_count_over_a_socket(weir):
    words = "the weir holds the water and the water turns the wheel".split()

    def counted():
        counts = Counter()
        for word, times in re.findall(r", (\w+), (\d+)\]", weir.read("stdout")):
            counts[word] += int(times)
        return counts

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        sql = (ROOT / "examples/word_count.sql").read_text().replace("9999", str(server.getsockname()[1]))
        process = weir.start("run", weir.write("job.sql", sql), "--parallelism", 2)
        with server.accept()[0] as peer:
            peer.sendall("".join(f"{word}\n" for word in words).encode())
        wait_until(lambda: counted() == Counter(words), "the counts")
    weir.stop(process)
