"""The engine against a plain, literal implementation of the definitions, on awkward reads."""

import math
import random
import re
from collections import Counter, defaultdict
from functools import cache
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import pandas as pd
import pysam
import pytest

from clockbook.errors import InputError
from clockbook.io.reads import sam
from clockbook.io.reads.call_streams import open_calls
from clockbook.io.reads.calls import Filters
from clockbook.reads.scores import deep_pairs, read_pairs, tiles
from clockbook.reads.scores.heterogeneity import heterogeneity
from clockbook.reads.scores.tables import SCORES

GENOME_BP = 600


class Read(NamedTuple):
    chrom: str
    start: int
    end: int
    calls: dict


def plain_reads(path, *, join):
    by_name = defaultdict(list)
    with pysam.AlignmentFile(path) as file:
        for record in file:
            if record.flag & 0xF04 or record.mapping_quality < 10:
                continue
            tag, bottom = record.get_tag("XM"), record.get_tag("XG") == "GA"
            pairs = record.get_aligned_pairs(matches_only=True)
            calls = {site - bottom: tag[k] == "Z" for k, site in pairs if tag[k] in "zZ"}
            read = Read(record.reference_name, record.reference_start, record.reference_end, calls)
            by_name[record.query_name].append(read)
    for mates in by_name.values():
        a, b = mates[0], mates[-1]
        if join and a.chrom == b.chrom and max(a.start, b.start) < min(a.end, b.end):
            both = a.calls | b.calls
            calls = {
                site: both[site] for site in both if a.calls.get(site, both[site]) == both[site]
            }
            mates = [Read(a.chrom, min(a.start, b.start), max(a.end, b.end), calls)]
        yield from (read._replace(calls=dict(sorted(read.calls.items()))) for read in mates)


@cache
def plain_mhl(patterns):
    lengths = range(1, max(map(len, patterns)) + 1)
    shares = [
        fmean([all(p[k : k + n]) for p in patterns for k in range(len(p) - n + 1)]) for n in lengths
    ]
    return fmean(shares, lengths)


def plain_scores(reads, *, all_pairs=False, min_depth=10, min_cpgs=4, min_overlap=35):
    """Give {table: {(chrom, positions...): (value, depth)}}."""
    at_site, at_quartet, found = defaultdict(list), defaultdict(Counter), defaultdict(dict)
    for read in reads:
        sites, states = list(read.calls), tuple(read.calls.values())
        for k, site in enumerate(sites):
            at_site[read.chrom, site, site + 2].append(read)
            if k + 4 <= len(sites):
                at_quartet[read.chrom, *sites[k : k + 4]][states[k : k + 4]] += 1
    for key, counts in at_quartet.items():
        if (n := counts.total()) >= min_depth:
            found["pm"][key] = 1 - sum((c / n) ** 2 for c in counts.values()), n
            found["me"][key] = -sum(c / n * math.log2(c / n) for c in counts.values()) / 4, n
    shares = {}
    for key, here in at_site.items():
        methylated = sum(read.calls[key[1]] for read in here)
        found["counts"][key] = methylated, len(here) - methylated
        long = tuple(tuple(read.calls.values()) for read in here if len(read.calls) >= min_cpgs)
        if len(long) >= min_depth:
            found["pdr"][key] = fmean(len(set(states)) == 2 for states in long), len(long)
            found["mhl"][key] = plain_mhl(long), len(long)
        differing = []
        for a, b in combinations(here, 2):
            if min(a.end, b.end) - max(a.start, b.start) >= min_overlap:
                if (id(a), id(b)) not in shares:
                    common = a.calls.keys() & b.calls.keys()
                    shares[id(a), id(b)] = fmean([a.calls[s] != b.calls[s] for s in common])
                differing.append(shares[id(a), id(b)])
        n_pairs = math.comb(len(here), 2) if all_pairs else len(differing)
        if len(here) >= min_depth and n_pairs:
            found["fdrp"][key] = sum(share > 0 for share in differing) / n_pairs, len(here)
            found["qfdrp"][key] = sum(differing) / n_pairs, len(here)
    return found


def plain_lpmd(reads):
    pairs = (pair for read in reads for pair in combinations(read.calls.items(), 2))
    return fmean(x != y for (a, x), (b, y) in pairs if 2 <= b - a <= 16)


def sam_line(rng, name, flag, chrom, start, cigar, cpgs, bottom, *, dropout=0.05):
    tag, site, chance = "", start, rng.choice([0.02, 0.5, 0.98])
    for size, operation in re.findall(r"(\d+)(\D)", cigar):
        for _ in range(int(size)):
            if operation == "M":
                called = site - bottom in cpgs and rng.random() > dropout
                tag += "zZ"[rng.random() < chance] if called else rng.choice("...hx")
            tag += "Z" * (operation in "IS")  # These must give no call.
            site += operation in "MDN"
    mapq = rng.choice([3, 42, 42, 42, 42, 255])
    fields = [name, flag, chrom, start + 1, mapq, cigar, "*", 0, 0, "A" * len(tag), "*"]
    return "\t".join(map(str, [*fields, f"XM:Z:{tag}", f"XG:Z:{'GA' if bottom else 'CT'}"]))


def scattered_lines(seed):
    """Single and paired reads with indels, clips, gaps in their calls and mates that disagree."""
    rng = random.Random(seed)
    cpgs = set(rng.sample(range(2, GENOME_BP, 2), 50))
    cigars = ["70M", "30M", "5S40M2I30M", "30M9D40M4S", "2H20M30N25M", "64M", "129M"]
    lines = []
    for number in range(220):
        chrom, start, bottom = rng.choice(["b", "a"]), rng.randrange(0, 300, 7), rng.random() < 0.5
        for flag in rng.choice([[0], [16], [1024], [99, 147], [83, 163], [99, 147]]):
            cigar = rng.choice(cigars)
            lines.append(sam_line(rng, f"r{number}", flag, chrom, start, cigar, cpgs, bottom))
            start += rng.choice([0, 20, 30, 70, 100])
    return lines


def amplicon_lines(seed):
    """A few shapes with many patterns each, on more than 64 CpGs."""
    rng = random.Random(seed)
    cpgs = set(range(10, 160, 2))
    shapes = rng.choices([(10, "150M"), (10, "60M8D82M"), (110, "50M")], k=110)
    return [
        sam_line(rng, f"r{number}", 0, "a", start, cigar, cpgs, False, dropout=0.0005)
        for number, (start, cigar) in enumerate(shapes)
    ]


def write_sam(path, lines):
    # The header's claim is false, and must not be believed.
    header = ["@HD\tVN:1.6\tSO:coordinate", *(f"@SQ\tSN:{name}\tLN:{GENOME_BP}" for name in "ba")]
    path.write_text("\n".join([*header, *lines, ""]))
    return path


def assert_agrees(result, expected):
    for name in (*SCORES, "counts"):
        rows = result.table(name).astype({"chrom": str}).to_numpy().tolist()
        keys = [tuple(row[:-2]) for row in rows]
        assert keys == sorted(expected[name], key=lambda key: ("ba".index(key[0]), key)), name
        assert keys, name
        # qFDRP is summed in steps of 1/720,720; everything else is exact.
        flat = [number for key in keys for number in expected[name][key]]
        tolerance = 1e-6 if name == "qfdrp" else 1e-12
        assert [x for row in rows for x in row[-2:]] == pytest.approx(flat, abs=tolerance), name


def assert_identical(result, other):
    assert result.summary == other.summary
    for name in (*SCORES, "counts"):
        pd.testing.assert_frame_equal(result.table(name), other.table(name), check_exact=True)


@pytest.mark.parametrize("profile", ["default", "metheor"])
@pytest.mark.parametrize("seed", range(4))
def test_engine_agrees_with_the_plain_implementation(tmp_path, seed, profile):
    path = write_sam(tmp_path / "reads.sam", scattered_lines(seed))
    rules = {"min_depth": 2, "min_cpgs": 1, "min_overlap": 0} if seed == 0 else {}
    reads = list(plain_reads(path, join=profile == "default"))
    result = heterogeneity(path, profile=profile, **rules)
    assert_agrees(result, plain_scores(reads, all_pairs=profile == "metheor", **rules))
    assert result.lpmd == pytest.approx(plain_lpmd(reads))


def test_reads_with_more_than_64_cpgs_and_many_patterns(tmp_path):
    path = write_sam(tmp_path / "reads.sam", amplicon_lines(0))
    reads = list(plain_reads(path, join=True))
    assert max(len(read.calls) for read in reads) == 75
    assert_agrees(heterogeneity(path), plain_scores(reads))


@pytest.mark.parametrize("seed", range(3))
def test_order_batches_runs_tiles_and_threads_change_nothing(tmp_path, monkeypatch, seed):
    lines = scattered_lines(seed)
    lines += lines[:30]  # as in a merged file that holds some records twice
    whole = heterogeneity(write_sam(tmp_path / "reads.sam", lines), threads=1)

    random.Random(seed).shuffle(lines)
    if seed == 0:  # Paired reads come last, after batches without any.
        lines.sort(key=lambda line: int(line.split("\t")[1]) & 1)
    monkeypatch.setattr(sam, "CHUNK_BYTES", 1000 + 3000 * seed)
    monkeypatch.setattr(tiles, "RUN_BYTES", 1000)
    monkeypatch.setattr(tiles, "TILE_READS", 25)
    monkeypatch.setattr(tiles, "_READS_PER_PIECE", 1)
    pieces = heterogeneity(write_sam(tmp_path / "shuffled.sam", lines), threads=1 + seed)
    assert_identical(whole, pieces)


@pytest.fixture
def all_deep(monkeypatch):
    """Treat a few reads as a deep amplicon's: split to the last pair, in blocks of a few."""
    monkeypatch.setattr(read_pairs, "_MANY_PATTERNS", 60)
    monkeypatch.setattr(deep_pairs, "_SPLIT_COST", 1)
    monkeypatch.setattr(deep_pairs, "_SPLIT_OVERHEAD", 4)
    monkeypatch.setattr(deep_pairs, "_COLUMNS_TO_JUDGE", 3)


@pytest.mark.parametrize("profile", ["default", "metheor"])
@pytest.mark.parametrize(
    "lines", [scattered_lines(5), [f"a{x}" for x in amplicon_lines(1)] + scattered_lines(6)]
)
def test_deep_sites_agree_with_the_plain_implementation(tmp_path, all_deep, lines, profile):
    path = write_sam(tmp_path / "reads.sam", lines)
    reads = list(plain_reads(path, join=profile == "default"))
    expected = plain_scores(reads, all_pairs=profile == "metheor")
    assert_agrees(heterogeneity(path, profile=profile), expected)


def trimmed_amplicon(seed, n_reads):
    """Reads trimmed at either end, with lost calls, many of them copies of each other."""
    rng = random.Random(seed)
    cpgs = set(range(10, 160, [2, 5, 12][seed % 3]))
    lines = []
    while len(lines) < n_reads:
        start, end = (rng.choice([at, rng.randint(10, 160)]) for at in (10, 160))
        if start < end:
            line = sam_line(rng, "r", 0, "a", start, f"{end - start}M", cpgs, False, dropout=0.02)
            lines += [line] * rng.choice([1, 1, 2, 7])
    return lines


@pytest.mark.parametrize("seed", range(3))
def test_a_deep_amplicon_scores_as_it_does_shape_by_shape(tmp_path, monkeypatch, seed):
    path = write_sam(tmp_path / "reads.sam", trimmed_amplicon(seed, 8000))
    deep = heterogeneity(path)
    monkeypatch.setattr(read_pairs, "_MANY_PATTERNS", 10**9)
    plain = heterogeneity(path)
    pd.testing.assert_frame_equal(deep.fdrp, plain.fdrp, check_exact=True)
    pd.testing.assert_frame_equal(deep.qfdrp, plain.qfdrp, rtol=0, atol=1e-6)


def test_too_varied_an_amplicon_is_refused_with_a_share_that_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(deep_pairs, "MAX_COMPARISONS", 1_000_000)
    lines = trimmed_amplicon(0, 4000)
    with pytest.raises(InputError, match=r"too many to compare.*samtools view -s") as refusal:
        heterogeneity(write_sam(tmp_path / "reads.sam", lines))
    share = float(re.search(r"-s ([\d.]+\d)", str(refusal.value))[1])
    fewer = random.Random(0).sample(lines, int(share * len(lines)))
    assert len(heterogeneity(write_sam(tmp_path / "fewer.sam", fewer)).qfdrp) == 75


def test_a_deep_amplicon_lies_in_one_tile(tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_READS", 100)
    monkeypatch.setattr(tiles, "_PILE_READS", 50)
    path = write_sam(tmp_path / "reads.sam", trimmed_amplicon(1, 1000))
    assert len(list(tiles.cut_tiles(open_calls(path, Filters()).batches))) == 1
