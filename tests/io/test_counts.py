import gzip

import pandas as pd
import pytest

from clockbook.errors import InputError
from clockbook.io.chromosomes import chromosome_key
from clockbook.io.reads import counts
from clockbook.io.reads.counts import NOMINAL_COVERAGE, holds_counts, read_counts

SITES = [["chr1", 99, 3, 1], ["chr1", 204, 0, 12], ["chrX", 9, 2, 1]]
COVERAGE = "chr1\t100\t100\t75\t3\t1\nchr1\t205\t205\t0\t0\t12\nchrX\t10\t10\t66.6666667\t2\t1\n"
MODKIT = """\
chr1 99 100 h 4 + 99 100 255,0,0 4 25.00 1 0 3 0 0 2 0
chr1 99 100 m 4 + 99 100 255,0,0 4 75.00 3 0 1 0 0 2 0
chr1 150 151 a 9 + 150 151 255,0,0 9 0.00 0 9 0 0 0 0 0
chr1 205 206 m,CG,0 12 - 205 206 255,0,0 12 0.00 0 12 0 1 0 0 0
chr1 300 301 m,CHH,0 5 - 300 301 255,0,0 5 0.00 0 5 0 1 0 0 0
chrX 9 10 m 3 . 9 10 255,0,0 3 66.67 2 1 0 0 0 0 0
"""
MODKIT_HEADER = (
    "chrom chromStart chromEnd name score strand thickStart thickEnd color valid_coverage "
    "percent_modified count_modified count_canonical count_other_mod count_delete count_fail "
    "count_diff count_nocall\n"
).replace(" ", "\t")
DEPTHS = "".join(f"chr1\t{k}\t{k + 1}\t{5 + k % 20}\n" for k in range(60))
OTHER_PROGRAMS = {
    "CGmap": "chr1 G 1 -- -- 0.0 0 9|chr1 C 100 CG CG 0.75 3 4|chr1 G 206 CG CG 0.0 0 12|"
    "chr1 C 300 CHG CA 0.1 1 10|chrX C 10 CG CG 0.67 2 3",
    "allc": "chr1 7 + CAG 0 9 0|chr1 100 + CGT 3 4 1|chr1 206 - CGA 0 12 0|chrX 10 + CGN 2 3 1",
    "allc with its old header": "chr pos strand mc_class mc_count total methylated|"
    "chr1 7 + CAG 0 9 0|chr1 100 + CGT 3 4 1|chr1 206 - CGA 0 12 0|chrX 10 + CGG 2 3 1",
    "vcf2bed": "chr1 99 100 0.750 4|chr1 150 151 . 0|chr1 204 205 0.000 12|chrX 9 10 0.667 3",
    "vcf2bed -e": "chr1 7 8 C CHH CA TTCAA 0.000 9|chr1 99 100 C CG CG AACGT 0.750 4|"
    "chr1 205 206 G CG CG TTCGA 0.000 12|chrX 9 10 C CG CG AACGT 0.667 3",
    "vcf2bed -e -c": "chr1 99 100 C CG CG AACGT 75 3 1|chr1 205 206 G CG CG TTCGA 0 0 12|"
    "chrX 9 10 C CG CG AACGT 67 2 1",
    "mergecg": "chr1 99 101 0.750 4 C:1.000:2,G:0.500:2|chr1 204 206 0.000 12 C:.:0,G:0.000:12|"
    "chrX 9 11 0.667 3 C:0.667:3,G:.:0",
    "mergecg -c": "chr1 99 101 75 3 1 C:1.000:2,G:0.500:2|chr1 204 206 0 0 12 C:.:0,G:0.000:12|"
    "chrX 9 11 67 2 1 C:0.667:3,G:.:0",
}
FORMS = {
    **{
        name: rows.replace(" ", "\t").replace("|", "\n") + "\n"
        for name, rows in OTHER_PROGRAMS.items()
    },
    "bismark": COVERAGE,
    "methyldackel": 'track type="bedGraph" description="a, b"\n'
    "chr1\t99\t100\t75\t3\t1\nchr1\t204\t206\t0\t0\t12\nchrX\t9\t10\t66\t2\t1\n",
    "cytosine report": "chr1\t98\t-\t0\t9\tCHH\tCAT\nchr1\t100\t+\t3\t1\tCG\tCGA\n"
    "chr1\t101\t-\t0\t0\tCG\tCGA\nchr1\t206\t-\t0\t12\tCG\tCGT\nchrX\t10\t+\t2\t1\tCG\tCGG\n",
    "methylkit": "chrBase\tchr\tbase\tstrand\tcoverage\tfreqC\tfreqT\n"
    "a\tchr1\t100\tF\t4\t75.00\t25.00\nb\tchr1\t206\tR\t12\t0.00\t100.00\n"
    "c\tchrX\t10\tF\t3\t66.67\t33.33\n",
    "methylkit from R": '"chr" "start" "end" "strand" "coverage" "numCs" "numTs"\n'
    '"1" "chr1" 1e+02 100 "+" 4 3 1\n"2" "chr1" 206 206 "-" 12 0 12\n"3" "chrX" 10 10 "+" 3 2 1\n',
    "methylkit's tabix file": "#methylKit\nchr1\t100\t100\t+\t4\t3\t1\n"
    "chr1\t206\t206\t-\t12\t0\t12\nchrX\t10\t10\t*\t3\t2\t1\n",
    "methylkit, generic": "chr\tstart\tstrand\tcoverage\tfreqC\tfreqT\n"
    "chr1\t100\t+\t4\t75\t25\nchr1\t206\t-\t12\t0\t100\nchrX\t10\t+\t3\t66.67\t33.33\n",
    "methylkit, fractions": "chr\tstart\tstrand\tcoverage\tfreqC\tfreqT\n"
    "chr1\t100\t+\t4\t.75\t.25\nchr1\t206\t-\t12\t0\t1\nchrX\t10\t+\t3\t0.67\t0.33\n",
    "methylated and total": "chr\tpos\tstrand\tmethylated\ttotal\n"
    "chr1\t100\t+\t3\t4\nchr1\t205\t+\t0\t12\nchrX\t10\t+\t2\t3\n",
    "total first": "#chrom,start,end,Depth,Methylated\n"
    "chr1,99,100,4,3\nchr1,204,205,12,0\nchrX,9,10,3,2\n",
    "two bare counts": "chr1\t100\t+\t3\t1\nchr1\t205\t+\t0\t12\nchrX\t10\t+\t2\t1\n",
    "modkit": MODKIT.replace(" ", "\t"),
    "modkit with a header": MODKIT_HEADER + MODKIT.replace(" ", "\t"),
    "modkit with tabs and spaces": "".join(
        line.replace(" ", "\t", 9) for line in MODKIT.splitlines(keepends=True)
    ),
    "uncovered rows": "chr1\t5\t5\tNaN\t0\t0\n" + COVERAGE,
    "commas": COVERAGE.replace("\t", ","),
    "decimal commas": COVERAGE.replace("\t", ";").replace(".", ","),
    "aligned with spaces": COVERAGE.replace("\t", "   "),
    "windows line ends": COVERAGE.replace("\n", "\r\n"),
    "title and header": "Run 7\n\nChr\tStart\tEnd\tPercent\tM\tU\n" + COVERAGE,
    "blank rows": COVERAGE.replace("\n", "\n\n\t\t\t\t\t\n"),
    "trailing tabs": COVERAGE.replace("\n", "\t\n"),
    "no last line end": COVERAGE.rstrip(),
}


@pytest.fixture
def write(tmp_path):
    def write(content):
        path = tmp_path / "sample.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_sites(write, form):
    path = write(FORMS[form])
    assert read_counts(path).to_numpy().tolist() == SITES
    assert holds_counts(path)


@pytest.mark.parametrize(
    "content",
    [gzip.compress(COVERAGE.encode()), COVERAGE.encode("utf-16"), COVERAGE.encode("utf-8-sig")],
    ids=["gzip", "utf-16", "byte-order mark"],
)
def test_compression_and_encoding_change_nothing(write, content):
    assert read_counts(write(content)).to_numpy().tolist() == SITES


def test_chunks_change_neither_sites_nor_line_numbers(write, monkeypatch):
    monkeypatch.setattr(counts, "_CHUNK_CHARACTERS", 500)
    monkeypatch.setattr(counts, "_FIRST_ROOM", 1)
    assert read_counts(write(COVERAGE * 60)).to_numpy().tolist() == SITES * 60
    with pytest.raises(InputError, match=r"line 181: 'chr2\\t5'"):
        read_counts(write(COVERAGE * 60 + "chr2\t5"))


def test_a_plain_bedgraph_has_levels_and_no_counts(write):
    sites = read_counts(write("track type=bedGraph\nchr1\t99\t100\t75\nchr1\t204\t205\t0\n"))
    assert list(sites["start"]) == [99, 204]
    assert list(sites["methylated"] / NOMINAL_COVERAGE) == [0.75, 0]
    assert not sites.attrs["counted"]


@pytest.mark.parametrize(
    "content", ["", "track type=bedGraph\n", "chrom\tstart\tend\tmethylated\tunmethylated\n"]
)
def test_a_file_without_rows_has_no_sites(write, content):
    assert read_counts(write(content)).empty


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sample,age,file\na,3,a.cov\n", "neither reads"),
        (COVERAGE + "chr1\t300\t300\t75\t4\t3\n", "line 4"),  # coverage where a count belongs
        (COVERAGE + "chr1\t300\t300\t50\t-1\t-1\n", "line 4"),
        (COVERAGE + "chr1\t300\t800\t50\t1\t1\n", "line 4"),  # a region, not a cytosine
        (COVERAGE + "chr1\t300\t300\t50\t1\t1\t7\n", "line 4"),
        (COVERAGE + "\nchr1\t300\t300\t50\t1.5\t1.5\n", "line 5"),
        (COVERAGE + "chr1\t3000000000\t3000000000\t50\t1\t1\n", "line 4"),
        ("chr1\t50\t50\tx\t3\t1\n" + COVERAGE, "line 1"),
        ("chr1\t50\t50\t75\n" + COVERAGE, "line 2"),
        ("chr\tpos\tmethylated\ttotal\nchr1\t5\t3\t4\nchr1\t9\t5\t4\n", "line 3"),
        ("chr1\t5\t+\t3\t10\nchr1\t9\t+\t4\t4\n", "may be the total. Head the columns"),
        ("chr1\t5\t+\t10\t3\nchr1\t9\t+\t4\t4\n", "may be the total"),
        ("chr\tpos\tstrand\ta\ttotal\nchr1\t5\t+\t3\t10\n", "'total' in place of"),
        ("chr\tstart\tend\tdepth\nchr1\t99\t100\t12\n", "'depth' in place of"),
        (DEPTHS, "may be read depths"),
        ('track description="s CpG methylation counts"\nchr1\t9\t10\t12\n', "depths.*--counts"),
        (
            'track description="s CpG logit transformed methylation fractions"\n1\t9\t10\t2\n',
            "logit",
        ),
        ('track description="s CHH methylation levels"\n' + COVERAGE, "outside CpGs"),
        (MODKIT.splitlines()[0].replace(" ", "\t"), "no row for the methylation of a CpG"),
        (FORMS["CGmap"] + "chr1\tC\t400\tCG\tCG\t1.0\t5\t4\n", "line 6.*CGmap"),
        (FORMS["CGmap"] + "chr1\tT\t400\tCG\tCG\t1.0\t4\t4\n", "line 6"),
        (FORMS["allc"] + "chr1\t400\t+\tCGA\t5\t4\t1\n", "line 5.*allc"),
        (FORMS["allc"] + "chr1\t400\t+\tCGA\t1\t4", "line 5"),
        (FORMS["vcf2bed"] + "chr1\t400\t401\t75\t4\n", "line 5.*BISCUIT"),
        (FORMS["vcf2bed"] + "chr1\t400\t401\t0.400\t4\n", "line 5"),
        ("chr1\t5\t6\t0\t1\nchr1\t9\t10\t1\t0\n", "line 2"),  # two counts
        ("chr1\t99\t100\t175\n", "line 1"),
        ("chr1\t99\t100\t0.75\n", "fractions"),
        (gzip.compress(COVERAGE.encode() * 50)[:-12], "cut short"),
    ],
)
def test_bad_files_are_refused_with_the_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read_counts(write(content))


def test_a_header_settles_what_the_values_leave_in_doubt(write):
    assert len(read_counts(write("chrom\tstart\tend\tpercent\n" + DEPTHS))) == 60
    sites = read_counts(write("chr\tpos\tstrand\tmethylated\tunmethylated\nchr1\t5\t+\t3\t10\n"))
    assert sites.to_numpy().tolist() == [["chr1", 4, 3, 10]]


def test_real_files(shared):
    folder = shared / "formats" / "counts"
    report = read_counts(folder / "bismark_cytosineReport.txt")
    assert report.to_numpy().tolist()[:2] == [["chr10", 3000270, 17, 0], ["chr10", 3000270, 12, 1]]
    assert len(report) == 4
    table, raw = (read(folder / "test1.myCpG.txt") for read in (read_counts, pd.read_table))
    assert list(100 * table["methylated"] / raw["coverage"]) == pytest.approx(
        raw["freqC"], abs=0.01
    )
    assert list(table["start"] + 1 + (raw["strand"] == "R")) == list(raw["base"])


def test_chromosome_spellings_share_a_key():
    assert {chromosome_key(name) for name in ["chr1", "1", "Chr1"]} == {"1"}
    assert chromosome_key("chrM") == chromosome_key("MT")
