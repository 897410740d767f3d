"""Loads an export in the shape that translation trainers take: load_export.py pairs.parquet"""

import json
import sys
from typing import Any

from datasets import Dataset


def translation(row: dict[str, Any]) -> dict[str, Any]:
    return {"translation": {row[f"{side}_lang"]: row[f"{side}_text"] for side in ("src", "tgt")}}


pairs = Dataset.from_parquet(sys.argv[1])
for row in pairs.map(translation, remove_columns=pairs.column_names):
    print(json.dumps(row, ensure_ascii=False))
