"""A plugin that calls a translator and a chat model."""

from dataclasses import dataclass

from sangam_sdk import Outcome, Plugin, Record, Reject, export, host


@export
@dataclass
class Linguist(Plugin):
    """Has a document translated, and then answered."""

    needs = {"translator": "translator", "llm": "chat"}

    def process(self, record: Record) -> Outcome:
        [text] = host().translate("translator", [record["text"]], "en", "de", beams=1)
        answer = text if isinstance(text, Reject) else host().chat("llm", [("user", text)], seed=7)
        return answer if isinstance(answer, Reject) else {"text": answer, "by": host().model("llm")}
