"""Finished fits, kept on disk."""

import json
from collections.abc import Callable
from pathlib import Path

CACHE = Path('.benchmark-cache/effects')


def locate(method: str, name: str) -> Path:
    (CACHE / method).mkdir(parents=True, exist_ok=True)
    return CACHE / method / f'{name}.json'


def cached(file: Path, compute: Callable[[], dict]) -> dict:
    if not file.exists():
        file.write_text(json.dumps(compute()))
    return json.loads(file.read_text())
