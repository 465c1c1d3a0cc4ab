"""Open any file of reads as a stream of methylation calls."""

from pathlib import Path

from clockbook.errors import InputError
from clockbook.io.reads.alignments import read_alignments
from clockbook.io.reads.bam import open_bam
from clockbook.io.reads.calls import CallStream, Filters
from clockbook.io.reads.cram import open_cram
from clockbook.io.reads.kinds import read_format
from clockbook.io.reads.mhap import read_mhap, read_pat
from clockbook.io.reads.sam import open_sam


def open_calls(
    path: Path, filters: Filters, *, reference: Path | None = None, cpgs: Path | None = None
) -> CallStream:
    """Open a BAM, CRAM, SAM, mHap or pat file, whatever its name.

    Parameters
    ----------
    reference
        The genome as FASTA, for CRAM and for alignments without ``XM`` tags.
    cpgs
        The CpG list of an mHap or pat file.
    """
    match read_format(path):
        case "bam":
            return read_alignments(open_bam(path), filters, reference)
        case "sam":
            return read_alignments(open_sam(path), filters, reference)
        case "mhap" | "pat" if any(filters.ignore_first_mate + filters.ignore_second_mate):
            raise InputError(
                f"{path} lists patterns, and does not say where its reads end. "
                "Leave out --ignore-start and --ignore-end, or give the BAM file."
            )
        case "mhap" | "pat" if filters.min_base_quality:
            raise InputError(
                f"{path} lists patterns, and has no base qualities. "
                "Leave out --min-base-quality, or give the BAM file."
            )
        case "mhap":
            return read_mhap(path, cpgs)
        case "pat":
            return read_pat(path, cpgs)
        case "cram":
            return read_alignments(open_cram(path, reference), filters, reference)
    raise InputError(
        f"{path} is not a BAM, SAM, mHap or pat file, nor CRAM. Heterogeneity needs aligned reads: "
        "counts do not keep each read's pattern, and FASTQ must be aligned first."
    )
