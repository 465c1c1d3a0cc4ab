"""Decode BAM and SAM files into columns, with oxbow."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from oxbow.core import PyBamScanner, PySamScanner

from clockbook.errors import InputError
from clockbook.readers.calling import Strings
from clockbook.readers.read_files import check_bam_end, check_sam_end
from clockbook.readers.sam_text import CheckedSam
from clockbook.readers.text import open_binary

_ALWAYS = ["flag", "rname", "pos", "mapq", "cigar"]
_RECORDS_TO_SURVEY = 2000


@dataclass(frozen=True)
class Batch:
    """Some records' columns, by SAM field or tag name."""

    columns: dict[str, pa.Array]

    def numbers(self, name: str, *, missing: int = 0) -> np.ndarray:
        """Give an integer column. Chromosomes come as their places in the header."""
        column = self.columns[name]
        column = column.indices if name == "rname" else column
        return (column.fill_null(missing) if column.null_count else column).to_numpy()

    def strings(self, name: str) -> Strings:
        """Give a text column without copying it. Missing values are empty."""
        column = self.columns[name]
        _, bounds, data = column.buffers()
        offsets = np.frombuffer(bounds, np.int32, len(column) + 1, 4 * column.offset)
        return Strings(offsets, np.frombuffer(data or b"", np.uint8, offsets[-1]))


@dataclass(frozen=True)
class AlignmentFile:
    """A BAM or SAM file. Every column costs time to decode, so callers name those they need."""

    path: Path
    is_bam: bool

    @cached_property
    def chromosomes(self) -> dict[str, int]:
        """Names and lengths, in the header's order."""
        (check_bam_end if self.is_bam else check_sam_end)(self.path)
        with self._scanner() as scanner:
            sizes = dict(scanner.chrom_sizes())
        if not sizes:
            raise InputError(
                f"{self.path} has no @SQ header lines: its reads are not aligned, or the header "
                "was lost. Align them, or keep the header with samtools view -h."
            )
        return sizes

    @cached_property
    def tag_types(self) -> dict[str, str]:
        """The tags on the first records, each with its SAM type code."""
        # The survey reads on past a damaged block, and may never end. Decoding stops there.
        next(self.batches((), _RECORDS_TO_SURVEY), None)
        with self._scanner() as scanner:
            return dict(scanner.tag_defs(_RECORDS_TO_SURVEY))

    def batches(self, extra: Iterable[str], size: int, *, skip: int = 0) -> Iterator[Batch]:
        """Decode the basic fields and the ``extra`` fields and tags, after ``skip`` batches."""
        fields = _ALWAYS + sorted(name for name in extra if len(name) > 2)
        tags = sorted((name, "Z") for name in extra if len(name) == 2)
        with self._scanner(fields=fields, tag_defs=tags or None) as scanner:
            reader = pa.RecordBatchReader.from_stream(scanner.scan(batch_size=size))
            for records in islice(reader, skip, None):
                columns = dict(zip(records.schema.names, records.columns, strict=True))
                if tags:
                    columns |= {name: columns["tags"].field(name) for name, _ in tags}
                yield Batch(columns)

    @contextmanager
    def _scanner(self, **layout: Any) -> Iterator[Any]:
        if self.is_bam:
            with self._decoding():
                yield PyBamScanner(str(self.path), compressed=True, **layout)
            return
        with open_binary(self.path) as stream:
            text = CheckedSam(stream, self.path)
            try:
                with self._decoding():
                    yield PySamScanner(text, compressed=False, **layout)
            except InputError as error:
                text.error = text.error or error
            if text.error is not None:
                raise text.error

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, SystemExit, GeneratorExit, MemoryError):
            raise
        except BaseException as error:  # A panic in oxbow's Rust code is no Exception.
            reason = str(error).partition("\n")[0].rstrip(".")
            raise InputError(
                f"{self.path} is truncated or damaged ({reason}). Copy or write it again."
            ) from error
