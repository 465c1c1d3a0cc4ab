"""BAM and SAM decoding, against pysam on sound files, and on damaged ones."""

import gzip
import random
import struct

import pysam
import pytest

from clockbook.errors import InputError
from clockbook.io.reads import bam, sam
from clockbook.io.reads.kinds import BAM_END
from clockbook.io.reads.records import TAGS
from clockbook.reads.scores.heterogeneity import heterogeneity

HEADER = "@SQ\tSN:chr1\tLN:9000\n@SQ\tSN:chr2\tLN:9000\n"
OTHER_TAGS = [
    "NM:i:3",
    "AS:i:-300",
    "XO:i:70000",
    "de:f:0.5",
    "ML:B:C,1,0",
    "fi:B:f,1.5",
    "h0:H:1A",
]


def random_sam(seed, n_reads):
    rng, lines = random.Random(seed), []
    for number in range(n_reads):
        cigar = [(rng.randint(1, 40), kind) for kind in "M" + "".join(rng.sample("IDN=X", 2)) + "S"]
        length = sum(size for size, kind in cigar if kind not in "DN")
        bases, marks = ("".join(rng.choices(letters, k=length)) for letters in ("ACGTN", "..zZh"))
        tags = [f"XM:Z:{marks}", "XG:Z:CT", *rng.sample([*OTHER_TAGS, "YZ:A:+", "ZS:Z:"], 4)]
        fields = [f"read{number}", rng.choice([0, 16, 99, 147]), rng.choice(["chr1", "chr2"])]
        fields += [rng.randint(1, 50), rng.choice([0, 42, 255])]
        fields += ["".join(f"{size}{kind}" for size, kind in cigar), "*", 0, 0]
        fields += [rng.choice([bases, bases, "*"]), "*", *rng.sample(tags, len(tags))]
        lines.append("\t".join(map(str, fields)) + "\n")
    return HEADER + "".join(lines)


def as_bam(text, folder):
    (source := folder / "source.sam").write_text(text)
    pysam.view("-b", "--no-PG", "-o", str(folder / "reads.bam"), str(source), catch_stdout=False)
    return folder / "reads.bam"


def texts(column):
    spans = zip(column.start, column.size, strict=True)
    return [column.data[start : start + size].tobytes().decode() for start, size in spans]


@pytest.mark.parametrize("chunk_bytes", [50, 3000, 1 << 22])
@pytest.mark.parametrize("kind", ["bam", "sam"])
def test_every_field_equals_pysams(tmp_path, monkeypatch, kind, chunk_bytes):
    monkeypatch.setattr({"bam": bam, "sam": sam}[kind], "CHUNK_BYTES", chunk_bytes)
    path = as_bam(random_sam(chunk_bytes, 60), tmp_path)
    file = bam.open_bam(path) if kind == "bam" else sam.open_sam(tmp_path / "source.sam")
    found = []
    for batch in file.batches:
        numbers = batch.flag, batch.chrom, batch.position, batch.mapq, *batch.cigars[:2]
        strings = batch.names, batch.bases(), *batch.tags.values()
        found += zip(*numbers, *map(texts, strings), strict=True)

    expected = []
    with pysam.AlignmentFile(path) as reads:
        for read in reads:
            tags = {name: value for name, value in read.get_tags() if isinstance(value, str)}
            numbers = read.flag, read.reference_id, read.reference_start, read.mapping_quality
            sizes = read.infer_query_length(), read.reference_length
            strings = read.query_name, read.query_sequence or "", *(tags.get(t, "") for t in TAGS)
            expected.append((*numbers, *sizes, *strings))
    assert found == expected
    assert file.chromosomes == {"chr1": 9000, "chr2": 9000}


@pytest.mark.parametrize(
    "tail", [b"\0", b"X", b"XY", b"XYZ", b"XYZopen", b"XYi\1", b"XY?\1", b"XYBi\xff\xff\xff\x7f"]
)
def test_stray_bytes_after_a_records_tags_are_refused(tmp_path, tail):
    path = as_bam(HEADER, tmp_path)
    header = gzip.decompress(path.read_bytes())
    record = gzip.decompress(as_bam(random_sam(0, 1), tmp_path).read_bytes())[len(header) :]
    broken = struct.pack("<i", len(record) - 4 + len(tail)) + record[4:] + tail
    path.write_bytes(gzip.compress(header + record + broken + record) + BAM_END)
    with pytest.raises(InputError, match=r"reads\.bam is truncated or damaged: record 2 "):
        heterogeneity(path)


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data))
        new = [
            rng.randbytes(1),
            b"\0",
            b"\t",
            b"\n",
            b"\xff" * 4,
            b"\xff\xff\xff\x7f",
            b"9" * 9,
            b"",
        ]
        piece = rng.choice(new)
        data[at : at + rng.choice([len(piece), len(piece), 0, 1])] = piece
    return bytes(data)


@pytest.mark.parametrize("kind", ["bam", "sam"])
def test_a_garbled_file_with_valid_checksums_is_scored_or_refused_by_name(tmp_path, kind):
    text, rng, messages = random_sam(0, 6), random.Random(0), []
    data = text.encode() if kind == "sam" else gzip.decompress(as_bam(text, tmp_path).read_bytes())
    path = tmp_path / "garbled"
    for _ in range(150):
        path.write_bytes(gzip.compress(mutate(data, rng)) + BAM_END)
        try:
            heterogeneity(path, min_depth=1)
        except InputError as error:
            messages.append(str(error))
    assert len(messages) > 50
    assert all(str(path) in message and "\n" not in message for message in messages)
