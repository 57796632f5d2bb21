"""Hides the values of credentials in what their host sends back, before a run sees it."""

import html
import zlib
from collections.abc import Iterable, Iterator, Sequence

from remit.model.limits import MIB
from remit.model.secrets.masking import MASK
from remit.model.secrets.secret_forms import list_secret_forms
from remit.model.secrets.secret_search import measure_overlap

Header = tuple[bytes, bytes]

_GZIP = (b"gzip", b"x-gzip")
_GZIP_BITS, _ZLIB_BITS, _RAW_BITS = 31, 15, -15
_PIECE_BYTES = 256 * 1024
_KEPT_WHOLE_BYTES = 16 * MIB


class UnreadableReply(OSError):
    """A reply's body cannot be searched for credentials, and so is not passed on."""


class ValueMask:
    """Overwrites some secrets, in their usual encodings, with masks of the same length.

    Keeping the length keeps Content-Length, ranges and binary framing right. Unlike `Mask`, it looks for no parts of a
    secret, which makes it several times as fast.
    """

    def __init__(self, values: Iterable[str]) -> None:
        forms = {form for value in values for form in (*list_secret_forms(value), html.escape(value).encode())}
        self._masks = {
            form: (MASK.encode() if len(form) >= len(MASK) else b"").ljust(len(form), b"*")
            for form in sorted(forms, key=len, reverse=True)
        }

    def __call__(self, data: bytes) -> bytes:
        for form, mask in self._masks.items():
            data = data.replace(form, mask)
        return data

    def mask_headers(self, headers: Iterable[Header]) -> list[Header]:
        return [(name, self(value)) for name, value in headers if self(name) == name]

    def measure_start_at_end(self, data: bytes) -> int:
        """Return the length of the longest start of a secret that the data ends with."""
        return max((measure_overlap(data[-len(form) :], form) for form in self._masks), default=0)


class MaskedBody:
    """Masks a body however it is split, by holding back an end that could be the start of a secret.

    An end of up to `unheld` bytes goes on at once, for a peer that will send no more until it is answered.
    """

    def __init__(self, mask: ValueMask, unheld: int = 0) -> None:
        self._mask, self._unheld = mask, unheld
        self._tail, self._sent = b"", 0
        self.has_masked = False

    def add(self, chunk: bytes) -> Iterator[bytes]:
        data = self._mask(unmasked := self._tail + chunk)
        self.has_masked |= data != unmasked
        undecided = self._mask.measure_start_at_end(data)
        start, cut = self._sent, len(data) - undecided
        until = len(data) if undecided <= self._unheld else max(start, cut)
        self._tail, self._sent = data[cut:], until - cut
        yield data[start:until]

    def end(self) -> Iterator[bytes]:
        yield self._tail[self._sent :]


class MaskedCompressedBody:
    """Unpacks a gzip or deflate body a piece at a time, masks it, and packs it again as it was labelled.

    A `file` is one that came packed though the client did not ask for that, such as an archive. It is held until its
    end, if it is not large, so that with nothing to mask it keeps its checksum.
    """

    def __init__(self, mask: ValueMask, coding: bytes, *, is_file: bool) -> None:
        self._plain = MaskedBody(mask)
        self._bits = _GZIP_BITS if coding in _GZIP else _ZLIB_BITS
        self._unpacker: zlib._Decompress | None = None
        self._packer = zlib.compressobj(1 if is_file else 0, wbits=self._bits)  # the client is on this machine
        self._original = bytearray() if is_file else None
        self._packed = bytearray()

    def add(self, chunk: bytes) -> Iterator[bytes]:
        if self._original is not None:
            self._original += chunk
        for piece in self._unpack(chunk):
            self._packed += b"".join(map(self._packer.compress, self._plain.add(piece)))
            yield from self._release()
        self._packed += self._packer.flush(zlib.Z_SYNC_FLUSH)
        yield from self._release()

    def end(self) -> Iterator[bytes]:
        if not self._unpacker:
            return
        if not self._unpacker.eof:
            raise UnreadableReply("its compressed body was cut short")
        if self._original is not None and not self._plain.has_masked:
            yield bytes(self._original)
        else:
            yield bytes(self._packed) + b"".join(map(self._packer.compress, self._plain.end())) + self._packer.flush()

    def _release(self) -> Iterator[bytes]:
        if self._original is None or max(len(self._original), len(self._packed)) > _KEPT_WHOLE_BYTES:
            packed, self._packed, self._original = bytes(self._packed), bytearray(), None
            yield packed

    def _unpack(self, data: bytes) -> Iterator[bytes]:
        has_more = bool(data)
        while has_more:
            if not self._unpacker or self._unpacker.eof:  # gzip may have several members
                is_raw = self._bits == _ZLIB_BITS and data[0] & 0x0F != 8  # as some servers send deflate
                self._unpacker = zlib.decompressobj(_RAW_BITS if is_raw else self._bits)
            try:
                yield (piece := self._unpacker.decompress(data, _PIECE_BYTES))
            except zlib.error:
                raise UnreadableReply("its compressed body cannot be unpacked") from None
            data = self._unpacker.unused_data if self._unpacker.eof else self._unpacker.unconsumed_tail
            has_more = bool(data) or (len(piece) == _PIECE_BYTES and not self._unpacker.eof)


def limit_codings(headers: Sequence[Header]) -> list[Header]:
    """Return a request's headers, asking for no compression but gzip. A range of gzip could not be unpacked."""
    names = {name.lower(): value.lower() for name, value in headers}
    takes_gzip = b"gzip" in names.get(b"accept-encoding", b"") and b"range" not in names
    kept = [header for header in headers if header[0].lower() != b"accept-encoding"]
    return [*kept, (b"Accept-Encoding", b"gzip" if takes_gzip else b"identity")]


def make_masked_body(
    mask: ValueMask, request: Sequence[Header], reply: Sequence[Header]
) -> MaskedBody | MaskedCompressedBody:
    """Return what masks a reply's body, given the headers with names in lower case. Raises UnreadableReply."""
    named = b",".join(value for name, value in reply if name == b"content-encoding").lower()
    # Some servers put a charset or the like here, which clients ignore.
    codings = [
        word for word in map(bytes.strip, named.split(b",")) if word not in (b"", b"identity", b"none", b"utf-8")
    ]
    if not codings:
        return MaskedBody(mask)
    if codings[1:] or codings[0] not in (*_GZIP, b"deflate"):
        raise UnreadableReply(f"it came as {mask(named)[:40].decode(errors='replace')}, which was not asked for")
    is_asked_for = (b"accept-encoding", b"gzip") in request
    has_length = any(name == b"content-length" for name, _ in reply)
    return MaskedCompressedBody(mask, codings[0], is_file=has_length and not is_asked_for)
