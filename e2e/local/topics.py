"""What the Kafka tests share: tables on a broker, and jobs that print what they read."""

import json

from harness import wait_until

CHECKPOINTS = """
    SET 'execution.checkpointing.dir' = 'checkpoints';
    SET 'execution.checkpointing.interval' = '100 ms';
"""
EARLIEST = {"scan.startup.mode": "earliest-offset"}
BOUNDED = EARLIEST | {"scan.bounded.mode": "latest-offset"}
EXACTLY_ONCE = {"sink.delivery-guarantee": "exactly-once", "sink.transactional-id-prefix": "weir"}
UPSERTS = {"connector": "upsert-kafka", "format": None, "key.format": "json", "value.format": "json"}


def ddl(kafka, name, columns, topic, *more):
    """A table of JSON records, unless `more` options say otherwise. None leaves an option out."""
    options = {"connector": "kafka", "topic": topic, "properties.bootstrap.servers": kafka.address, "format": "json"}
    for others in more:
        options |= others
    quoted = {key: str(value).replace("'", "''") for key, value in options.items() if value is not None}
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in quoted.items())
    return f"CREATE TABLE {name} ({columns}) WITH ({listed});\n"


def printing(query="SELECT * FROM t"):
    return f"CREATE TABLE shown WITH ('connector' = 'print') AS {query};\n"


def rows(output):
    """What `print` has written, without the tasks' numbers."""
    return [line.split("> ", 1)[-1] for line in output.splitlines()]


def run(weir, script, *flags):
    return rows(weir.succeeds("run", weir.write("job.sql", script), *flags))


def refusal(weir, script):
    return weir.fails("run", weir.write("job.sql", script))


def start(weir, script, *flags):
    weir.env["WEIR_LOG"] = "info"
    return weir.start("run", weir.write("job.sql", script), *flags)


def while_running(weir, process, condition, what):
    """Waits for a condition, but not for a job that has failed."""
    result = wait_until(lambda: process.poll() is not None or condition(), what)
    assert process.poll() is None, weir.read("stderr")
    return result


def await_rows(weir, process, count):
    while_running(weir, process, lambda: len(rows(weir.read("stdout"))) >= count, f"{count} rows")
    return rows(weir.read("stdout"))


def await_log(weir, process, text):
    while_running(weir, process, lambda: text in weir.read("stderr"), text)


def await_checkpoints(weir, process, count=3):
    """So that whatever the job was about to do is done."""

    def completed():
        return weir.read("stderr").count("completed a checkpoint")

    enough = completed() + count
    while_running(weir, process, lambda: completed() >= enough, "checkpoints")


def kill(process):
    process.kill()
    process.wait()


def numbers(*args):
    return [json.dumps({"n": n}) for n in range(*args)]


def inserts(*values):
    return [f"+I[{value}]" for value in values]


def numbers_in(kafka, topic):
    return sorted(json.loads(message.value())["n"] for message in kafka.consume(topic))


def pairs(kafka, topic):
    return [(message.key(), message.value()) for message in kafka.consume(topic)]
