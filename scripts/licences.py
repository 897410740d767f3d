#!/usr/bin/env python3
"""Fails if a crate in Sangam's binary has no permissive licence. Prints their notices otherwise."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

# MPL-2.0 binds only its own files, which are used unchanged.
ALLOWED = {
    *("0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "BSL-1.0", "CC0-1.0", "ISC", "MIT"),
    *("MIT-0", "MPL-2.0", "Unicode-3.0", "Unlicense", "Zlib", "CDLA-Permissive-2.0"),
}
NOTICE = re.compile(r"(licen[cs]e|copying|notice|copyright)", re.IGNORECASE)


def is_allowed(expression: str) -> bool:
    """Of an SPDX expression. An exception only ever adds rights."""
    expression = re.sub(r" WITH [\w.-]+|\+", "", expression).replace("/", " OR ")
    while inner := re.search(r"\(([^()]*)\)", expression):
        expression = expression.replace(inner[0], "MIT" if is_allowed(inner[1]) else "other")
    choices = [set(choice.split()) - {"AND"} for choice in expression.split(" OR ")]
    return any(choice and choice <= ALLOWED for choice in choices)


def cargo(*words: str) -> str:
    return subprocess.check_output(["cargo", *words, "--locked"], text=True)


def targets(option: str) -> list[str]:
    return [f"{option}=host-tuple", f"{option}=wasm32-unknown-unknown"]


def main() -> None:
    tree = cargo("tree", "--workspace", "--edges=normal", "--prefix=none", *targets("--target"))
    used = {tuple(line.split()[:2]) for line in tree.splitlines()}
    crates = json.loads(cargo("metadata", "--format-version=1", *targets("--filter-platform")))
    holders, refused = defaultdict(list), []
    for crate in crates["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in used:
            title = f"{crate['name']} {crate['version']} ({crate['license']})"
            if not is_allowed(crate["license"] or ""):
                refused.append(title)
            # One folder down too, for the C libraries that crates bring.
            folder = Path(crate["manifest_path"]).parent
            files = [
                own for own in sorted([*folder.glob("*"), *folder.glob("*/*")]) if own.is_file()
            ]
            texts = {own.read_text(errors="replace") for own in files if NOTICE.match(own.name)}
            for text in sorted(texts) or [f"By {', '.join(crate['authors']) or 'its authors'}."]:
                holders[text].append(title)
    if refused:
        sys.exit(f"error: these licences are not on the list: {', '.join(refused)}")
    for text, titles in holders.items():
        print("=" * 80, *titles, "", text, sep="\n")


if __name__ == "__main__":
    main()
