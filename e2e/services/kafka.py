"""An Apache Kafka broker in KRaft mode, with the settings that Kafka ships for a single node.

What checks weir here is Confluent's Python client and Kafka's own console tools.
"""

import socket
import subprocess
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaError, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic
from jars import jars

PATIENCE = 90
USER, PASSWORD, STORE_PASSWORD = "weir", "sesame-xyzzy", "store-xyzzy"
CHEAP_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m"]
FULL_JVM = ["-XX:+UseG1GC", "-Xms1g", "-Xmx1g"]
# The ones of config/server.properties that differ from the built-in defaults.
SHIPPED = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
}

Content = str | bytes | None
Record = Content | tuple[Content, Content]


def java(main: str, *args: object, jvm: Sequence[str] = CHEAP_JVM) -> list[str]:
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", *jvm, quiet, "-cp", f"{jars('kafka')}/*", main, *map(str, args)]


def run(command: Sequence[str], folder: Path, input: str = "") -> str:
    done = subprocess.run(command, cwd=folder, input=input, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Broker:
    """Listens at `address` in plain text, and at `secure_address` with TLS and SASL, for USER and PASSWORD.

    `folder` gets the authority's certificate as `ca.pem`, and as `trust.p12` under STORE_PASSWORD.
    """

    def __init__(self, folder: Path, host: str = "127.0.0.1", full_jvm: bool = False) -> None:
        self.folder, self.host, self.jvm = folder.absolute(), host, FULL_JVM if full_jvm else CHEAP_JVM
        with ExitStack() as held:
            ports = [held.enter_context(socket.create_server((host, 0))).getsockname()[1] for _ in range(3)]
        self.address, self.secure_address, self.controller = (f"{host}:{port}" for port in ports)
        self.client: dict[str, Any] = {
            "bootstrap.servers": self.address,
            "log_level": 0,
            "reconnect.backoff.max.ms": 200,
        }
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def start(self) -> None:
        """Also after `stop`, with the same addresses and data."""
        if not (self.folder / "data").exists():
            self._install()
        with open(self.folder / "log", "a") as log:
            command = java("kafka.Kafka", "server.properties", jvm=self.jvm)
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        deadline = time.monotonic() + PATIENCE
        while not self._is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError("the broker did not start:\n" + (self.folder / "log").read_text()[-4000:])
            time.sleep(0.1)

    def stop(self) -> None:
        """As a crash does."""
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None
        vars(self).pop("admin", None)

    def _is_ready(self) -> bool:
        try:
            topics = self.admin.list_topics(timeout=1).topics.values()
        except Exception:
            return False
        return all(partition.leader >= 0 for topic in topics for partition in topic.partitions.values())

    def _install(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30"
        for line in (
            f"{certify} -subj /CN=authority -keyout ca.key -out ca.pem",
            f"{certify} -subj /CN=broker -keyout broker.key -out broker.pem -CA ca.pem -CAkey ca.key "
            f"-addext subjectAltName=IP:{self.host} -addext basicConstraints=CA:FALSE",
            f"openssl pkcs12 -export -in broker.pem -inkey broker.key -out broker.p12 -passout pass:{STORE_PASSWORD}",
            f"keytool -importcert -noprompt -file ca.pem -keystore trust.p12 -storepass {STORE_PASSWORD}",
        ):
            run(line.split(), self.folder)
        listeners = f"PLAINTEXT://{self.address},SASL_SSL://{self.secure_address}"
        modules, listener = "org.apache.kafka.common.security", "listener.name.sasl_ssl"
        account = f'user_{USER}="{PASSWORD}"'
        settings = SHIPPED | {
            "log.dirs": self.folder / "data",
            "controller.quorum.bootstrap.servers": self.controller,
            "listeners": f"{listeners},CONTROLLER://{self.controller}",
            "advertised.listeners": f"{listeners},CONTROLLER://{self.controller}",
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL",
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": "broker.p12",
            "ssl.keystore.password": STORE_PASSWORD,
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            f"{listener}.plain.sasl.jaas.config": f"{modules}.plain.PlainLoginModule required {account};",
            f"{listener}.scram-sha-256.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
            f"{listener}.scram-sha-512.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
        }
        (self.folder / "server.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
        storage = ["format", "--standalone", "-t", "d2Vpci10ZXN0LWthZmthIQ", "-c", "server.properties", *users]
        run(java("kafka.tools.StorageTool", *storage), self.folder)

    @cached_property
    def admin(self) -> AdminClient:
        return AdminClient(self.client)

    def create(self, topic: str, partitions: int = 1, config: dict[str, str] | None = None) -> None:
        self.admin.create_topics([NewTopic(topic, partitions, config=config or {})])[topic].result(PATIENCE)
        self._await_partitions(topic, partitions)

    def grow(self, topic: str, partitions: int) -> None:
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result(PATIENCE)
        self._await_partitions(topic, partitions)

    def _await_partitions(self, topic: str, count: int) -> None:
        deadline = time.monotonic() + PATIENCE
        while len(self.partitions(topic)) < count:
            assert time.monotonic() < deadline, f"{topic} lacks partitions"
            time.sleep(0.02)

    def partitions(self, topic: str) -> list[int]:
        found = self.admin.list_topics(timeout=PATIENCE).topics.get(topic)
        return sorted(found.partitions) if found else []

    def producer(self, settings: dict[str, Any] | None = None) -> Producer:
        return Producer(self.client | {"enable.idempotence": "transactional.id" in (settings or {})} | (settings or {}))

    def produce(self, topic: str, records: Iterable[Record], **fields: Any) -> None:
        """Takes values or (key, value) pairs. `fields` are for all of them: `partition`, `timestamp`, `headers`."""
        producer, errors = self.producer({"max.in.flight": 1, "queue.buffering.max.messages": 0}), []
        for record in records:
            key, value = record if isinstance(record, tuple) else (None, record)
            producer.produce(topic, value, key, on_delivery=lambda error, _: errors.append(error), **fields)
        assert producer.flush(PATIENCE) == 0 and not any(errors), set(map(str, errors))

    def consume(self, topic: str, isolation: str = "read_committed") -> list[Message]:
        """All that can be read now, by partition and offset."""
        settings = {"group.id": "tests", "enable.auto.commit": False, "enable.partition.eof": True}
        settings |= {"isolation.level": isolation, "fetch.wait.max.ms": 10}
        unread, messages = set(self.partitions(topic)), []
        with closing(Consumer(self.client | settings)) as consumer:
            consumer.assign([TopicPartition(topic, partition, -2) for partition in unread])
            while unread:
                message = consumer.poll(PATIENCE)
                assert message is not None, f"timed out reading {topic}"
                if (error := message.error()) is None:
                    messages.append(message)
                elif error.code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition() or 0)
        return sorted(messages, key=lambda message: (message.partition(), message.offset()))

    def group_offsets(self, group: str) -> dict[tuple[str, int], int]:
        request = self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
        return {(it.topic, it.partition): it.offset for it in request[group].result(PATIENCE).topic_partitions}

    def tool(self, name: str, *args: object, input: str = "") -> str:
        """Runs a class of Kafka's command line tools, and returns what it prints."""
        command = java(f"org.apache.kafka.tools.{name}", "--bootstrap-server", self.address, *args)
        return run(command, self.folder, input)

    def console_consume(self, *topics: str) -> list[tuple[str, str]]:
        """Key and value of each committed text record, by Kafka's own consumer, which has to be told how many."""
        count = sum(len(self.consume(topic)) for topic in topics)
        reading = ["--include", "|".join(topics), "--from-beginning", "--isolation-level=read_committed"]
        ending = [f"--max-messages={count}", "--timeout-ms=60000"]
        lines = self.tool("consumer.ConsoleConsumer", *reading, *ending, "--property=print.key=true").splitlines()
        return [(key, value) for key, value in (line.split("\t", 1) for line in lines)]

    def console_produce(self, topic: str, records: Iterable[tuple[str, str]]) -> None:
        lines = "".join(f"{key}\t{value}\n" for key, value in records)
        self.tool("ConsoleProducer", "--topic", topic, "--property=parse.key=true", input=lines)
