import numpy as np
import pytest

from clockbook.chapters import read_scores
from clockbook.datasets.bam_writer import write_bam
from clockbook.datasets.rrbs import make_fragments, sequence_molecules
from clockbook.errors import Unsupported
from clockbook.plots import read_scores as plots
from clockbook.reads.score_behaviour import EXAMPLES, UNBIASED_PM, score_patterns
from clockbook.study import SequencingSource, Study


def analyse(folder, n_fragments, depth, *, mean=0.5):
    """Analyse a study whose sheet lists a count file, then reads with independent CpGs."""
    rng = np.random.default_rng(0)
    fragments = make_fragments(np.zeros(n_fragments, int), 500 * np.arange(1, n_fragments + 1), rng)
    rows = np.repeat(np.arange(n_fragments), depth)
    reads = sequence_molecules(fragments, rows, np.full(len(rows), mean), np.ones(len(rows)), rng)
    write_bam(folder / "b.bam", fragments.chromosomes, [reads], order="coordinate")
    (folder / "a.cov").write_text("chr1\t3\t3\t100\t1\t0\n")
    (folder / "sheet.csv").write_text("sample,age,file\na,30,a.cov\nb,40,b.bam\n")
    source = SequencingSource(name="clinic", samples=folder / "sheet.csv")
    return read_scores.analyse(Study(sequencing=[source]), read_scores.Parameters())


def prose(found):
    parts = ("answer", "describe_examples", "describe_file", "describe_relations", "describe_depth")
    return " ".join(sentence for part in parts for sentence in getattr(read_scores, part)(found))


def test_examples_share_a_mean_and_have_the_scores_worked_by_hand():
    scores = score_patterns(EXAMPLES)
    assert scores["mean"].eq(0.5).all()
    assert scores["pdr"].tolist() == [1, 0, 1, 0.875]
    assert scores["mhl"].tolist() == pytest.approx([(1 / 2 + 2 / 3) / 10, 0.5, 0.05, 0.1625])


@pytest.mark.parametrize(("n_fragments", "depth"), [(60, 100), (12, 3000)])
def test_thinning_finds_the_known_bias_of_pm_and_none_elsewhere(tmp_path, n_fragments, depth):
    found = analyse(tmp_path, n_fragments, depth)
    bias = found.bias[found.bias["depth"].between(5, 15)].groupby("score")
    pm = bias.get_group("pm")
    assert pm["thinned"].to_numpy() == pytest.approx((1 - 1 / pm["depth"]) * 15 / 16, abs=0.01)
    assert bias["bias"].mean()[[UNBIASED_PM, "pdr", "fdrp", "qfdrp"]].abs().max() < 0.015
    assert "sample b" in prose(found)
    assert "moves ME the most" in prose(found)


@pytest.mark.parametrize(("n_fragments", "depth", "mean"), [(1, 22, 0.5), (3, 60, 0)])
def test_a_tiny_or_uniform_file_gives_honest_prose_and_figures(tmp_path, n_fragments, depth, mean):
    found = analyse(tmp_path, n_fragments, depth, mean=mean)
    assert "nan" not in prose(found)
    assert "not estimable" not in prose(found)
    assert len(plots.plot_against_mean(found.sites).axes) == 6
    assert plots.plot_correlations(found.rho).axes[0].images


def test_shallow_reads_or_none_leave_the_chapter_out(tmp_path):
    with pytest.raises(Unsupported, match="10 usable reads"):
        analyse(tmp_path, 5, 4)
    with pytest.raises(Unsupported, match="file of reads"):
        read_scores.analyse(Study(), read_scores.Parameters())
