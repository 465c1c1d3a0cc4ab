import pytest

from clockbook.genes import clock_genes
from clockbook.study import Study

CPGS = [f"cg{number:08}" for number in range(12)]


def test_chosen_cpgs_get_their_genes_and_only_candidates_are_the_background(tmp_path):
    rows = "".join(f"{cpg},GENE{number}\n" for number, cpg in enumerate(CPGS))
    (tmp_path / "genes.csv").write_text("IlmnID,UCSC_RefGene_Name\n" + rows)
    (tmp_path / "sets.gmt").write_text("first\tabout\tGENE0\tGENE1\tGENE2\tGENE11\n")
    study = Study(probe_genes=tmp_path / "genes.csv", gene_sets=tmp_path / "sets.gmt")
    genes, functions = clock_genes(CPGS[:2], CPGS[:10], study)
    assert genes.to_dict() == {CPGS[0]: "GENE0", CPGS[1]: "GENE1"}
    assert functions["p"].tolist() == pytest.approx([3 / 10 * 2 / 9])


def test_without_an_annotation_both_are_empty():
    assert all(part.empty for part in clock_genes(CPGS[:2], CPGS, Study()))
