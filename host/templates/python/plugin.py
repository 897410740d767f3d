from dataclasses import dataclass

from sangam_sdk import Outcome, Plugin, Record, Reject, export


@export
@dataclass
class Filter(Plugin):
    """Sets short documents aside."""

    min_words: int

    def process(self, record: Record) -> Outcome:
        if len(record["text"].split()) < self.min_words:
            return Reject("too_short")
        return record
