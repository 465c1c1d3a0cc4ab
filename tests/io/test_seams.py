import pandas as pd
import pytest

from clockbook.errors import InputError
from clockbook.io.matrix import streaming as matrix_text
from clockbook.io.matrix.betas import read_betas, tidy_betas
from clockbook.io.matrix.store import open_betas

READERS = {
    "file": read_betas,
    "one probe": lambda path: read_betas(path, cpgs=[pd.read_csv(path).iloc[-1, 0]]),
    "store": open_betas,
    "frame": lambda path: tidy_betas(pd.read_csv(path, index_col=0)),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    "header", ["cpg,d,c,b,a", ",b,a,c,d", "d,c,b,a", "cpg,1,2,3,4", "marker,e,f,g,h"]
)
def test_probes_below_another_header_are_refused(tmp_path, monkeypatch, blood, reader, header):
    monkeypatch.setattr(matrix_text, "BATCH_CHARACTERS", 500)
    lines = blood.T.to_csv().splitlines()
    lines[700:700] = [header, *[""] * 600]
    (tmp_path / "betas.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="second header"):
        READERS[reader](tmp_path / "betas.csv")


def test_samples_below_another_header_are_refused(tmp_path, blood):
    (tmp_path / "betas.csv").write_text(blood.iloc[:2].to_csv() + blood.iloc[2:, ::-1].to_csv())
    with pytest.raises(InputError, match="line 4 is a second header"):
        read_betas(tmp_path / "betas.csv")


@pytest.mark.parametrize("reader", READERS)
def test_tables_side_by_side_must_agree_on_every_probe(tmp_path, blood, reader):
    left, right = blood.iloc[:2].T, blood.iloc[2:].T.iloc[[*range(798), 799, 798]]
    both = pd.concat([left.reset_index(), right.reset_index()], axis="columns")
    both.to_csv(tmp_path / "betas.csv", index=False)
    with pytest.raises(InputError, match="side by side"):
        READERS[reader](tmp_path / "betas.csv")
