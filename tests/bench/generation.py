"""Throughput against a server that takes 500 ms, with 64 requests at once and a budget."""

import json
import subprocess
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

TOTAL, AT_ONCE, SECONDS = 2560, 64, 0.5


class Server(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(SECONDS)
        message = {"content": json.dumps({"word": uuid.uuid4().hex})}
        body = json.dumps({"choices": [{"message": message}], "usage": {"total_tokens": 50}})
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: Any) -> None:
        pass


def main() -> None:
    ThreadingHTTPServer.request_queue_size = 256
    server = ThreadingHTTPServer(("127.0.0.1", 0), Server)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    Path("throughput.toml").write_text(f"""
        endpoints.llm.url = "http://127.0.0.1:{server.server_port}"
        endpoints.llm.concurrency = {AT_ONCE}
        endpoints.llm.budget.requests = 1000000
        sources.places = {{ matrix = {{}}, total = {TOTAL} }}
        sinks.out = {{ inputs = "generate", to = "throughput.jsonl" }}
        [stages.generate]
        plugin = "generate"
        inputs = "places"
        settings = {{ model = "llm", prompt = "Word", schema.properties.word.type = "string" }}
    """)
    start = time.perf_counter()
    subprocess.run(["sangam", "run", "throughput.toml"], check=True)
    share = TOTAL / AT_ONCE * SECONDS / (time.perf_counter() - start)
    print(f"{share:.1%} of the ideal, with start-up")


if __name__ == "__main__":
    main()
