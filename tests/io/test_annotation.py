import pandas as pd
import pytest

from clockbook.errors import InputError
from clockbook.io.annotation import read_gene_sets, read_genes, read_probe_genes, read_regions

GTF = 'chr1\tx\t{}\t{}\t{}\t.\t-\t.\tgene_id "G1"; gene_name "Abc1";\n'
ONE_GENE = {
    "gtf": "#!build\n" + GTF.format("gene", 101, 500) + GTF.format("exon", 101, 150),
    "gtf without gene records": GTF.format("exon", 101, 150) + GTF.format("exon", 400, 500),
    "gff3": "chr1\tx\tregion\t1\t900\t.\t+\t.\tID=1\n"
    "chr1\tx\tgene\t101\t500\t.\t-\t.\tID=g;Name=Abc1\n",
    "bed": "track name=x\nchr1\t100\t500\tAbc1\t0\t-\r\n\r\n",
    "bed with spaces": "chr1 100 500 Abc1 0 -\n",
    "bed from a spreadsheet": "chr1;100;500;Abc1;0;-\n",
    "bed from R": "chr1\t1e+02\t500\tAbc1\t0\t-\n",
    "table": "My genes\n\nSymbol;Chr;START;END;Strand\nAbc1;chr1;100;500;-\n",
    "biomart": "Chromosome/scaffold name,Gene start (bp),Gene end (bp),Strand,Gene name\n"
    + "chr1,101,500,-1,Abc1\n" * 2,
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "file").write_text(text, newline="")
        return tmp_path / "file"

    return save


@pytest.mark.parametrize("form", ONE_GENE)
def test_every_form_gives_the_same_gene(saved, form):
    assert read_genes(saved(ONE_GENE[form])).to_numpy().tolist() == [
        ["chr1", 100, 500, "-", "Abc1"]
    ]


def test_real_gtf(shared):
    genes = read_genes(shared / "formats" / "mouse_chr1.gtf.gz")
    assert len(genes) == 2027
    assert genes.set_index("gene").loc["Xkr4"].tolist() == ["1", 3205900, 3671498, "-"]


def test_r_table_with_a_row_per_transcript(tmp_path):
    import rdata

    columns = [
        "Chromosome.scaffold.name",
        "Gene.start..bp.",
        "Gene.end..bp.",
        "Strand",
        "Gene.name",
    ]
    table = pd.DataFrame([["MT", 11, 20, 1, "mt-Tp"]] * 2, columns=columns)
    table = table.astype({columns[0]: object, columns[4]: object}).set_axis(
        pd.Index(columns, dtype=object), axis=1
    )
    rdata.write_rda(tmp_path / "genes.RData", {"genes": table})
    assert read_genes(tmp_path / "genes.RData").to_numpy().tolist() == [
        ["MT", 10, 20, "+", "mt-Tp"]
    ]


def test_regions_need_no_names(saved):
    assert read_regions(saved("1\t5\t9\n")).to_numpy().tolist() == [["1", 5, 9]]


@pytest.mark.parametrize("genes", ["A\tB\t", "A,B", "A,1.0\tB,0.5", '"A, B"'])
def test_gene_sets_in_standard_and_joined_forms(saved, genes):
    assert read_gene_sets(saved(f"growth, fast\tNA\t{genes}\n\n")) == {"growth, fast": {"A", "B"}}


def test_gene_sets_saved_as_csv(saved):
    sets = read_gene_sets(saved('"growth, fast",NA,A,B\nrest,NA,C,\n'))
    assert sets == {"growth, fast": {"A", "B"}, "rest": {"C"}}


def test_real_gene_ontology(downloads):
    gene_sets = read_gene_sets(downloads / "annotation" / "go_biological_process.gmt")
    assert len(gene_sets) > 6000
    assert len(gene_sets["2-oxoglutarate metabolic process (GO:0006103)"]) == 14


def test_probes_with_several_genes_or_none(saved):
    text = "IlmnID,UCSC_RefGene_Name\nCG00000001_TC21,A;A;B\ncg00000002,\ncg00000003,NA\n216,DNP\n"
    pairs = read_probe_genes(saved(text)).to_numpy().tolist()
    assert pairs == [["cg00000001", "A"], ["cg00000001", "B"]]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_genes, "chr1\t1\t5\n", "fourth column"),
        (read_genes, "chr1\t9\t5\tA\n", "ends before"),
        (read_genes, "chr1\t1\t5\tA\nchr1\tone\t5\tB\n", "line 2"),
        (read_genes, GTF.format("gene", 1, 5) + "chr1 gene\tx", "line 2"),
        (read_genes, "chrom,start,end,gene\n1,soon,5,A\n", "'soon'"),
        (read_genes, "", "empty"),
        (read_probe_genes, "cpg,weight\ncg1,2\n", "no column for 'gene'"),
        (read_gene_sets, "", "no gene set"),
        (read_gene_sets, "A\nB\n", "no gene set"),
    ],
)
def test_bad_files_are_refused_with_the_cause(saved, read, text, message):
    with pytest.raises(InputError, match=message):
        read(saved(text))
