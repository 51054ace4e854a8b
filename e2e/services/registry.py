"""The part of the Confluent Schema Registry's REST API that serializers use, on loopback."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit


class Registry:
    """While `user_info` is set, as `user:password`, it answers nobody else.

    It compares no schemas: a `frozen` subject takes no new version, and any other takes each.
    """

    def __init__(self) -> None:
        self.schemas: list[Any] = []
        self.subjects: dict[str, list[int]] = {}
        self.frozen: set[str] = set()
        self.user_info: str | None = None
        self.port, self.lock = 0, threading.Lock()
        self.server: Server | None = None

    def __enter__(self) -> "Registry":
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def start(self) -> None:
        """Also after `stop`, with the same address and schemas."""
        self.server = Server(("127.0.0.1", self.port), Handler)
        self.server.registry, self.port = self, self.server.server_port
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def stop(self) -> None:
        if self.server:
            self.server.shutdown()
            self.server.server_close()
        self.server = None

    def version(self, subject: str, id: int) -> dict[str, Any]:
        number = self.subjects[subject].index(id) + 1
        return {"subject": subject, "id": id, "version": number, "schema": json.dumps(self.schemas[id - 1])}

    def answer(self, path: list[str], schema: Any) -> tuple[int, Any]:
        """An error has the registry's own code, whose first three digits are the status. A POST has a `schema`."""
        id = self.schemas.index(schema) + 1 if schema in self.schemas else len(self.schemas) + 1
        match path:
            case ["schemas", "ids", number] if 0 < int(number) <= len(self.schemas):
                return 200, {"schema": json.dumps(self.schemas[int(number) - 1])}
            case ["schemas", "ids", _]:
                return 40403, "Schema not found"
            case ["subjects"]:
                return 200, list(self.subjects)
            case ["subjects", subject, "versions"] if schema is not None:
                if id not in self.subjects.get(subject, []):
                    if subject in self.frozen:
                        return 409, "Schema being registered is incompatible with an earlier schema"
                    self.schemas[id - 1 : id] = [schema]
                    self.subjects.setdefault(subject, []).append(id)
                return 200, self.version(subject, id)
            case ["subjects", subject, *_] if subject not in self.subjects:
                return 40401, "Subject not found"
            case ["subjects", subject]:
                return (200, self.version(subject, id)) if id in self.subjects[subject] else (40403, "Schema not found")
            case ["subjects", subject, "versions"]:
                return 200, list(range(1, len(self.subjects[subject]) + 1))
            case ["subjects", subject, "versions", number]:
                return 200, self.version(subject, self.subjects[subject][-1 if number == "latest" else int(number) - 1])
        return 404, "Not Found"


class Server(ThreadingHTTPServer):
    registry: Registry


class Handler(BaseHTTPRequestHandler):
    server: Server

    def respond(self) -> None:
        registry, body = self.server.registry, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = [unquote(part) for part in urlsplit(self.path).path.strip("/").split("/")]
        sent = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        code, reply = 401, "Unauthorized"
        if registry.user_info in (None, sent):
            with registry.lock:
                code, reply = registry.answer(
                    path, json.loads(json.loads(body).get("schema", "null")) if body else None
                )
        content = json.dumps(reply if code == 200 else {"error_code": code, "message": reply}).encode()
        self.send_response(int(str(code)[:3]))
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = respond

    def log_message(self, format: str, *args: object) -> None:
        pass
