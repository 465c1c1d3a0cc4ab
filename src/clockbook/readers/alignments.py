"""Read methylation calls from the alignments of any bisulfite aligner, in any order."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from clockbook.errors import InputError
from clockbook.readers.alignment_file import AlignmentFile, Batch
from clockbook.readers.calling import (
    Cigars,
    Evidence,
    Records,
    Strings,
    extract_calls,
    hash_names,
    parse_cigars,
)
from clockbook.readers.calls import CHROM_SHIFT, CallStream, Filters, Reads, Tally
from clockbook.readers.fasta import Genome, open_genome, wrong_build

BATCH_RECORDS = 65_536
MAX_READ_BP = 10_000

_PAIRED, _REVERSE, _SECOND = 0x1, 0x10, 0x80
# A record is counted under the first reason that applies to it.
_SKIPPED_FLAGS = {
    "unmapped": 0x4,
    "secondary": 0x100,
    "supplementary": 0x800,
    "failed quality control": 0x200,
    "duplicate": 0x400,
}
# By precedence: a tag, and a value of it for the top strand and one for the bottom. oxbow gives
# a tag of type A as its character's code: 102 and 114 are f and r.
_STRAND_VALUES = (
    ("XG", b"CT", b"GA"),
    ("YD", b"f", b"r"),
    ("YD", b"102", b"114"),
    ("ZS", b"++", b"-+"),
    ("XO", b"+FW", b"-FW"),
)
_STRAND_TAGS = {tag for tag, _, _ in _STRAND_VALUES}
_UNKNOWN = -1
_MAX_SPAN_BP = 1 << 24
# Of the bases that bisulfite leaves alone, the wrong genome gets about three in four wrong.
_MAX_MISMATCH = 0.5
_BASES_TO_JUDGE = 1_000_000


def read_alignments(file: AlignmentFile, filters: Filters, reference: Path | None) -> CallStream:
    """Stream a file's calls: from each record's ``XM`` tag, or else from ``reference``."""
    chromosomes = list(file.chromosomes)
    if {"MM", "Mm"} & file.tag_types.keys() and file.tag_types.get("XM") != "Z":
        raise InputError(
            f"{file.path} holds long-read MM/ML modification tags (Nanopore or PacBio), which "
            "are not supported. Give bisulfite or EM-seq alignments."
        )
    caller = _Caller(file, filters, reference)
    return CallStream(chromosomes, caller.batches(), caller.tally)


class _MoreColumns(Exception):
    """A batch needs columns that were not decoded."""


class _Caller:
    """One pass over a file.

    It decodes only the columns that the records so far have needed. When a batch needs another,
    as when paired reads follow single ones in a merged file, decoding resumes at that batch.
    """

    def __init__(self, file: AlignmentFile, filters: Filters, reference: Path | None) -> None:
        self.file, self.filters, self.reference = file, filters, reference
        self.tally = Tally()
        self.checked_bases = self.wrong_bases = 0
        # Other aligners put numbers under the same names, and BS-Seeker2 its own alphabet.
        self.is_bsseeker = file.tag_types.get("XO") == "Z"
        self.tags = {
            tag for tag in ("XM", "XR", *_STRAND_TAGS) if file.tag_types.get(tag, "Z") in "ZA"
        }
        self.tags -= {"XM", "XR", "XG"} if self.is_bsseeker else set()
        self.columns = (self.tags - {"XR"}) & file.tag_types.keys()

    def batches(self) -> Iterator[Reads]:
        done = 0
        while True:
            try:
                for batch in self.file.batches(self.columns, BATCH_RECORDS, skip=done):
                    yield from self._call(batch)
                    done += 1
            except _MoreColumns:
                continue
            self._check_reference()
            self._check_conversion()
            return

    def _need(self, *names: str) -> None:
        if not self.columns.issuperset(names):
            self.columns = self.columns.union(names)
            raise _MoreColumns

    def _call(self, batch: Batch) -> list[Reads]:
        flag = batch.numbers("flag")
        cigars = parse_cigars(batch.strings("cigar"))
        keep, skipped = self._filter(batch, flag, cigars)
        found = []
        if keep.any():
            records = self._records(batch, flag, cigars, keep)
            tagged = np.zeros_like(keep)
            if "XM" in self.columns:
                tagged = keep & (np.diff(batch.strings("XM").bounds) == cigars.read_bp)
            # The untagged go first, because nothing may be counted before the last _need.
            if (untagged := keep & ~tagged).any():
                found += [self._from_reference(batch, untagged, records, cigars)]
            if tagged.any():
                found += [self._from_tags(batch, tagged, records, cigars)]
        self.tally.seen += len(flag)
        self.tally.skipped += skipped
        return found

    def _filter(self, batch: Batch, flag: np.ndarray, cigars: Cigars) -> tuple[np.ndarray, dict]:
        fails = {reason: flag & bit != 0 for reason, bit in _SKIPPED_FLAGS.items()}
        fails["unmapped"] |= (cigars.span_bp == 0) | (batch.numbers("pos") == 0)
        fails["low mapping quality"] = batch.numbers("mapq", missing=255) < self.filters.min_mapq
        keep, skipped = np.ones(len(flag), bool), {}
        for reason, failed in fails.items():
            skipped[reason] = int(np.count_nonzero(keep & failed))
            keep &= ~failed
        return keep, skipped

    def _records(self, batch: Batch, flag: np.ndarray, cigars: Cigars, keep: np.ndarray) -> Records:
        chrom = batch.numbers("rname", missing=len(self.file.chromosomes)).astype(np.int64)
        if (keep & (chrom >= len(self.file.chromosomes))).any():
            raise InputError(
                f"{self.file.path} has reads on a chromosome that its header does not list. "
                "Restore the aligner's header."
            )
        if (keep & ((cigars.read_bp > MAX_READ_BP) | (cigars.span_bp > _MAX_SPAN_BP))).any():
            raise InputError(
                f"{self.file.path} has reads of over {MAX_READ_BP:,} bases. Long reads are not "
                "supported: give bisulfite or EM-seq alignments."
            )
        start = (chrom << CHROM_SHIFT) + batch.numbers("pos") - 1
        bottom = self._is_bottom(batch, flag, keep)
        first, stop = self._callable_bases(batch, flag, bottom, cigars.read_bp)
        return Records(start, bottom, first, stop, self._mates(batch, flag, keep))

    def _is_bottom(self, batch: Batch, flag: np.ndarray, keep: np.ndarray) -> np.ndarray:
        strand = np.full(len(flag), _UNKNOWN, np.int8)
        for tag, top, bottom in _STRAND_VALUES:
            if tag in self.columns:
                told = _which(batch.strings(tag), top, bottom)
                strand = np.where(strand == _UNKNOWN, told, strand)
        if not (keep & (strand == _UNKNOWN)).any():
            return strand == 1
        self._need(*self.tags & _STRAND_TAGS)
        directional = (flag & _REVERSE != 0) != (flag & _SECOND != 0)
        return np.where(strand == _UNKNOWN, directional, strand == 1)

    def _callable_bases(
        self, batch: Batch, flag: np.ndarray, bottom: np.ndarray, read_bp: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        ends = np.array([self.filters.ignore_first_mate, self.filters.ignore_second_mate])
        if not ends.any():
            return np.zeros_like(read_bp), read_bp
        reverse = flag & _REVERSE != 0
        if "XR" in self.tags:
            # In a non-directional library, Bismark's flag is not the read's direction.
            self._need("XR")
            told = _which(batch.strings("XR"), b"CT", b"GA")
            reverse = np.where(told == _UNKNOWN, reverse, (told == 1) != bottom)
        head, tail = ends[(flag & _SECOND != 0).astype(np.intp)].T.astype(np.int32)
        return np.where(reverse, tail, head), read_bp - np.where(reverse, head, tail)

    def _mates(self, batch: Batch, flag: np.ndarray, keep: np.ndarray) -> np.ndarray:
        mate = np.zeros(len(flag), np.uint64)
        paired = keep & (flag & _PAIRED != 0)
        if self.filters.join_mates and paired.any():
            self._need("qname")
            hash_names(batch.strings("qname"), mate)
            mate *= paired
        return mate

    def _from_tags(
        self, batch: Batch, chosen: np.ndarray, records: Records, cigars: Cigars
    ) -> Reads:
        reads, evidence = extract_calls(chosen, records, cigars, batch.strings("XM"))
        if evidence.wrong:
            raise InputError(
                f"{self.file.path} has XM tags in BS-Seeker2's alphabet, where z is not a CpG. "
                "Give the aligner's own file, with its XO tags, and the genome with --reference."
            )
        self._count_conversion(evidence)
        return reads

    def _from_reference(
        self, batch: Batch, chosen: np.ndarray, records: Records, cigars: Cigars
    ) -> Reads:
        self._need(*self.tags & {"XM"}, *(["seq"] if self.reference else []))
        genome, bases = self._genome, batch.strings("seq")
        no_bases = chosen & (np.diff(bases.bounds) != cigars.read_bp)
        chosen = chosen & ~no_bases
        absent = chosen & (genome.stop.take(records.start >> CHROM_SHIFT, mode="clip") == 0)
        self.tally.skipped += {
            "no sequence": int(no_bases.sum()),
            "chromosome not in the reference": int(absent.sum()),
        }
        reads, evidence = extract_calls(chosen & ~absent, records, cigars, bases, genome)
        self._count_conversion(evidence)
        self.checked_bases += evidence.checked
        self.wrong_bases += evidence.wrong
        if self.checked_bases > _BASES_TO_JUDGE:
            self._check_reference()  # Spare the user the rest of the file.
        return reads

    def _count_conversion(self, evidence: Evidence) -> None:
        self.tally.converted += evidence.converted
        self.tally.unconverted += evidence.unconverted

    @cached_property
    def _genome(self) -> Genome:
        if self.reference is not None:
            return open_genome(self.reference, self.file.chromosomes)
        cause = (
            "comes from BS-Seeker2, whose XM tags mean something other than Bismark's"
            if self.is_bsseeker
            else "has reads without a methylation (XM) tag of their own length"
        )
        raise InputError(
            f"{self.file.path} {cause}. Give the genome's FASTA file with --reference."
        )

    def _check_reference(self) -> None:
        if self.reference and self.wrong_bases > _MAX_MISMATCH * self.checked_bases:
            share = self.wrong_bases / self.checked_bases
            raise wrong_build(self.reference, f"{share:.0%} of the bases compared differ")

    def _check_conversion(self) -> None:
        if self.checked_bases and self.tally.unconverted > self.tally.converted:
            raise InputError(
                f"{self.file.path} has most of its cytosines outside CpGs unconverted, so they "
                "would all look methylated. Give bisulfite or EM-seq alignments."
            )


def _which(text: Strings, first: bytes, second: bytes) -> np.ndarray:
    """Give 0 or 1 for values as long as these two, by the last letter in which the two differ."""
    place = max(k for k in range(len(first)) if first[k] != second[k])
    meaning = np.full(256, _UNKNOWN, np.int8)
    meaning[[first[place], second[place]]] = 0, 1
    fits = np.diff(text.bounds) == len(first)
    if fits.all():
        return meaning.take(text.data[text.bounds[0] + place :: len(first)])
    found = np.full(len(fits), _UNKNOWN, np.int8)
    found[fits] = meaning[text.data[text.bounds[:-1][fits] + place]]
    return found
