import gzip
import struct
from collections import Counter

import numpy as np
import pysam
import pytest

from clockbook.errors import InputError
from clockbook.io.reads import fasta, mhap, sam
from clockbook.io.reads.call_streams import open_calls
from clockbook.io.reads.calls import CHROM_SHIFT, Filters
from clockbook.io.reads.kinds import BAM_END, holds_reads

HEADER = "@SQ\tSN:chr1\tLN:12\n"
GENOME = "AACGTTCGCACG"  # CpGs at 2, 6 and 10


def read(path, filters=None, **files):
    """Count reads by chromosome and calls, and give the reader's tally."""
    stream = open_calls(path, filters or Filters(), **files)
    found = Counter()
    for reads in stream.batches:
        for start, weight, calls in zip(
            reads.start, reads.weight, np.split(reads.calls, reads.bounds[1:-1]), strict=False
        ):
            chrom, position = divmod(int(start), 1 << CHROM_SHIFT)
            if len(calls):
                sites = tuple((position + (call >> 1), call & 1) for call in calls.tolist())
                found[stream.chromosomes[chrom], sites] += int(weight)
    return found, stream.tally


def calls_of(path, *arguments, **files):
    ((_, calls),) = read(path, *arguments, **files)[0]
    return dict(calls)


def record(tags, *, flag=0, chrom="chr1", pos=1, mapq=42, cigar="12M", bases="*"):
    fields = ["r", flag, chrom, pos, mapq, cigar, "*", 0, 0, bases, "*", *tags.split()]
    return "\t".join(map(str, fields)) + "\n"


@pytest.fixture
def write(tmp_path):
    def write(*lines, name="reads.sam", header=HEADER):
        (path := tmp_path / name).write_text(header + "".join(lines))
        return path

    return write


@pytest.fixture
def genome(write):
    return write(GENOME, name="genome.fa", header=">chr1 test\n")


@pytest.fixture(scope="module")
def aligners(shared):
    return shared / "formats" / "aligners"


def test_each_skipped_record_is_counted_under_its_first_reason(write):
    tags = "XM:Z:..Z...z.h.Z. XG:Z:CT"
    flags = [4, 256, 2048, 512, 1024, 256 + 1024]
    lines = [record(tags, flag=flag) for flag in flags]
    found, tally = read(write(*lines, record(tags, mapq=9), record(tags, mapq=255)))
    assert found == {("chr1", ((2, 1), (6, 0), (10, 1))): 1}
    assert (tally.seen, tally.used, tally.conversion_rate) == (8, 1, 1)
    assert tally.skipped == {
        "unmapped": 1,
        "secondary": 2,
        "supplementary": 1,
        "failed quality control": 1,
        "duplicate": 1,
        "low mapping quality": 1,
    }


@pytest.mark.parametrize(
    ("tags", "flag"),
    [
        *((tag, 0) for tag in ("XG:Z:GA", "YD:Z:r", "YD:A:r", "ZS:Z:-+", "YZ:A:-", "XB:A:G")),
        *(("YS:Z:C_C2T", 0), ("YS:Z:C_G2A XB:Z:3X3x3X", 0), ("", 16), ("", 163), ("", 83)),
    ],
)
def test_bottom_strand_calls_move_to_the_top_strand_c(write, tags, flag):
    path = write(record(f"XM:Z:z..Z...z...Z {tags}", flag=flag))
    assert calls_of(path) == {2: 1, 6: 0, 10: 1}


@pytest.mark.parametrize(
    ("tags", "flag", "sites"),
    [
        ("XM:Z:..Z...z...Z. XG:Z:CT", 0, [6, 10]),
        ("XM:Z:...Z...z...Z XG:Z:GA", 16, [2, 6]),
        ("XM:Z:..Z...z...Z. XG:Z:CT XR:Z:GA", 0, [2, 6]),  # non-directional: read from the right
        ("XM:Z:..Z...z...Z. YS:Z:W_G2A", 0, [2, 6]),
        ("XM:Z:..Z...z...Z. XG:Z:CT", 147, [6, 10]),  # a second mate, with its own setting
    ],
)
def test_ignored_bases_are_counted_as_the_read_was_sequenced(write, tags, flag, sites):
    filters = Filters(ignore_first_mate=(3, 0), ignore_second_mate=(0, 3))
    assert list(calls_of(write(record(tags, flag=flag)), filters)) == sites


@pytest.mark.parametrize("tag", ["YZ:A:+", "XB:A:C", "YS:Z:W_G2A"])
def test_a_pbat_read_is_called_on_the_strand_that_its_tag_names(write, genome, tag):
    line = record(f"XM:i:0 XG:i:0 XO:i:0 {tag}", flag=83, bases="AACGTTTGTACG")
    assert calls_of(write(line), reference=genome) == {2: 1, 6: 0, 10: 1}


def bismark_pairs(write, options, strands, *, order="unsorted", strand_id=False, step=1):
    """Write pairs with the flags of Bismark's manual. Read 1 is methylated, and read 2 is not."""
    flags = {"OT": (99, 147), "OB": (83, 163), "CTOT": (147, 99), "CTOB": (163, 83)}
    lines = []
    for number, strand in enumerate(strands):
        for flag, call in zip(flags[strand], "Zz", strict=True):
            tags = f"XM:Z:......{call}..... XG:Z:{'CT' if strand[-1] == 'T' else 'GA'}"
            tags += f" XR:Z:{'CT' if flag & 64 else 'GA'}" + f" YS:Z:{strand}" * strand_id
            lines.append(f"{number}{record(tags, flag=flag)}")
    program = f'@PG\tID:Bismark\tVN:v0.24.2\tCL:"bismark {options} -1 a.fq -2 b.fq"\n'
    header = f"@HD\tVN:1.0\tSO:{order}\n{HEADER}{program}"
    return write(*(line for k in range(step) for line in lines[k::step]), header=header)


@pytest.mark.parametrize("chunk_bytes", [1, 150, 10_000])
@pytest.mark.parametrize(
    ("options", "strands", "layout"),
    [
        ("", ["OT", "OB"], {"order": "coordinate", "step": 2}),
        ("--pbat", ["CTOT", "CTOB"], {"order": "coordinate", "step": 2}),
        ("--non_directional", ["OT", "CTOT", "CTOB", "OB"], {}),
        ("--non_directional", ["OT", "CTOT", "CTOB", "OB"], {"strand_id": True, "step": 2}),
    ],
)
def test_read_1_is_trimmed_whatever_flag_bismark_gave_it(
    write, monkeypatch, chunk_bytes, options, strands, layout
):
    monkeypatch.setattr(sam, "CHUNK_BYTES", chunk_bytes)
    path = bismark_pairs(write, options, strands, **layout)
    found, _ = read(path, Filters(ignore_first_mate=(12, 0)))
    assert {state for _, calls in found for _, state in calls} == {0}
    assert found.total() == len(strands)


@pytest.mark.parametrize("layout", [{"order": "coordinate"}, {"step": 2}])
def test_mates_that_cannot_be_told_apart_must_be_trimmed_alike(write, layout):
    path = bismark_pairs(write, "--non_directional", ["OT", "CTOT"], **layout)
    with pytest.raises(InputError, match=r"read 1 from read 2.*same bases in both"):
        read(path, Filters(ignore_first_mate=(2, 0)))
    assert read(path, Filters(ignore_first_mate=(2, 0), ignore_second_mate=(2, 0)))[0].total() == 4


def test_calls_from_the_reference_follow_the_cigar_and_skip_other_bases(write, genome):
    top = record("XM:i:0 YD:Z:f", pos=3, cigar="2S2M1I1D7M", bases="CCTGCTAGTACG")
    assert calls_of(write(top), reference=genome) == {2: 0, 10: 1}
    overhanging = record("YD:Z:r", pos=4, cigar="11M", bases="GTTCACACGCG")
    assert calls_of(write(overhanging), reference=genome) == {2: 1, 6: 0, 10: 1}


def test_a_reference_may_be_wrapped_masked_zipped_and_named_otherwise(write, tmp_path, monkeypatch):
    monkeypatch.setattr(fasta, "_CHUNK_BYTES", 5)
    text = ">other\r\n" + "CG" * 50 + "\r\n>1 a > b\r\naacGT\r\nTcgCA\r\nCG\r\n"
    (genome := tmp_path / "genome.gz").write_bytes(gzip.compress(text.encode()))
    lines = [record("", bases="AACGTTTGTACG"), record("", chrom="spike", bases="A" * 12)]
    found, tally = read(write(*lines, header=HEADER + "@SQ\tSN:spike\tLN:12\n"), reference=genome)
    assert found == {("chr1", ((2, 1), (6, 0), (10, 1))): 1}
    assert tally.skipped == {"chromosome not in the reference": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">chr1\nACGT\n", "another genome build.*4 bases, not 12"),
        (f">chr2\n{GENOME}\n", "another genome build.*no chr1"),
        (">chr1\nGGGAGGGAGGGA\n", "another genome build.*differ"),
        (GENOME, "not a FASTA file"),
    ],
)
def test_the_wrong_reference_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read(write(record("", bases="AACGTTTGTACG")), reference=write(text, name="g.fa", header=""))


def test_reads_that_never_met_bisulfite_are_refused(write, genome):
    with pytest.raises(InputError, match="unconverted"):
        read(write(record("", bases=GENOME)), reference=genome)


def test_dragen_gives_the_same_calls_with_its_tags_and_from_the_reference(aligners):
    tagged, tally = read(aligners / "dragen-pe-unsort-xg-xm.bam")
    called, _ = read(
        aligners / "dragen-pe-unsort-xg.bam", reference=aligners / "reference.fasta.gz"
    )
    assert tagged == called
    assert tagged.total() > tally.used / 2


@pytest.mark.parametrize(
    ("name", "agreement"), [("bwameth-pe-unsort-yd.bam", 0.5), ("bsmap-pe-unsort-zs.bam", 0.95)]
)
def test_other_aligners_agree_with_dragen_on_the_same_reads(aligners, name, agreement):
    tagged, _ = read(aligners / "dragen-pe-unsort-xg-xm.bam")
    called, tally = read(aligners / name, Filters(0), reference=aligners / "reference.fasta.gz")
    assert tally.used > 150
    assert (called & tagged).total() > agreement * called.total()


def test_bismark_order_and_every_container_give_the_same_calls(aligners, tmp_path):
    original = aligners / "bismark-pe-aligner-order.bam"
    pysam.sort("-O", "sam", "-o", str(plain := tmp_path / "sorted.txt"), str(original))
    (zipped := tmp_path / "sorted.gz").write_bytes(gzip.compress(plain.read_bytes(), 1))
    assert read(original) == read(plain) == read(zipped)


def test_bsseeker2_is_called_from_the_reference_or_refused(write, genome, aligners):
    line = record("XO:Z:-FR XM:Z:X---x---Xzzz XG:Z:AT_CG_NN", bases="AACGTTCACACG")
    assert calls_of(write(line), reference=genome) == {2: 1, 6: 0, 10: 1}
    for path in (aligners / "bsseeker2.bam", write(record("XM:Z:--X---x-z-X-"))):
        with pytest.raises(InputError, match=r"BS-Seeker2.*--reference"):
            read(path)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nanopore-mm-ml.bam", "MM/ML"),
        ("bwameth-pe-unsort-yd.bam", r"methylation \(XM\) tag.*--reference"),
        ("reference.fasta.gz", "not a BAM, SAM, mHap or pat"),
        ("absent.bam", "does not exist"),
    ],
)
def test_files_that_cannot_be_scored_are_refused_by_name(aligners, name, message):
    with pytest.raises(InputError, match=message):
        read(aligners / name)


@pytest.mark.parametrize("damage", ["mid-block", "between blocks", "hole", "first block"])
@pytest.mark.parametrize("n_blocks", [5, 20])
def test_a_damaged_bam_is_refused(aligners, tmp_path, damage, n_blocks):
    data, boundary = (aligners / "bismark-pe-aligner-order.bam").read_bytes(), 0
    for _ in range(n_blocks):
        boundary += struct.unpack_from("<H", data, boundary + 16)[0] + 1
    (path := tmp_path / "cut.bam").write_bytes(
        {
            "mid-block": data[: boundary + 99],
            "between blocks": data[:boundary],
            "hole": data[: boundary + 99] + bytes(50) + data[boundary + 149 :],
            "first block": data[:99] + BAM_END,
        }[damage]
    )
    with pytest.raises(InputError, match=r"truncated|cut short"):
        read(path)


def test_a_sam_file_without_its_header_or_its_end_is_refused(write):
    line = record("XM:Z:..Z...z.h.Z. XG:Z:CT")
    with pytest.raises(InputError, match="no @SQ header"):
        read(write(line, header=""))
    with pytest.raises(InputError, match="header does not list"):
        read(write(line.replace("chr1", "chr2")))
    for cut in (12, *range(len(line) - 29, len(line) - 3)):
        with pytest.raises(InputError, match="truncated"):
            read(write(line, line[:cut]))


def test_blank_lines_and_windows_line_ends_change_nothing(write):
    line = record("XM:Z:..Z...z.h.Z. XG:Z:CT")
    clean = read(write(line, line))
    assert read(write(line.replace("\n", "\r\n"), "\n", line.strip())) == clean
    assert read(write(line, line, "\n\n")) == clean


def test_a_broken_tag_is_refused(write):
    with pytest.raises(InputError, match="line 2 is not a SAM record"):
        read(write(record("XM:Z:..Z...z.h.Z. ZS:Z: -")))


def test_mhap_gives_the_calls_of_the_bam_it_came_from(shared, monkeypatch):
    monkeypatch.setattr(mhap, "CHUNK_BYTES", 4000)
    folder = shared / "formats" / "mhap"
    found, _ = read(folder / "mouse_chr19.mhap.gz", cpgs=folder / "mouse_chr19.CpG.gz")
    from_bam, _ = read(shared / "expected" / "scores" / "mouse_chr19" / "input.bam")
    # mHap cannot hold a read that lacks a call between two others.
    assert found <= from_bam
    assert found.total() > 0.97 * from_bam.total()


def test_mhap_needs_its_own_cpg_list(write):
    path = write("chr1\t3\t11\t101\t5\t+\n", name="reads.mhap", header="")
    cpgs = write("1\t3\t4\n1\t7\t8\n1\t11\t12\n", name="cpgs", header="")
    assert read(path, cpgs=cpgs)[0] == {("1", ((2, 1), (6, 0), (10, 1))): 5}
    with pytest.raises(InputError, match="--cpgs"):
        read(path)
    with pytest.raises(InputError, match="where its reads end"):
        read(path, Filters(ignore_first_mate=(2, 0)), cpgs=cpgs)
    for text, message in [
        ("1\t3\n1\t11\n", "same genome build"),
        ("a,b\n", "tabs"),
        ("", "no CpGs"),
    ]:
        with pytest.raises(InputError, match=message):
            read(path, cpgs=write(text, name="cpgs", header=""))


def test_pat_gives_calls_by_the_numbers_in_its_cpg_list(write):
    lines = ["chr1\t5\tCTC\t2\n", "chr1\t5\tT.C\t1\n", "chr1\t6\t.\t1\n", "chr2\t8\tC\t4\n"]
    path = write(*lines, name="reads.pat", header="")
    listed = "chr1\t3\t5\nchr1\t7\t6\nchr1\t11\t7\nchr2\t20\t8\n"
    assert read(path, cpgs=write(listed, name="cpgs", header=""))[0] == {
        ("chr1", ((2, 1), (6, 0), (10, 1))): 2,
        ("chr1", ((2, 0), (10, 1))): 1,
        ("chr2", ((19, 1),)): 4,
    }
    with pytest.raises(InputError, match="--cpgs"):
        read(path)
    for text, message in [
        (listed.replace("chr1\t11", "chr2\t11"), "pattern at chr1:5.*same genome build"),
        (listed.replace("chr1\t7\t6\n", ""), "same genome build"),
        ("chr1\t4\t5\nchr1\t5\t6\nchr1\t6\t7\n", "CpG.bed.gz"),
    ]:
        with pytest.raises(InputError, match=message):
            read(path, cpgs=write(text, name="cpgs", header=""))


def test_count_files_are_not_taken_for_reads(write):
    for line in ("chr1\t3\t3\t100\t1\t0\n", "chr1\t3\t+\t1\t0\tCG\tCGT\n", "@r\nACGT\n+\nFFFF\n"):
        assert not holds_reads(write(line, header=""))


def converted(sam, suffix, **options):
    path = sam.with_suffix(suffix)
    with (
        pysam.AlignmentFile(sam) as source,
        pysam.AlignmentFile(path, "w" + suffix[1], template=source, **options) as out,
    ):
        for alignment in source:
            out.write(alignment)
    return path


@pytest.mark.parametrize(
    ("tags", "bases", "qualities"),
    [
        ("XM:Z:..Z...z...Z. XG:Z:CT", "AACGTTTGTACG", "##5###4###I#"),
        ("YD:Z:f", "AACGTTTGTACG", "##5###4###I#"),
        ("YD:Z:r", "AACGTTCACACG", "###5###4###I"),
    ],
)
def test_a_base_below_the_lowest_quality_gives_no_call(write, genome, tags, bases, qualities):
    line = record(tags, bases=bases)
    for given, expected in {qualities: {2: 1, 10: 1}, "*": {2: 1, 6: 0, 10: 1}}.items():
        sam = write(line.replace(f"{bases}\t*", f"{bases}\t{given}"))
        for path in (sam, converted(sam, ".bam")):
            assert calls_of(path, Filters(min_base_quality=20), reference=genome) == expected
            assert len(calls_of(path, reference=genome)) == 3


@pytest.fixture
def cram(write, genome):
    tagged = record("XM:Z:..Z...z...Z. XG:Z:CT", bases="AACGTTTGTACG")
    sam = write(*[tagged, record("YD:Z:r", bases="AACATTCGCACG")] * 20)
    path = converted(sam, ".cram", reference_filename=str(genome))
    genome.with_suffix(".fa.fai").unlink()
    return path


def test_cram_gives_the_calls_of_its_sam_file(cram, genome):
    expected = read(cram.with_suffix(".sam"), reference=genome)
    moved = genome.rename(genome.with_name("moved.fa"))
    (zipped := genome.with_name("genome.gz")).write_bytes(gzip.compress(moved.read_bytes()))
    assert read(cram, reference=moved) == read(cram, reference=zipped) == expected
    assert not list(cram.parent.glob("*.fai"))


@pytest.mark.parametrize(
    ("text", "message"),
    [(">chr2\n" + GENOME, "no chr1 of 12"), (">chr1\n" + GENOME[::-1], "another FASTA")],
)
def test_cram_uses_no_reference_but_the_one_given(cram, write, text, message):
    # The right one is still where the file's header says.
    with pytest.raises(InputError, match=message):
        read(cram, reference=write(text, name="other.fa", header=""))
    with pytest.raises(InputError, match="--reference"):
        read(cram)


def test_a_damaged_cram_is_refused(cram, genome):
    whole = cram.read_bytes()
    for data in (whole[:-38], whole[:-90] + b"garbled" + whole[-83:], whole[:40] + whole[-38:]):
        cram.write_bytes(data)
        with pytest.raises(InputError, match="damaged"):
            read(cram, reference=genome)
