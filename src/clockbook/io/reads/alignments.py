"""Read methylation calls from the alignments of any bisulfite aligner, in any order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from clockbook.errors import InputError
from clockbook.io.reads.calling import (
    Evidence,
    Records,
    blank_poor_bases,
    extract_calls,
    hash_names,
)
from clockbook.io.reads.calls import CHROM_SHIFT, CallStream, Filters, Reads, Tally
from clockbook.io.reads.fasta import Genome, open_genome, wrong_build
from clockbook.io.reads.fields import Strings
from clockbook.io.reads.mate_numbers import PAIRED, SECOND, MateNumbers
from clockbook.io.reads.records import AlignmentFile, Batch, damaged

MAX_READ_BP = 10_000

_REVERSE = 0x10
# A record is counted under the first reason that applies to it.
_SKIPPED_FLAGS = {
    "unmapped": 0x4,
    "secondary": 0x100,
    "supplementary": 0x800,
    "failed quality control": 0x200,
    "duplicate": 0x400,
}
# By precedence: a tag, its value for the top strand and its value for the bottom one.
_STRAND_TAGS = (
    ("XG", b"CT", b"GA"),  # Bismark, DRAGEN
    ("YD", b"f", b"r"),  # bwa-meth, BISCUIT
    ("ZS", b"+?", b"-?"),  # BSMAP
    ("XO", b"+??", b"-??"),  # BS-Seeker2
    ("YZ", b"+", b"-"),  # HISAT-3N
    ("XB", b"C", b"G"),  # gemBS
    ("YS", b"W_???", b"C_???"),  # BSBolt
)
# Likewise for a read of the converted strand itself, and for a read of its complement.
_COMPLEMENT_TAGS = (("XR", b"CT", b"GA"), ("YS", b"?_C2T", b"?_G2A"))
_MAX_SPAN_BP, _MAX_POSITION = 1 << 24, 2**31 - 1
# Of the bases that bisulfite leaves alone, the wrong genome gets about three in four wrong.
_MAX_MISMATCH = 0.5
_BASES_TO_JUDGE = 1_000_000


def read_alignments(file: AlignmentFile, filters: Filters, reference: Path | None) -> CallStream:
    """Stream a file's calls: from each record's ``XM`` tag, or else from ``reference``."""
    caller = _Caller(file, filters, reference)
    return CallStream(list(file.chromosomes), caller.batches(), caller.tally)


class _Caller:
    """One pass over a file."""

    def __init__(self, file: AlignmentFile, filters: Filters, reference: Path | None) -> None:
        self.file, self.filters, self.reference = file, filters, reference
        self.mate_numbers = MateNumbers(file)
        self.genome: Genome | None = None
        self.tally = Tally()
        self.checked_bases = self.wrong_bases = 0

    def batches(self) -> Iterator[Reads]:
        for batch in self.file.batches:
            keep = self._filter(batch)
            self._check_records(batch, keep)
            records = self._records(batch)
            # BS-Seeker2, which writes XO, has an alphabet of its own in XM.
            tagged = (batch.tags["XM"].size == batch.cigars.read_bp) & (batch.tags["XO"].size == 0)
            if (chosen := keep & ~tagged).any():
                yield self._from_reference(batch, chosen, records)
            if (chosen := keep & tagged).any():
                yield self._from_tags(batch, chosen, records)
        self._check_reference()
        self._check_conversion()

    def _filter(self, batch: Batch) -> np.ndarray:
        fails = {reason: batch.flag & bit != 0 for reason, bit in _SKIPPED_FLAGS.items()}
        fails["unmapped"] |= (batch.cigars.span_bp == 0) | (batch.position < 0)
        fails["low mapping quality"] = batch.mapq < min(self.filters.min_mapq, 255)
        if self.filters.keep_duplicates:
            del fails["duplicate"]
        keep, skipped = np.ones(len(batch.flag), bool), {}
        for reason, failed in fails.items():
            skipped[reason] = int(np.count_nonzero(keep & failed))
            keep &= ~failed
        self.tally.seen += len(keep)
        self.tally.skipped += Counter(skipped)
        return keep

    def _check_records(self, batch: Batch, keep: np.ndarray) -> None:
        path, tags, cigars = self.file.path, batch.tags, batch.cigars
        if (keep & (tags["MM"].size + tags["Mm"].size > 0) & (tags["XM"].size == 0)).any():
            raise InputError(
                f"{path} holds long-read MM/ML modification tags (Nanopore or PacBio), which "
                "are not supported. Give bisulfite or EM-seq alignments."
            )
        if (keep & ((batch.chrom < 0) | (batch.chrom >= len(self.file.chromosomes)))).any():
            raise InputError(
                f"{path} has reads on a chromosome that its header does not list. "
                "Restore the aligner's header."
            )
        if (keep & ((cigars.read_bp > MAX_READ_BP) | (cigars.span_bp > _MAX_SPAN_BP))).any():
            raise InputError(
                f"{path} has reads of over {MAX_READ_BP:,} bases. Long reads are not "
                "supported: give bisulfite or EM-seq alignments."
            )
        if (keep & (batch.position > _MAX_POSITION - cigars.span_bp)).any():
            raise damaged(path, f"a read reaches beyond position {_MAX_POSITION:,}")

    def _records(self, batch: Batch) -> Records:
        start = (batch.chrom.astype(np.int64) << CHROM_SHIFT) + batch.position
        directional = (batch.flag & _REVERSE != 0) != (batch.flag & SECOND != 0)
        bottom = _told_by(batch, _STRAND_TAGS, otherwise=directional)
        paired = batch.flag & PAIRED != 0
        if self.filters.join_mates and paired.any():
            mate = hash_names(batch.names) * paired
        else:
            mate = np.zeros(len(paired), np.uint64)
        return Records(start, bottom, *self._callable_bases(batch, bottom), mate)

    def _callable_bases(self, batch: Batch, bottom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        read_bp = batch.cigars.read_bp
        ends = np.array([self.filters.ignore_first_mate, self.filters.ignore_second_mate], np.int32)
        if not ends.any():
            return np.zeros_like(read_bp), read_bp
        # Bismark's flag for a single read, and BSBolt's for any, gives the strand and not the
        # direction in which it was read.
        by_flag = (batch.flag & _REVERSE != 0) != bottom
        reverse = _told_by(batch, _COMPLEMENT_TAGS, otherwise=by_flag) != bottom
        head, tail = ends[0]
        if (ends[0] != ends[1]).any():
            head, tail = ends[self.mate_numbers.is_second(batch).astype(np.intp)].T
        return np.where(reverse, tail, head), read_bp - np.where(reverse, head, tail)

    def _blank(self, text: Strings, batch: Batch, chosen: np.ndarray, records: Records) -> None:
        if lowest := self.filters.min_base_quality:
            blank_poor_bases(chosen, records.bottom, text, batch.qualities(), lowest)

    def _from_tags(self, batch: Batch, chosen: np.ndarray, records: Records) -> Reads:
        self._blank(batch.tags["XM"], batch, chosen, records)
        reads, evidence = extract_calls(chosen, records, batch.cigars, batch.tags["XM"])
        if evidence.wrong:
            raise InputError(
                f"{self.file.path} has XM tags in BS-Seeker2's alphabet, where z is not a CpG. "
                "Give the aligner's own file, with its XO tags, and the genome with --reference."
            )
        self._count_conversion(evidence)
        return reads

    def _from_reference(self, batch: Batch, chosen: np.ndarray, records: Records) -> Reads:
        if self.reference is None:
            cause = (
                "comes from BS-Seeker2, whose XM tags mean something other than Bismark's"
                if batch.tags["XO"].size.any()
                else "has reads without a methylation (XM) tag of their own length"
            )
            raise InputError(
                f"{self.file.path} {cause}. Give the genome's FASTA file with --reference."
            )
        genome = self.genome = self.genome or open_genome(self.reference, self.file.chromosomes)
        bases = batch.bases()
        no_bases = chosen & (bases.size != batch.cigars.read_bp)
        chosen = chosen & ~no_bases
        absent = chosen & (genome.stop.take(batch.chrom, mode="clip") == 0)
        self.tally.skipped += {
            "no sequence": int(no_bases.sum()),
            "chromosome not in the reference": int(absent.sum()),
        }
        self._blank(bases, batch, chosen, records)
        reads, evidence = extract_calls(chosen & ~absent, records, batch.cigars, bases, genome)
        self._count_conversion(evidence)
        self.checked_bases += evidence.checked
        self.wrong_bases += evidence.wrong
        if self.checked_bases > _BASES_TO_JUDGE:
            self._check_reference()  # Spare the user the rest of the file.
        return reads

    def _count_conversion(self, evidence: Evidence) -> None:
        self.tally.converted += evidence.converted
        self.tally.unconverted += evidence.unconverted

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


def _told_by(
    batch: Batch, tags: Sequence[tuple[str, bytes, bytes]], *, otherwise: np.ndarray
) -> np.ndarray:
    """Answer for each record by the first of ``tags`` that holds its value for no or for yes."""
    answer = otherwise
    for name, no, yes in reversed(tags):
        if (tag := batch.tags[name]).size.any():
            answer = answer & ~tag.match(no) | tag.match(yes)
    return answer
