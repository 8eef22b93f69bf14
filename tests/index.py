"""A package index on loopback, with made-up releases of a made-up framework."""

import contextlib
import hashlib
import http.server
import io
import json
import threading
import zipfile

# Version, day of upload, flaw, what it requires, whether it is yanked.
RELEASES = {
    "toy-framework": [
        ("1.0", 1, None, "toy-companion", False),
        ("1.1", 2, None, "toy-companion", False),
        ("1.2", 3, "prefix-replay", "toy-companion", False),
        ("1.3", 4, "prefix-replay", "toy-missing", False),
        ("1.4", 5, "prefix-replay", "toy-companion", False),
        ("1.5", 6, "prefix-replay", "toy-companion", True),
        ("1.6rc1", 7, None, "toy-companion", False),
        ("1.6", 21, None, "toy-companion>=1,!=2", False),
        ("1.7", 22, None, "toy-missing", False),
    ],
    "toy-companion": [
        ("1", 1, None, None, False),
        ("2", 15, "never-resumes", None, False),
        ("3", 20, None, None, False),
    ],
}


def _wheel(name, version, flaw, requires):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        f"{module}.py": f"FLAW = {flaw!r}\n",
        f"{info}/METADATA": metadata + (f"Requires-Dist: {requires}\n" if requires else ""),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return f"{module}-{version}-py3-none-any.whl", buffer.getvalue()


def _pages(projects):
    pages = {}
    for name, releases in projects.items():
        files = []
        for version, day, flaw, requires, yanked in releases:
            filename, content = _wheel(name, version, flaw, requires)
            pages[f"/files/{filename}"] = ("application/octet-stream", content)
            files.append(
                {
                    "filename": filename,
                    "url": f"/files/{filename}",
                    "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
                    "upload-time": f"2024-01-{day:02}T12:00:00Z",
                    "yanked": yanked,
                }
            )
        listing = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files})
        pages[f"/simple/{name}/"] = ("application/vnd.pypi.simple.v1+json", listing.encode())
    return pages


@contextlib.contextmanager
def serving(projects=RELEASES):
    pages = _pages(projects)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            kind, content = pages.get(self.path, ("text/plain", b""))
            self.send_response(200 if content else 404)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content)

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/simple"
        server.shutdown()
