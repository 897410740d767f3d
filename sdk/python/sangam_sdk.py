"""Write a Sangam plugin in Python: subclass Plugin as a dataclass of settings, and export it.

This module is plain Python, so a plugin's unit tests run natively, with a Harness as the host.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import mul
from typing import Any, ClassVar, Literal, Protocol, TypeVar

Kind = Literal["page", "document", "pair", "example"]
Capability = Literal["classifier", "encoder", "asset", "keys", "translator", "tagger", "chat"]
Level = Literal["debug", "info", "warn"]
Record = dict[str, Any]
Turns = list[tuple[str, str]]
Labels = list[tuple[str, float]]


@dataclass(frozen=True)
class Reject:
    """Sets the record aside. `reason` is a code to count by; detail may follow a colon."""

    reason: str


Outcome = Record | list[Record] | Reject


class Plugin:
    """A pipeline stage. Its dataclass fields are its settings, and its docstring describes it."""

    takes: ClassVar[Sequence[Kind]] = ("document",)
    # None: each record leaves as the kind it came.
    gives: ClassVar[Kind | None] = None
    # What the pipeline must grant, by the name that host calls use.
    needs: ClassVar[Mapping[str, Capability]] = {}

    def start(self) -> None:
        """Runs once on each instance, before any record."""

    def process(self, record: Record) -> Outcome:
        """Decides on one record. An exception fails that record alone."""
        raise NotImplementedError

    def process_batch(self, records: list[Record]) -> list[Outcome]:
        """One outcome for each record. Override it to make one host call for many records."""
        return [self.process(record) for record in records]


class Host(Protocol):
    def classify(self, need: str, texts: list[str], top: int) -> list[Labels]: ...
    def labels(self, need: str) -> list[str]: ...
    def embed(self, need: str, texts: list[str]) -> list[list[float]]: ...
    def translate(
        self, need: str, texts: list[str], source: str, target: str, beams: int = 4
    ) -> list[str | Reject]: ...
    def align(self, need: str, pairs: list[tuple[list[str], list[str]]]) -> list[list[float]]: ...
    def tag(self, need: str, sentences: list[list[str]]) -> list[Labels]: ...
    def chat(self, need: str, messages: Turns, **options: Any) -> str | Reject:
        """The options are `schema` (JSON text), `max_tokens`, `temperature` and `seed`."""

    def model(self, need: str) -> str: ...
    def asset(self, need: str) -> bytes: ...
    def texts(self, need: str) -> list[tuple[str, str]]: ...
    def places(self) -> list[str]: ...
    def claim(self, need: str, entries: list[tuple[str, str]]) -> list[str]: ...
    def log(self, level: Level, message: str) -> None: ...


PluginT = TypeVar("PluginT", bound=Plugin)
exported: list[type[Plugin]] = []
_hosts: list[Host] = []


def export(plugin: type[PluginT]) -> type[PluginT]:
    """Makes the class the component's entry point."""
    exported.append(plugin)
    return plugin


def host() -> Host:
    """The calls that reach what the pipeline granted."""
    return _hosts[0]


def start(plugin: PluginT, its_host: Host) -> PluginT:
    """Connects a plugin to a host, and starts it."""
    _hosts[:] = [its_host]
    plugin.start()
    return plugin


@dataclass
class Harness:
    """A host for unit tests: `start(Filter(min_words=3), Harness())`."""

    classifiers: dict[str, tuple[list[str], Callable[[str], Labels]]] = field(default_factory=dict)
    encoders: dict[str, Callable[[str], list[float]]] = field(default_factory=dict)
    assets: dict[str, bytes] = field(default_factory=dict)
    keys: dict[tuple[str, str], str] = field(default_factory=dict)
    files: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    batch_places: list[str] = field(default_factory=list)
    translators: dict[str, Callable[[str, str, str], str | Reject]] = field(default_factory=dict)
    chats: dict[str, Callable[[Turns], str | Reject]] = field(default_factory=dict)
    taggers: dict[str, Callable[[list[str]], Labels]] = field(default_factory=dict)

    def classify(self, need: str, texts: list[str], top: int) -> list[Labels]:
        return [self.classifiers[need][1](text)[:top] for text in texts]

    def labels(self, need: str) -> list[str]:
        return self.classifiers[need][0]

    def embed(self, need: str, texts: list[str]) -> list[list[float]]:
        return [self.encoders[need](text) for text in texts]

    def translate(
        self, need: str, texts: list[str], source: str, target: str, beams: int = 4
    ) -> list[str | Reject]:
        return [self.translators[need](text, source, target) for text in texts]

    def align(self, need: str, pairs: list[tuple[list[str], list[str]]]) -> list[list[float]]:
        """By the dot products of the words' vectors."""
        vectors = [(self.embed(need, rows), self.embed(need, columns)) for rows, columns in pairs]
        return [[sum(map(mul, a, b)) for a in rows for b in columns] for rows, columns in vectors]

    def tag(self, need: str, sentences: list[list[str]]) -> list[Labels]:
        return [self.taggers[need](words) for words in sentences]

    def chat(self, need: str, messages: Turns, **options: Any) -> str | Reject:
        return self.chats[need](messages)

    def model(self, need: str) -> str:
        return need

    def asset(self, need: str) -> bytes:
        return self.assets[need]

    def texts(self, need: str) -> list[tuple[str, str]]:
        return self.files[need]

    def places(self) -> list[str]:
        return self.batch_places

    def claim(self, need: str, entries: list[tuple[str, str]]) -> list[str]:
        return [self.keys.setdefault((need, key), value) for key, value in entries]

    def log(self, level: Level, message: str) -> None:
        print(f"{level}: {message}", file=sys.stderr)
