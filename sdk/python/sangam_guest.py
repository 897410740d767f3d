"""The WASM side of schemas/plugin.wit: joins the exported Plugin to the generated bindings."""

import dataclasses

# A component has no files, so all that is ever imported must be imported while it is built.
import encodings.ascii
import encodings.cp1252
import encodings.latin_1
import encodings.utf_8_sig
import encodings.utf_16  # noqa: F401
import io
import json
import sys
import types
import typing
from typing import Any

from componentize_py_types import Err
from wit_world.exports import stage
from wit_world.imports import host

import plugin  # noqa: F401
import sangam_sdk
from sangam_sdk import Labels, Level, Outcome, Plugin, Reject, Turns

if len(sangam_sdk.exported) != 1:
    raise ImportError("plugin.py must mark exactly one class with @export")
PLUGIN = sangam_sdk.exported[0]
JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def schema_of(hint: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in JSON_TYPES:
        return {"type": JSON_TYPES[origin]}
    if origin is list:
        return {"type": "array", "items": schema_of(arguments[0]) if arguments else {}}
    if origin is dict:
        values = schema_of(arguments[1]) if arguments else {}
        return {"type": "object", "additionalProperties": values}
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin in (types.UnionType, typing.Union):
        return {"anyOf": [schema_of(argument) for argument in arguments]}
    return {}


def settings_of(cls: Any) -> list[dataclasses.Field[Any]]:
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return [field for field in fields if field.init]


def settings_schema(cls: type[Plugin]) -> dict[str, Any]:
    hints = typing.get_type_hints(cls)
    properties: dict[str, dict[str, Any]] = {}
    required: list[str] = []
    for field in settings_of(cls):
        properties[field.name] = schema_of(hints[field.name])
        if field.default is not dataclasses.MISSING:
            properties[field.name]["default"] = field.default
        elif field.default_factory is not dataclasses.MISSING:
            properties[field.name]["default"] = field.default_factory()
        else:
            required.append(field.name)
    about = cls.__doc__ or ""
    return {"type": "object", "description": about, "properties": properties, "required": required}


MANIFEST = stage.Manifest(
    takes=[stage.Kind[kind.upper()] for kind in PLUGIN.takes],
    gives=stage.Kind[PLUGIN.gives.upper()] if PLUGIN.gives else None,
    settings=json.dumps(settings_schema(PLUGIN)),
    needs=[stage.Need(name, stage.Capability[kind.upper()]) for name, kind in PLUGIN.needs.items()],
)


class WasmHost:
    labels = staticmethod(host.labels)
    embed = staticmethod(host.embed)
    align = staticmethod(host.align)
    model = staticmethod(host.model)
    asset = staticmethod(host.asset)
    texts = staticmethod(host.texts)
    claim = staticmethod(host.claim)
    # The part of the host's batch that the plugin has in hand.
    in_hand = slice(None)

    def places(self) -> list[str]:
        return list(host.places()[self.in_hand])

    def classify(self, need: str, texts: list[str], top: int) -> list[Labels]:
        answers = host.classify(need, texts, top)
        return [[(label.name, label.probability) for label in labels] for labels in answers]

    def chat(self, need: str, messages: Turns, **options: Any) -> str | Reject:
        usual = {"schema": None, "max_tokens": 1024, "temperature": 0.8, "seed": 0}
        [answer] = host.chat(need, [host.Prompt(messages, **(usual | options))])
        if isinstance(answer, host.Answer_Truncated):
            return Reject("truncated")
        is_text = isinstance(answer, host.Answer_Text)
        return str(answer.value) if is_text else Reject(f"declined: {answer.value}")

    def tag(self, need: str, sentences: list[list[str]]) -> list[Labels]:
        answers = host.tag(need, sentences)
        return [[(label.name, label.probability) for label in labels] for labels in answers]

    def translate(
        self, need: str, texts: list[str], source: str, target: str, beams: int = 4
    ) -> list[str | Reject]:
        requests = [host.Request(text, source, target) for text in texts]
        answers = host.translate(need, requests, host.Decoding(beams, None))
        return [refused(own.value) if isinstance(own, Err) else own.value for own in answers]

    def log(self, level: Level, message: str) -> None:
        host.log(host.Level[level.upper()], message)


def refused(refusal: Any) -> Reject:
    if isinstance(refusal, host.Refusal_TooLong):
        return Reject("too_long")
    if isinstance(refusal, host.Refusal_Unfinished):
        return Reject("loop")
    code = "declined" if isinstance(refusal, host.Refusal_Declined) else "unsupported_language"
    return Reject(f"{code}: {refusal.value}")


class Log(io.TextIOBase):
    """Stands in for stdout and stderr, so that `print` reaches the host's log."""

    line = ""

    def write(self, text: str) -> int:
        *lines, self.line = (self.line + text).split("\n")
        for line in lines:
            host.log(host.Level.INFO, line)
        return len(text)


def explain(error: Exception) -> str:
    place, frame = "", error.__traceback__
    while frame:
        if frame.tb_frame.f_globals["__name__"] == "plugin":
            place = f" (plugin.py, line {frame.tb_lineno})"
        frame = frame.tb_next
    return f"{type(error).__name__}: {error}{place}"


def lower(outcome: Outcome, item: stage.Item) -> stage.Outcome:
    if isinstance(outcome, Reject):
        return stage.Outcome_Reject(outcome.reason)
    if not isinstance(outcome, dict | list):
        raise TypeError(
            f"process must return a record, a list of them or a Reject, not {outcome!r}"
        )
    kind = MANIFEST.gives or item.kind
    records = [outcome] if isinstance(outcome, dict) else outcome
    return stage.Outcome_Emit([stage.Item(kind, json.dumps(record)) for record in records])


# The bindings may make a new Stage for each call.
running: list[Plugin] = []


class Stage:
    def describe(self) -> stage.Manifest:
        return MANIFEST

    def configure(self, settings: str) -> None:
        sys.stdout = sys.stderr = Log()
        try:
            running.append(sangam_sdk.start(PLUGIN(**json.loads(settings)), WasmHost()))
        except Exception as error:  # noqa: BLE001
            raise Err(explain(error)) from None

    def process(self, items: list[stage.Item]) -> list[stage.Outcome]:
        return self.attempt(items, 0)

    def attempt(self, items: list[stage.Item], start: int) -> list[stage.Outcome]:
        WasmHost.in_hand = slice(start, start + len(items))
        try:
            outcomes = running[0].process_batch([json.loads(item.json) for item in items])
            return [lower(outcome, item) for outcome, item in zip(outcomes, items, strict=True)]
        except Exception as error:  # noqa: BLE001
            if len(items) == 1:
                return [stage.Outcome_Fail(explain(error))]
        return [self.attempt([item], at)[0] for at, item in enumerate(items)]
