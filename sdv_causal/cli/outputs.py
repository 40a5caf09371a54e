"""Output files appear whole or not at all, and replace nothing unasked."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from sdv_causal.cli.messages import note

Writer = Callable[[Path], object]


def check_outputs(outputs: Sequence[Path], inputs: Sequence[str | Path], overwrite: bool) -> None:
    """Raise unless each output can be written, so that no fit is wasted."""
    targets = [path.resolve() for path in outputs]
    for path, target in zip(outputs, targets, strict=True):
        if targets.count(target) > 1:
            raise ValueError(f'{path} is named for two outputs. Give each a file of its own.')
        if not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
            raise ValueError(f'{path} cannot be written: its folder is missing or read-only.')
        if not target.exists():
            continue
        if not target.is_file():
            raise ValueError(f'{path} is a folder or a device. Name a file.')
        if any(os.path.isfile(source) and target.samefile(source) for source in inputs):
            raise ValueError(f'{path} is an input, and is never overwritten. Name another file.')
        if not overwrite:
            raise ValueError(f'{path} exists. Name another file, or pass --overwrite.')


def write_outputs(writers: Mapping[Path | None, Writer], overwrite: bool) -> None:
    """Write a draft beside each path that was asked for, and then move them all into place."""
    with ExitStack() as folders:
        drafts = {}
        for path, write in writers.items():
            if path is not None:
                folder = TemporaryDirectory(prefix='.sdv-causal-', dir=path.resolve().parent)
                drafts[path] = Path(folders.enter_context(folder), path.name)
                write(drafts[path])
        check_outputs(list(drafts), [], overwrite)  # a file may have appeared meanwhile
        for path, draft in drafts.items():
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path.resolve())
            note(f'Wrote {path}')
