"""Find arrays of one person from their betas, and give them one donor.

The CpGs that vary most between people follow their genes, so they work as a fingerprint.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from clockbook.cache import cached
from clockbook.stats.splitting import linked_groups

if TYPE_CHECKING:
    from clockbook.arrays.cohort import Cohort

MAX_SCANNED, MAX_MARKERS, MIN_MARKERS = 20_000, 1_000, 100
MIN_CPGS = 300
"""With fewer, strangers can match by chance."""
MARKER_SHARE = 0.2
MAX_GAPS = 0.2
"""The share of values that a marker, or a sample at the markers, may lack."""
MIN_SAMPLES = 8
N_NEAREST = 6
"""The neighbour of this rank is taken for a stranger, which limits the arrays of one person."""
N_PEERS = 20
MAX_DISTANCE = 0.5
"""Squared, and as a share of the distance to a stranger."""
MIN_LIKENESS = 0.65
_BLOCK_VALUES = 4_000_000


def link_repeats(cohort: "Cohort") -> "Cohort":
    """Give one donor to the arrays of one panel that clearly match, and note what was done.

    Where a match contradicts the sheet, as after a swap of two donors' tubes, the donors stay.
    """
    samples = cohort.samples
    pairs = matching_pairs(cohort.subset(samples.index))
    if pairs.empty:
        return cohort
    donor = samples.reindex(columns=["donor"])["donor"].astype("str")
    matches: dict[str, str] = {}
    notes = []
    for ids in _sets(pairs):
        named = donor[ids].dropna().unique()
        if donor[ids].notna().all() and len(named) == 1:
            continue
        matches |= {one: ", ".join(ids.drop(one)) for one in ids}
        # Merging twins who each have several visits would mix up their changes.
        n_followed = (donor[ids].value_counts() > 1).sum()
        if len(named) > 1 and (donor.drop(ids).isin(named).any() or n_followed > 1):
            outcome = "but their donors have other arrays and stay apart. Check for swaps or twins."
        else:
            donor[ids] = named[0] if len(named) else f"same as {ids[0]}"
            outcome = "so they count as one donor."
        notes.append(f"{', '.join(ids)} match like arrays of one person, {outcome}")
    if not matches:
        return cohort
    samples = samples.assign(donor=donor, matches=pd.Series(matches, dtype="str"))
    return replace(cohort, samples=samples, notes=(*cohort.notes, *notes))


def _sets(pairs: pd.DataFrame) -> Iterator[pd.Index]:
    """Join pairs that share a sample."""
    ends = pairs.melt(ignore_index=False, value_name="sample").reset_index()[["index", "sample"]]
    for _, members in ends["sample"].groupby(linked_groups(ends)):
        yield pd.Index(members).unique().sort_values()


@cached
def matching_pairs(cohort: "Cohort") -> pd.DataFrame:
    """List the pairs of samples, ``one`` and ``other``, that look like one person.

    Each source is searched on its own CpGs, and then all together on those that they share.
    """
    parts = [cohort.subset(cohort.samples["source"] == source) for source in cohort.stores]
    pairs = set()
    for part in parts + [cohort] * (len(parts) > 1):
        markers = _markers(part)
        ids = markers.index
        pairs |= {(ids[one], ids[other]) for one, other in _matches(markers.to_numpy())}
    return pd.DataFrame(sorted(pairs), columns=["one", "other"], dtype="str")


def can_search(cohort: "Cohort") -> bool:
    """Tell whether there are enough samples and CpGs to know a repeat from a stranger."""
    return len(cohort) >= MIN_SAMPLES and len(cohort.cpgs) >= MIN_CPGS


def scanned_blocks(cohort: "Cohort") -> Iterator[pd.DataFrame]:
    """Read an even spread of the CpGs, whatever their order in the file, a block at a time."""
    cpgs = cohort.cpgs.sort_values()[:: len(cohort.cpgs) // MAX_SCANNED + 1]
    n_stored = sum(len(store.samples) for store in cohort.stores.values())
    size = max(_BLOCK_VALUES // n_stored, 1)
    for start in range(0, len(cpgs), size):
        yield cohort.betas(cpgs[start : start + size])


def _markers(cohort: "Cohort") -> pd.DataFrame:
    """Standardise the most variable CpGs; empty if there are too few of them or of samples."""
    nothing = pd.DataFrame(index=cohort.samples.index[:0])
    if not can_search(cohort):
        return nothing
    # Sources are often normalised differently. A small one cannot tell that from its people.
    source = cohort.samples["source"]
    source = source.where(source.map(source.value_counts()) >= MIN_SAMPLES, source.mode()[0])

    def centred(betas: pd.DataFrame) -> pd.DataFrame:
        return betas - betas.groupby(source).transform("mean")

    spread = pd.concat(
        centred(block).std()[block.isna().mean() <= MAX_GAPS] for block in scanned_blocks(cohort)
    )
    spread = spread[spread > 1e-4]
    n_markers = int(np.clip(MARKER_SHARE * len(spread), MIN_MARKERS, MAX_MARKERS))
    if len(spread) < MIN_CPGS:
        return nothing
    spread = spread.nlargest(n_markers)
    markers = (centred(cohort.betas(spread.index)) / spread).clip(-3, 3)
    return markers[markers.isna().mean(axis="columns") <= MAX_GAPS].fillna(0).astype("float32")


def _matches(markers: np.ndarray) -> Iterator[tuple[int, int]]:
    """Give the rows that lie far closer than strangers do, in ways that no others share."""
    if len(markers) < MIN_SAMPLES:
        return
    nearest, distances = _neighbours(markers, min(N_PEERS + N_NEAREST, len(markers) - 1))
    rank = min(N_NEAREST, len(markers) // 2) - 1
    # Capped at the usual distance, or two odd samples would match for being far from the rest.
    stranger = np.minimum(distances[:, rank], np.median(distances[:, rank]))
    close = distances < MAX_DISTANCE * np.minimum(stranger[:, None], stranger[nearest])
    for one, place in np.argwhere(close):
        other = nearest[one, place]
        if one < other and _are_alike(markers[[one, other]], markers[nearest[one, ~close[one]]]):
            yield one, other


def _neighbours(markers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's nearest rows in order, and their squared distances."""
    sizes, nearest, distances = np.square(markers).sum(axis=1), [], []
    n_blocks = len(markers) ** 2 // _BLOCK_VALUES + 1
    for rows in np.array_split(np.arange(len(markers)), n_blocks):
        apart = sizes[rows, None] + sizes - 2 * markers[rows] @ markers.T
        apart[np.arange(len(rows)), rows] = np.inf
        nearest.append(np.argpartition(apart, range(count))[:, :count].copy())
        distances.append(np.take_along_axis(apart, nearest[-1], axis=1))
    return np.vstack(nearest), np.vstack(distances)


def _are_alike(pair: np.ndarray, peers: np.ndarray) -> bool:
    """Tell whether two samples still agree once age, cell mix and batch are taken out.

    Whatever they share with their peers stands for those.
    """
    middle = peers.mean(axis=0)
    pair, basis = pair - middle, np.column_stack([np.ones(len(middle)), (peers[1:] - middle).T])
    one, other = (pair.T - basis @ np.linalg.lstsq(basis, pair.T)[0]).T
    # Few peers leave more that strangers share.
    least = MIN_LIKENESS + 1 / len(peers)
    return bool(one @ other > least * np.linalg.norm(one) * np.linalg.norm(other))
