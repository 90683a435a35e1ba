"""Writing files so that a kill or a full disk leaves the old one whole."""

import json
import os
from pathlib import Path
from typing import Any


def write_atomically(path: Path, content: bytes | str, durable: bool = True) -> None:
    """With `durable`, the content is on the disk before the name is, so a power cut is safe too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, data: Any) -> None:
    write_atomically(path, json.dumps(data, indent=2, ensure_ascii=False) + "\n")
