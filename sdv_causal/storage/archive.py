"""One zip: a manifest with the versions and checksums, the content as JSON, and its arrays."""

import hashlib
import io
import json
import os
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import numpy as np

from sdv_causal.errors import ArchiveError
from sdv_causal.scm.storage import FORMAT_VERSION
from sdv_causal.storage.values import NUMBER_KINDS, Reader, Writer

MAX_BYTES = 2**31
_MAX_INFLATION = 100  # We do not compress, but another tool may have repacked the file.
_SMALL_BYTES = 2**24
_FORMAT = 'sdv_causal'
_MANIFEST, _CONTENT = 'manifest.json', 'synthesizer.json'


def pack(content: Any) -> tuple[bytes, list[Any]]:
    """Return the archive, and the objects in ``content`` that it cannot hold."""
    writer = Writer()
    members = {_CONTENT: json.dumps(writer.write(content), allow_nan=False).encode()}
    for dtype, numbers in writer.arrays.items():
        np.save(buffer := io.BytesIO(), numbers, allow_pickle=False)
        members[f'{dtype}.npy'] = buffer.getvalue()
    manifest = {
        'format': _FORMAT,
        'version': FORMAT_VERSION,
        'package_version': version('sdv-causal'),
        'sha256': {name: hashlib.sha256(member).hexdigest() for name, member in members.items()},
    }
    members = {_MANIFEST: json.dumps(manifest, indent=2).encode(), **members}
    _require_room(sum(map(len, members.values())), MAX_BYTES)
    with zipfile.ZipFile(buffer := io.BytesIO(), 'w') as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member)  # dated 1980, so equal models match
    return buffer.getvalue(), writer.foreign


def unpack(file: IO[bytes], foreign: Sequence[Any] = ()) -> Any:
    """Return the content of an archive. ``foreign`` is the second result of ``pack``."""
    if file.read(1) == b'\x80':
        raise ArchiveError(
            'This file is a pickle, as `save` writes, and reading it could run any code. If you'
            ' trust it, open it with sdv.utils.load_synthesizer, and call `export` on the result.'
        )
    size = file.seek(0, os.SEEK_END)
    _require_room(size, MAX_BYTES)
    with refusing_damage(), zipfile.ZipFile(file) as archive:
        room = min(MAX_BYTES, max(_SMALL_BYTES, _MAX_INFLATION * size))
        _require_room(sum(member.file_size for member in archive.infolist()), room)
        members = _read_checked(archive)
        content = json.loads(members.pop(_CONTENT))
        arrays = {name.removesuffix('.npy'): _read_array(each) for name, each in members.items()}
        return Reader(arrays, foreign).read(content)


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Give one clear error for whatever a malformed file makes the reader raise."""
    try:
        yield
    except ArchiveError:
        raise
    except Exception as error:
        raise ArchiveError(
            'This file is damaged or truncated, or is not a synthesizer that `export` wrote'
            f' ({type(error).__name__}: {str(error)[:200]}). Copy or export it again.'
        ) from error


def _require_room(size: int, room: int) -> None:
    if size > room:
        raise ArchiveError(
            f'The archive is too large: it holds {size:,} bytes, and the limit is {room:,}. A'
            f' synthesizer may take {MAX_BYTES:,}, and {_MAX_INFLATION} times the size of its file.'
        )


def _read_checked(archive: zipfile.ZipFile) -> dict[str, bytes]:
    manifest = json.loads(_read_member(archive, _MANIFEST))
    if manifest['format'] != _FORMAT:
        raise ValueError('it is of another format')
    if manifest['version'] > FORMAT_VERSION:
        raise ArchiveError(
            f'This file has the newer format {manifest["version"]}, from sdv_causal'
            f' {manifest.get("package_version")}. This release reads formats up to'
            f' {FORMAT_VERSION}. Upgrade sdv_causal.'
        )
    if sorted(archive.namelist()) != sorted([_MANIFEST, *manifest['sha256']]):
        raise ValueError('its files are not those that its manifest lists')
    members = {name: _read_member(archive, name) for name in manifest['sha256']}
    for name, member in members.items():
        if hashlib.sha256(member).hexdigest() != manifest['sha256'][name]:
            raise ValueError(f'the checksum of {name} does not match')
    return members


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Read no more than the stated size. Only deflate can be stopped there."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f'{name} is compressed by an unknown method')
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)


def _read_array(member: bytes) -> np.ndarray:
    """Unlike ``numpy.load``, allocate nothing on the header's word."""
    stream = io.BytesIO(member)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in NUMBER_KINDS:
        raise ValueError(f'an array holds {dtype}, not numbers')
    return np.frombuffer(member, dtype, offset=stream.tell()).reshape(shape)


@contextmanager
def replacing(filepath: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of ``filepath`` only once it is whole."""
    target = Path(filepath).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f'There is no folder {str(target.parent)!r} to save in.')
    with tempfile.TemporaryDirectory(dir=target.parent, prefix='.saving-') as folder:
        draft = Path(folder) / target.name
        yield draft
        with draft.open('r+b') as written:
            os.fsync(written)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
