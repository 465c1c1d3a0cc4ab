"""Within-sample methylation heterogeneity: every score from one pass over a file of reads.

The command line takes its options and its help from here, so nothing slow is imported up front.
"""

from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from clockbook.errors import InputError, suggest

if TYPE_CHECKING:
    from clockbook.reads.scores.job import Heterogeneity

PROFILES = ("default", "metheor")
# Decoding takes most of the time and is serial, so more threads would add only memory.
_MAX_DEFAULT_THREADS = 4


def heterogeneity(
    path: str | Path,
    *,
    out: str | Path | None = None,
    profile: Literal["default", "metheor"] = "default",
    reference: str | Path | None = None,
    cpgs: str | Path | None = None,
    regions: str | Path | None = None,
    min_depth: int = 10,
    min_cpgs: int = 4,
    min_mapq: int = 10,
    min_base_quality: int = 0,
    min_overlap: int = 35,
    lpmd_min: int = 2,
    lpmd_max: int = 16,
    ignore_start: int = 0,
    ignore_end: int = 0,
    ignore_start_r2: int | None = None,
    ignore_end_r2: int | None = None,
    keep_duplicates: bool = False,
    unbiased: bool = False,
    threads: int | None = None,
) -> "Heterogeneity":
    """Score PDR, MHL, PM, ME, FDRP, qFDRP and LPMD, and count methylation, in one pass.

    Parameters
    ----------
    path
        A BAM, CRAM, SAM, mHap or pat file, in any order.
    out
        A folder to write the tables to as they are scored, so that they never fill memory.
        A file of yours that is in the way is kept under a new name.
    profile
        "metheor" never joins mates, and divides FDRP and qFDRP by all pairs, as Metheor does.
    reference
        The genome as FASTA, for CRAM and for alignments without XM tags.
    cpgs
        The CpG list of an mHap or pat file.
    regions
        A BED file. Only CpGs in it are reported; their values do not change.
    min_depth
        Reads that must count at a site.
    min_cpgs
        Calls that a read needs to count toward PDR and MHL.
    min_mapq
        The lowest mapping quality to use. 255, unknown, always passes.
    min_base_quality
        The lowest Phred score at which a base gives a call. A read without scores passes.
    min_overlap
        Bases by which two reads must overlap to count toward FDRP and qFDRP.
    lpmd_min
        The shortest distance between two calls that LPMD compares, in bases.
    lpmd_max
        The longest such distance.
    ignore_start
        Bases at the 5' end of each read that give no call.
    ignore_end
        The same at the 3' end.
    ignore_start_r2
        The bases to ignore at the 5' end of second mates, if they differ.
    ignore_end_r2
        The same at their 3' end.
    keep_duplicates
        Use reads that are marked as duplicates. In amplicons and RRBS, distinct molecules share
        their ends, and marking by position removes most of them.
    unbiased
        Multiply PM by n / (n - 1), which frees its expectation from the depth n.
    threads
        Threads that score; by default the cores at hand, up to 4. Results do not depend on it.

    Raises
    ------
    InputError
        The file or an option cannot be used; `NoSitesError` if no site passes for any score.
    """
    from clockbook.io.reads.call_streams import open_calls
    from clockbook.io.reads.calls import Filters
    from clockbook.parallel import n_workers
    from clockbook.reads.scores.engine import Rules
    from clockbook.reads.scores.job import Job, read_targets
    from clockbook.staging import check_writable

    for name, file in {
        "out": out,
        "reference": reference,
        "cpgs": cpgs,
        "regions": regions,
    }.items():
        if not isinstance(file, str | PathLike | None):
            raise InputError(f"--{name} must be a path, not a {type(file).__name__}.")
    if not isinstance(path, str | PathLike):
        raise InputError(f"Give the path of one file of reads, not a {type(path).__name__}.")
    if profile not in PROFILES:
        raise InputError(f"There is no profile {profile!r}.{suggest(str(profile), PROFILES)}")
    second_mate = (
        ignore_start if ignore_start_r2 is None else ignore_start_r2,
        ignore_end if ignore_end_r2 is None else ignore_end_r2,
    )
    threads = min(n_workers(), _MAX_DEFAULT_THREADS) if threads is None else threads
    _at_least(0, min_mapq=min_mapq, min_overlap=min_overlap, ignore_start=ignore_start)
    _at_least(
        0, ignore_end=ignore_end, ignore_start_r2=second_mate[0], ignore_end_r2=second_mate[1]
    )
    _at_least(0, min_base_quality=min_base_quality)
    _at_least(1, min_cpgs=min_cpgs, lpmd_min=lpmd_min, threads=threads)
    _true_or_false(keep_duplicates=keep_duplicates, unbiased=unbiased)
    _at_least(2 if unbiased else 1, min_depth=min_depth)
    _at_least(lpmd_min, lpmd_max=lpmd_max)

    if out is not None:
        check_writable(Path(out))
    inputs = tuple(Path(file).absolute() for file in (path, reference, cpgs, regions) if file)

    joined = profile == "default"
    filters = Filters(
        min_mapq,
        joined,
        (ignore_start, ignore_end),
        second_mate,
        bool(keep_duplicates),
        min_base_quality,
    )
    stream = open_calls(Path(path), filters, reference=_path(reference), cpgs=_path(cpgs))
    overlap = min_overlap if stream.has_spans else 0
    rules = Rules(min_depth, min_cpgs, overlap, lpmd_min, lpmd_max, bool(unbiased), not joined)
    targets = None if regions is None else read_targets(Path(regions), stream.chromosomes)
    return Job(Path(path), profile, stream, rules, targets, threads).run(_path(out), inputs)


def _at_least(lowest: int, **options: int) -> None:
    for name, value in options.items():
        is_whole = isinstance(value, Integral) and not isinstance(value, bool)
        if not is_whole or not lowest <= value < 2**31:
            option = "--" + name.replace("_", "-")
            raise InputError(f"{option} must be a whole number from {lowest} up, not {value!r}.")


def _true_or_false(**options: bool) -> None:
    for name, value in options.items():
        if value not in (True, False):
            raise InputError(f"{name} must be True or False, not {value!r}.")


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path)
