"""Runs pages in headless Chromium, from a server of their own."""

import functools
import http.server
import json
import queue
import subprocess
import threading


class Site(http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        if self.server.is_isolated:
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()

    def do_POST(self):
        self.server.reports.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()


def browse(folder, script, *, is_isolated):
    """What `script`, the body of an async function, returns in a page of this folder."""
    send = "(value) => fetch('/', { method: 'POST', body: JSON.stringify(value) })"
    report = f"(async () => {{ {script} }})().catch(String).then({send})"
    (folder / "test.html").write_text(f"<!doctype html><body><script type=module>{report}</script>")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Site, directory=folder)) as server:
        server.is_isolated, server.reports = is_isolated, queue.Queue()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        address = f"http://127.0.0.1:{server.server_port}/test.html"
        with subprocess.Popen(["chromium", *flags, f"--user-data-dir={folder}/profile", address]) as browser:
            try:
                return server.reports.get(timeout=120)
            finally:
                browser.terminate()
                server.shutdown()


def run(folder, feed, *, is_isolated):
    """Runs the folder's model, of one float32 input and one output, on two threads if the page may."""
    ((name, x),) = feed.items()
    x.tofile(folder / "input.bin")
    script = f"""
        const model = await (await import("./model.mjs")).load({{ threads: 2 }});
        const data = new Float32Array(await (await fetch("input.bin")).arrayBuffer());
        const [output] = Object.values(await model.run({{ "{name}": {{ data, dims: {[*x.shape]} }} }}));
        return {{ threads: model.threads, relaxed: model.relaxedSimd, data: [...output.data] }};"""
    return browse(folder, script, is_isolated=is_isolated)
