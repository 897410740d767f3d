"""Times requests to `sangam serve`, one at a time: api.py STORE QUERIES.txt"""

import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

PORT, QUERIES = 18642, 300


def report(name: str, paths: list[str]) -> None:
    times = []
    for path in paths:
        start = time.perf_counter()
        urlopen(f"http://127.0.0.1:{PORT}/api/{path}").read()
        times.append(1000 * (time.perf_counter() - start))
    first, times = times[0], sorted(times[1:])
    cells = [first, times[len(times) // 2], times[len(times) * 95 // 100]]
    print(f"| {name} |", *(f"{own:.0f} ms |" for own in cells), flush=True)


if __name__ == "__main__":
    lines = Path(sys.argv[2]).read_text().splitlines()
    searches = [f"pairs?{urlencode({'q': own})}" for own in lines[:: len(lines) // QUERIES]]
    command = ["sangam", "serve", f"--store={sys.argv[1]}", f"--listen={PORT}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        assert server.stderr and b"explorer" in server.stderr.readline()
        try:
            print("| Request | First | Median | p95 |")
            report("Search", searches)
            report("Search in one language pair", [f"{own}&langs=en,hi" for own in searches])
            report("A page of one band", ["pairs?min_score=0.3&below=0.5&unreviewed=true"] * 20)
            report("Counts by language", ["stats"] * 5)
            report("Counts by score", ["scores"] * 5)
        finally:
            server.terminate()
