import numpy as np
import pandas as pd
import pysam
import pytest

from clockbook.datasets.bam_writer import write_bam
from clockbook.datasets.read_simulator import PLANTED_SETS, simulate_reads
from clockbook.datasets.rrbs import UNCONVERTED, make_fragments, sequence_molecules
from clockbook.io.annotation import read_gene_sets, read_genes
from clockbook.reads.scores.heterogeneity import heterogeneity


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reads")
    simulate_reads(folder, seed=3, n_blood=16, n_stem_cells=1)
    return folder


def test_the_same_seed_gives_the_same_reads(tmp_path):
    files = []
    for number, seed in enumerate([1, 1, 2]):
        simulate_reads(tmp_path / str(number), seed=seed, n_blood=1, n_stem_cells=0)
        files.append((tmp_path / str(number) / "blood" / "blood_001.bam").read_bytes())
    assert files[0] == files[1] != files[2]


def test_each_kind_of_locus_changes_with_age_as_the_truth_says(folder):
    sheet, truth = pd.read_csv(folder / "blood.csv"), pd.read_csv(folder / "truth.csv")
    results = [heterogeneity(folder / file, threads=1) for file in sheet["file"]]

    def trend(tables):
        """Correlate the value at each fragment's first CpG with age, in the planted direction."""
        places = pd.MultiIndex.from_frame(truth[["chrom", "start"]])
        values = [table.set_index(["chrom", "start"])["value"].reindex(places) for table in tables]
        r = (
            pd.DataFrame(np.array(values))
            .dropna(axis=1)
            .loc[:, lambda x: x.std() > 0]
            .corrwith(sheet["age"])
        )
        return (r * truth["direction"].replace(0, 1)).groupby(truth["kind"]).mean()

    pdr = trend(result.pdr for result in results)
    mean = trend(
        r.counts.assign(value=lambda x: x.methylated / (x.methylated + x.unmethylated))
        for r in results
    )
    assert min(pdr["disorder"], mean["mean"]) > 0.55
    assert max(abs(mean["disorder"]), abs(mean["stable"]), abs(pdr["stable"])) < 0.1
    assert results[0].summary.conversion_rate == pytest.approx(1 - UNCONVERTED, abs=0.001)


def test_planted_gene_sets_are_rich_in_planted_genes(folder):
    truth, sets = pd.read_csv(folder / "truth.csv"), read_gene_sets(folder / "gene_sets.gmt")
    assert set(truth["gene"]) < set(read_genes(folder / "genes.bed")["gene"])
    for kind, name in PLANTED_SETS.items():
        assert len(sets[name] & set(truth["gene"][truth["kind"] == kind])) > 0.75 * len(sets[name])


@pytest.mark.parametrize("paired", [False, True])
def test_htslib_reads_the_files_and_their_bases_agree_with_their_tags(tmp_path, paired):
    rng = np.random.default_rng(0)
    fragments = make_fragments(np.repeat([0, 1], 5), np.tile(np.arange(1, 6) * 4090, 2), rng)
    rows, half = np.repeat(np.arange(10), 40), np.full(400, 0.5)
    reads = sequence_molecules(fragments, rows, half, half, rng, paired=paired)
    write_bam(bam := tmp_path / "reads.bam", fragments.chromosomes, [reads], order="coordinate")
    fragments.write_fasta(genome := tmp_path / "genome.fa")

    pysam.index(str(bam))  # fails unless sorted
    pysam.view(
        "-b", "-x", "XM", "-o", str(bare := tmp_path / "bare.bam"), str(bam), catch_stdout=False
    )
    tagged, called = heterogeneity(bam), heterogeneity(bare, reference=genome)
    assert tagged.summary.used == 400 * (1 + paired)
    assert tagged.summary == called.summary
    assert tagged.counts.equals(called.counts)
