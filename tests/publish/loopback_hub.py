"""As much of the Hub's HTTP interface as an upload and a download need, on loopback."""

import base64
import json
import re
import socket
from dataclasses import dataclass, field
from hashlib import sha1, sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

TOKEN = "hf_madeUpForTheseTests"
OWNER = "me"
DROP = "drop the connection"


@dataclass
class Repository:
    private: bool
    files: dict = field(default_factory=dict)
    commits: int = 0

    @property
    def revision(self):
        return sha1(repr(self.files).encode()).hexdigest()


class LoopbackHub(ThreadingHTTPServer):
    """`faults` maps a part of a path to a status, or to DROP."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.large_files, self.faults, self.requests = {}, {}, {}, []
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def environment(self, home):
        return {"HF_ENDPOINT": self.url, "HF_TOKEN": TOKEN, "HF_HOME": str(home), "HF_HUB_DISABLE_XET": "1"}

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def route(self):
        hub, path = self.server, self.path.partition("?")[0]
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.requests.append(path)
        credentials = self.headers.get("Authorization")
        fault = next((fault for part, fault in hub.faults.items() if part in path), None)
        if fault == DROP:
            return self.connection.shutdown(socket.SHUT_RDWR)
        if fault:  # A careless proxy quotes the request.
            return self.answer({"error": f"refused the request of {credentials}"}, fault)
        if path.startswith("/storage/"):
            hub.large_files[sha256(self.body).hexdigest()] = self.body
            return self.answer({})
        if credentials != f"Bearer {TOKEN}":
            return self.answer({"error": "Invalid credentials in Authorization header"}, 401)
        if path == "/api/whoami-v2":
            return self.answer({"name": OWNER, "orgs": []})
        if path == "/api/validate-yaml":
            return self.answer({"errors": [], "warnings": []})
        if path == "/api/repos/create":
            return self.create(json.loads(self.body))
        match = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+?)(?:\.git)?(?:/([a-z]+)/[^/]+/?(.*))?", path)
        action = match and match[1] in hub.repositories and getattr(self, f"on_{match[2] or 'revision'}", None)
        return action(match[1], hub.repositories[match[1]], match[3]) if action else self.not_found()

    do_GET = do_HEAD = do_POST = do_PUT = route

    def not_found(self):
        self.answer({"error": "Entry not found"}, 404, X_Error_Code="EntryNotFound")

    def create(self, request):
        name = f"{request.get('organization') or OWNER}/{request['name']}"
        status = 409 if name in self.server.repositories else 200
        private = request.get("visibility") == "private" or bool(request.get("private"))
        self.server.repositories.setdefault(name, Repository(private))
        self.answer({"url": f"{self.server.url}/{name}"}, status)

    def on_revision(self, name, repository, _):
        siblings = [{"rfilename": file} for file in repository.files]
        self.answer({"id": name, "private": repository.private, "sha": repository.revision, "siblings": siblings})

    def on_preupload(self, *_):
        def mode(path):
            return "lfs" if path.endswith((".safetensors", ".onnx")) else "regular"

        paths = [file["path"] for file in json.loads(self.body)["files"]]
        self.answer({"files": [{"path": path, "uploadMode": mode(path), "shouldIgnore": False} for path in paths]})

    def on_info(self, *_):
        """The batch request of Git LFS."""
        upload = {"actions": {"upload": {"href": f"{self.server.url}/storage/"}}}
        self.answer({"transfer": "basic", "objects": [each | upload for each in json.loads(self.body)["objects"]]})

    def on_commit(self, name, repository, _):
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "file":
                repository.files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                repository.files[value["path"]] = self.server.large_files[value["oid"]]
            elif kind == "deletedFile":
                del repository.files[value["path"]]
        repository.commits += 1
        revision = repository.revision
        self.answer({"commitUrl": f"{self.server.url}/{name}/commit/{revision}", "commitOid": revision})

    def on_resolve(self, _, repository, file):
        if (content := repository.files.get(file)) is None:
            return self.not_found()
        return self.answer(content, ETag=f'"{sha1(content).hexdigest()}"', X_Repo_Commit=repository.revision)

    def on_tree(self, _, repository, folder):
        if folder:
            return self.not_found()
        files = repository.files.items()
        return self.answer([{"type": "file", "path": k, "size": len(v), "oid": sha1(v).hexdigest()} for k, v in files])
