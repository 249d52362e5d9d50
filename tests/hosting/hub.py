"""A stand-in for the Hub's routes for one Space, on loopback."""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

SPACE = "ann/lab"
T4 = {"name": "t4-small", "prettyName": "Nvidia T4 - small", "cpu": "4 vCPU", "ram": "15 GB"}
T4 |= {"unitCostMicroUSD": 6667, "unitCostUSD": 0.006667, "unitLabel": "minute"}
LARGEST_PLAIN_FILE = 10**6


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Routes)
        self.url, self.created, self.hardware = f"http://127.0.0.1:{self.server_port}", None, None
        self.files, self.titles, self.large, self.secrets, self.variables = {}, [], {}, {}, {}
        self.stages, self.build = ["NO_APP_FILE"], ["BUILDING", "APP_STARTING", "RUNNING"]
        self.writes, self.refusal, self.running = [], None, "none"

    @property
    def sha(self):
        return f"{len(self.titles):040x}"

    def create(self, body):
        self.created, self.hardware, self.titles = body, body.get("hardware"), ["initial commit"]
        self.files = {".gitattributes": b"", "README.md": b"---\nsdk: gradio\n---"}

    def commit(self, lines):
        for line in map(json.loads, lines.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header":
                self.titles.insert(0, value["summary"])
            elif kind == "deletedFile":
                del self.files[value["path"]]
            elif kind == "lfsFile":
                self.files[value["path"]] = self.large[value["oid"]]
            else:
                self.files[value["path"]] = base64.b64decode(value["content"])
                assert len(self.files[value["path"]]) <= LARGEST_PLAIN_FILE
        # The first look after a commit still finds the old version.
        self.stages = [self.stages[-1], *self.build]
        return {"commitUrl": f"{self.url}/spaces/{SPACE}/commit/{self.sha}", "commitOid": self.sha}

    def runtime(self):
        stage = self.stages.pop(0) if len(self.stages) > 1 else self.stages[0]
        self.running = self.sha if stage == "BUILDING" else self.running
        error = {"errorMessage": "Job failed with exit code: 1"} if "ERROR" in stage else {}
        return {"stage": stage, "sha": self.running, "hardware": {"requested": self.hardware}} | error

    def answer(self, verb, path, raw):
        route = path.removeprefix(f"/api/spaces/{SPACE}")
        if route == "/commit/main":
            return self.commit(raw)
        if verb == "PUT":
            self.large[hashlib.sha256(raw).hexdigest()] = raw
            return {}
        body = json.loads(raw or "{}")
        match verb, route:
            case "POST", "/api/repos/create":
                self.create(body)
                return {"url": f"{self.url}/spaces/{SPACE}"}
            case "POST", "/api/validate-yaml":
                return {}
            case "GET", "/api/spaces/hardware":
                return [T4]
            case _ if self.created is None:
                return None
            case "GET", "" | "/revision/main":
                private = self.created.get("visibility") == "private"
                return {"id": SPACE, "sha": self.sha, "private": private, "host": "https://ann-lab.example"}
            case "GET", "/commits/main":
                day = "2026-01-01T00:00:00.000Z"
                return [{"id": "0", "authors": [], "date": day, "title": each, "message": ""} for each in self.titles]
            case "GET", "/tree/main":
                return [{"type": "file", "path": name, "size": 0, "oid": "0"} for name in self.files]
            case "GET", "/runtime":
                return self.runtime()
            case "POST", "/hardware":
                self.hardware = body["flavor"]
                return {"stage": "BUILDING"}
            case "POST", "/secrets" | "/variables":
                getattr(self, route[1:])[body["key"]] = body["value"]
                return {}
            case "DELETE", "/secrets" | "/variables":
                del getattr(self, route[1:])[body["key"]]
                return {}
            case "POST", "/preupload/main":
                modes = {
                    each["path"]: "lfs" if each["size"] > LARGEST_PLAIN_FILE else "regular" for each in body["files"]
                }
                return {
                    "files": [{"path": name, "uploadMode": mode, "shouldIgnore": False} for name, mode in modes.items()]
                }
            case "POST", _ if route.endswith("/lfs/objects/batch"):
                upload = {"actions": {"upload": {"href": f"{self.url}/large"}}}
                return {"transfer": "basic", "objects": [each | upload for each in body["objects"]]}
            case "GET", "/logs/build" | "/logs/run":
                return f'data: {{"data": "the last line of {route} \\u001b[2J"}}\n\n'
        raise AssertionError(f"{verb} {path}")


class Routes(BaseHTTPRequestHandler):
    def answer(self):
        hub, path = self.server, urlsplit(self.path).path
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command != "GET":
            hub.writes.append(path.rpartition(f"{SPACE}/")[2])
        if hub.refusal and self.command != "GET":
            status, found = hub.refusal[0], {"error": hub.refusal[1]}
        else:
            found = hub.answer(self.command, path, raw)
            status = 404 if found is None else 200
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if found is None:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()
        self.wfile.write((found if isinstance(found, str) else json.dumps(found or {})).encode())

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


@contextmanager
def standing_in():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
