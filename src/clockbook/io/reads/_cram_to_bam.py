"""The program that `cram` runs: write a CRAM file's header, or all of it, as uncompressed BAM."""

import sys

if __name__ == "__main__":
    import pysam

    path, genome, part = sys.argv[1:]
    # MD and NM tags are never read, so they need not be worked out.
    options = ["--uncompressed", "--no-PG", "--input-fmt-option", "decode_md=0", "-T", genome]
    pysam.view(*options, *["--header-only"] * (part == "header"), path, catch_stdout=False)
