"""Fixtures for the tests that run real weir processes on this machine. WEIR names the binary."""

import os
import random
import shutil
import subprocess
import uuid

import boto3
import pytest
from harness import Weir, free_port, wait_until
from kafka import Broker


@pytest.fixture(scope="session")
def binary():
    found = shutil.which(os.environ.get("WEIR", "weir"))
    assert found, "set WEIR to the weir binary, or run `make test`"
    return os.path.abspath(found)


@pytest.fixture
def weir(binary, tmp_path):
    weir = Weir(binary, tmp_path)
    yield weir
    weir.kill_all()


@pytest.fixture
def program(binary, weir):
    """Turns `weir` into the Rust program of this name, which `cargo build --examples` puts beside the binary."""

    def choose(name):
        weir.binary = os.path.join(os.path.dirname(binary), "examples", name)
        return weir

    return choose


@pytest.fixture
def seed():
    """Set SEED to repeat a run's choices, which a failure prints."""
    seed = int(os.environ.get("SEED", random.randrange(1 << 32)))
    print(f"SEED={seed}")
    return seed


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture
def topic(kafka):
    """Creates a topic that no other test has, and returns its name."""

    def create(partitions=1, records=(), config=None):
        name = f"t{uuid.uuid4().hex[:12]}"
        kafka.create(name, partitions, config)
        kafka.produce(name, records)
        return name

    return create


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A MinIO server with the bucket `weir`: a client for it, and the variables that point weir at it."""
    address = f"127.0.0.1:{free_port()}"
    key, secret = "weir-test", "weir-test-secret"
    settings = {"MINIO_ROOT_USER": key, "MINIO_ROOT_PASSWORD": secret, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    folder = tmp_path_factory.mktemp("minio")
    command = ["minio", "server", "--quiet", "--address", address, "--certs-dir", folder / "certs", folder / "data"]
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL) as server:
        try:
            endpoint = f"http://{address}"
            client = boto3.client(
                "s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id=key, aws_secret_access_key=secret
            )
            wait_until(lambda: client.create_bucket(Bucket="weir"), "MinIO", ignoring=Exception)
            yield client, {
                "AWS_ENDPOINT_URL": endpoint,
                "AWS_REGION": "us-east-1",
                "AWS_ACCESS_KEY_ID": key,
                "AWS_SECRET_ACCESS_KEY": secret,
            }
        finally:
            server.kill()
