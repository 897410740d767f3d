import time
from pathlib import Path

from sangam_sdk import Outcome, Plugin, Record, export, host


@export
class Unruly(Plugin):
    """Does what each document's text tells it to."""

    needs = {"seen": "keys"}

    def process(self, record: Record) -> Outcome:
        text = record["text"]
        print("saw", text)
        if text == "raise":
            raise ValueError("on purpose")
        if text == "clock":
            time.time()
        if text == "file":
            Path("plugin.py").read_text()
        if text == "last":
            return {"text": " ".join(host().places())}
        return {"text": host().claim("seen", [(text, text)])[0]}
