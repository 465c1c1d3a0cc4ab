"""The program that `cram` runs: write a CRAM file's header, or all of it, as uncompressed BAM."""

import sys

if __name__ == "__main__":
    import pysam

    path, genome, part = sys.argv[1:]
    with (
        pysam.AlignmentFile(path, "rc", reference_filename=genome, check_sq=False) as cram,
        pysam.AlignmentFile("-", "wbu", template=cram) as bam,
    ):
        for record in cram.fetch(until_eof=True) if part == "records" else ():
            bam.write(record)
