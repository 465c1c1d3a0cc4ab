"""What a run of the scoring engine met and found, in figures and in words."""

from dataclasses import dataclass

from clockbook.io.reads.calls import Tally
from clockbook.reads.measures import MIN_CONVERSION, SCORE_LABELS
from clockbook.reads.scores.engine import Rules


@dataclass(frozen=True)
class Summary:
    """The account of one file.

    Attributes
    ----------
    seen, used, skipped
        Records in the file, those that passed every filter, and the rest by reason.
    conversion_rate
        The share of cytosines outside CpGs that were converted; None if the file shows none.
    sites
        Rows in each table.
    lpmd
        None if no read has two calls within its range.
    """

    profile: str
    seen: int
    used: int
    skipped: dict[str, int]
    conversion_rate: float | None
    sites: dict[str, int]
    lpmd: float | None
    notes: tuple[str, ...]

    def __str__(self) -> str:
        rate, lpmd = self.conversion_rate, self.lpmd
        rows = [
            ("Profile", self.profile),
            ("Reads seen", f"{self.seen:,}"),
            ("Reads used", f"{self.used:,}"),
            *((f"Skipped: {reason}", f"{n:,}") for reason, n in self.skipped.items()),
            ("Conversion rate", "unknown" if rate is None else f"{rate:.2%}"),
            ("CpGs covered", f"{self.sites['counts']:,}"),
            *(
                (f"{label} sites", f"{self.sites[name]:,}" if self.sites[name] else "none eligible")
                for name, label in SCORE_LABELS.items()
            ),
            ("LPMD", "none eligible" if lpmd is None else f"{lpmd:.4f}"),
        ]
        width = max(len(label) + len(value) for label, value in rows) + 2
        lines = [label + value.rjust(width - len(label)) for label, value in rows]
        return "\n".join([*lines, *self.notes])


def write_notes(
    tally: Tally, sites: dict[str, int], rules: Rules, *, has_spans: bool, longest_bp: int
) -> tuple[str, ...]:
    """Explain each empty table, and whatever else could mislead."""
    notes = []
    if not sites["pdr"]:
        notes.append(
            f"No PDR or MHL: no CpG has {rules.min_depth} reads with at least {rules.min_cpgs} "
            "calls each (--min-depth, --min-cpgs)."
        )
    if not sites["pm"]:
        notes.append(
            f"No PM or ME: no four successive CpGs share {rules.min_depth} reads (--min-depth)."
        )
    if not sites["fdrp"]:
        notes.append(
            f"No FDRP or qFDRP: no CpG has {rules.min_depth} reads of which two overlap by "
            f"{rules.min_overlap} bases (--min-depth, --min-overlap)."
        )
    elif longest_bp < rules.min_overlap:
        notes.append(
            f"FDRP and qFDRP are 0 everywhere, as in Metheor, only because no read spans "
            f"{rules.min_overlap} bases (--min-overlap)."
        )
    if not has_spans:
        notes.append("The file has no read spans, so FDRP and qFDRP compare all pairs at a site.")
    if tally.skipped["duplicate"] > tally.used:
        notes.append(_duplicates(tally))
    if tally.conversion_rate is not None and tally.conversion_rate < MIN_CONVERSION:
        notes.append(
            f"Conversion is below {MIN_CONVERSION:.0%}. Unless this tissue methylates other "
            "cytosines, as plants and neurons do, failed conversion is inflating the scores."
        )
    return tuple(notes)


def explain_no_sites(tally: Tally, deepest: int, min_depth: int, *, in_regions: bool) -> str:
    """Say why a file gave no score at all, and what would help."""
    if tally.skipped["duplicate"] > tally.used:
        return _duplicates(tally)
    cause = _cause(tally, deepest, min_depth, in_regions)
    return f"{cause} {_duplicates(tally)}" if tally.skipped["duplicate"] else cause


def _duplicates(tally: Tally) -> str:
    return (
        f"{tally.skipped['duplicate']:,} of {tally.seen:,} reads are marked as duplicates. "
        "Amplicons and RRBS repeat positions by design: for those, pass --keep-duplicates."
    )


def _cause(tally: Tally, deepest: int, min_depth: int, in_regions: bool) -> str:
    if not tally.seen:
        return "it holds no reads."
    if not tally.used:
        reasons = ", ".join(f"{n:,} {reason}" for reason, n in tally.skipped.most_common())
        hint = " Lower --min-mapq." if any("mapping" in r for r in tally.skipped) else ""
        return f"every read was skipped ({reasons}).{hint}"
    if not deepest:
        hint = (
            "--regions"
            if in_regions
            else "--min-base-quality, --ignore-start, --ignore-end and the alignment"
        )
        return f"no read has a CpG call{' in the regions' * in_regions}. Check {hint}."
    if deepest < min_depth:
        return f"its deepest CpG has a depth of {deepest}, not {min_depth}. Lower --min-depth."
    return "its reads have too few CpGs and overlap too little. Lower --min-cpgs or --min-overlap."
