"""Downloads, against a server on the loopback interface with files in GEO's layouts."""

import gzip
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from clockbook import load_cohort
from clockbook.datasets import resuming
from clockbook.datasets.downloads import download
from clockbook.datasets.geo import PAPERS_FULL, resolve
from clockbook.errors import InputError
from clockbook.study import ArraySource, Study

BODY = bytes(range(256)) * 40
CPGS = ["cg00000029", "cg00000108"]


class Handler(BaseHTTPRequestHandler):
    """Serve `server.files`. Each request first takes a mishap, if any, from `server.mishaps`."""

    def do_GET(self):
        self.server.ranges.append(self.headers["Range"])
        mishap = self.server.mishaps.pop(0) if self.server.mishaps else None
        if isinstance(mishap, int) or self.path not in self.server.files:
            return self.send_error(mishap or 404)
        body = self.server.files[self.path]
        etag, start = f'"{hash(body)}"', 0
        if self.headers["Range"] and self.headers["If-Range"] == etag and mishap != "no ranges":
            start = int(self.headers["Range"].strip("bytes=-"))
        if start >= len(body):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header("ETag", etag)
        self.send_header("Content-Type", "text/html" if mishap == "portal" else "application/gzip")
        self.send_header("Content-Length", str(len(body) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.end_headers()
        return self.wfile.write(body[start : start + 1000] if mishap == "cut" else body[start:])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.mishaps, server.ranges = {"/file": BODY}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("CLOCKBOOK_GEO_URL", server.url)
        monkeypatch.setenv("CLOCKBOOK_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(resuming, "PAUSES", (0, 0))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_broken_download_resumes_for_as_long_as_it_advances(server, tmp_path):
    server.mishaps = ["cut", 403, "cut", "cut", "cut"]
    assert download(f"{server.url}/file", tmp_path / "file").read_bytes() == BODY
    assert server.ranges == [None, *(f"bytes={n}000-" for n in (1, 1, 2, 3, 4))]
    download(f"{server.url}/file", tmp_path / "file")
    assert len(server.ranges) == 6


@pytest.mark.parametrize("change", ["nothing", "file", "no ranges"])
def test_a_later_run_completes_a_failed_download(server, tmp_path, change):
    server.mishaps = ["cut", 503, 503, change]
    with pytest.raises(InputError, match=f"{server.url}/file .HTTP 503.*put it in {tmp_path}"):
        download(f"{server.url}/file", tmp_path / "file")
    assert not (tmp_path / "file").exists()
    body = server.files["/file"] = BODY[::-1] if change == "file" else BODY
    assert download(f"{server.url}/file", tmp_path / "file").read_bytes() == body
    assert server.ranges[-1] == "bytes=1000-"


@pytest.mark.parametrize(("mishap", "message"), [(401, "HTTP 401"), ("portal", "a web page")])
def test_a_lasting_failure_is_not_retried_or_kept(server, tmp_path, mishap, message):
    server.mishaps = [mishap]
    with pytest.raises(InputError, match=message):
        download(f"{server.url}/file", tmp_path / "file")
    assert len(server.ranges) == 1 and not (tmp_path / "file").exists()


def publish(server, series, fields, *, titles="abc", table=None, names=()):
    """Publish three samples aged 30, 40 and 50, whose betas are their ages over 100.

    With `table`, a header and the format of a row, the betas go into the first of `names`.
    """

    def line(tag, values):
        return "\t".join([tag, *(f'"{value}"' for value in values)])

    accession = series.partition("-")[0]
    ids, folder = [f"GSM{accession[3:]}{i}" for i in range(3)], f"/{accession[:-3]}nnn/{accession}"
    lines = [
        line("!Series_title", ["A series"]),
        *(line("!Series_supplementary_file", [f"ftp://host/suppl/{name}"]) for name in names),
        line("!Sample_title", titles),
        line("!Sample_geo_accession", ids),
        # Each sample has its characteristics in another order.
        *(
            line(
                "!Sample_characteristics_ch1", [f"{k}: {fields[k][i]}" for i, k in enumerate(keys)]
            )
            for n in range(len(fields))
            for keys in [[list(fields)[(n + i) % len(fields)] for i in range(3)]]
        ),
        "!series_matrix_table_begin",
        line('"ID_REF"', ids),
        *([] if names else [f'"{cpg}"\t0.3\t0.4\t0.5' for cpg in CPGS]),
        "!series_matrix_table_end\n",
    ]
    files = {f"{folder}/matrix/{series}_series_matrix.txt.gz": lines}
    if table:
        rows = [table[1].format(cpg=cpg, n=n) for n, cpg in enumerate(CPGS, 1)]
        files[f"{folder}/suppl/{names[0]}"] = [table[0], *rows]
    server.files |= {path: gzip.compress("\n".join(text).encode()) for path, text in files.items()}


AGES = {"age": [30, 40, 50]}
PLAIN_TABLE = (",c,b,a", "{cpg},0.5,0.4,0.3")


def test_papers_full_loads_from_each_documented_layout(server):
    barcodes = [f"7786915023_R0{i}C02" for i in (1, 2, 3)]
    publish(server, "GSE40279", {"age (y)": AGES["age"], "gender": "FMF"})
    publish(server, "GSE42861", AGES | {"disease state": ["Normal", *["rheumatoid arthritis"] * 2]})
    publish(server, "GSE106648", AGES | {"disease status": ["Healthy control", *["MS case"] * 2]})
    publish(server, "GSE53740", AGES | {"diagnosis": ["Control", "FTD", "Unknown"]})
    publish(
        server,
        "GSE55763",
        AGES | {"dataset": ["population study"] * 2 + ["population study; technical replication"]},
        titles=[f"Peripheral blood, {barcode}" for barcode in barcodes],
        names=["GSE55763_normalized_betas.txt.gz"],
        table=(
            "ID_REF" + "".join(f"\t{barcode}\tDetection Pval" for barcode in barcodes[::-1]),
            "{cpg}\t0.5\t0\t0.4\t0\t0.3\t0",
        ),
    )
    publish(
        server,
        "GSE125105",
        AGES | {"diagnosis": ["control", "case", "case"]},
        titles=[f"genomic DNA from sample{n}" for n in (1, 2, 10)],
        names=["GSE125105_matrix_normalized.txt.gz"],
        table=(
            "ID_REF" + "".join(f"\tsample{n}\tsample{n}_DetectionPval" for n in (1, 10, 2)),
            "{n}\t{cpg}\t0.3\t0\t0.5\t0\t0.4\t0",
        ),
    )
    publish(
        server,
        "GSE72774",
        AGES | {"diseasestatus": ["control", "PD", "PD"]},
        names=["GSE72774_datBetaNormalized.csv.gz"],
        table=PLAIN_TABLE,
    )
    cohort = load_cohort(Study(arrays=tuple(map(resolve, PAPERS_FULL))))
    samples = cohort.samples
    np.testing.assert_allclose(cohort.betas(CPGS), np.outer(samples["age"], [0.01] * 2), rtol=1e-6)
    assert samples.groupby("source")["group"].agg(list).to_dict() == {
        "GSE40279": ["control"] * 3,
        "GSE55763": ["control"] * 2,
        "GSE42861": ["Normal", *["rheumatoid arthritis"] * 2],
        "GSE106648": ["control", *["multiple sclerosis"] * 2],
        "GSE72774": ["control", *["Parkinson's disease"] * 2],
        "GSE125105": ["control", *["depression"] * 2],
        "GSE53740": ["control", "tauopathy"],
    }
    assert set(samples["source"][samples["train"]]) == {"GSE40279"}
    assert set(samples["source"][samples["validation"]]) == {"GSE55763"}
    assert set(samples["source"][samples["shifts"]]) == {"GSE42861", "GSE106648", "GSE72774"}


def test_an_unknown_series_finds_its_one_table_of_betas(server, monkeypatch):
    names = ["GSE1234_processed.csv.gz", "GSE1234_RAW.tar", "GSE1234_matrix_signal.txt.gz"]
    publish(server, "GSE1234-GPL13534", AGES, names=names, table=PLAIN_TABLE)
    monkeypatch.setenv("CLOCKBOOK_GEO_URL", f"{server.url}/elsewhere")
    source = resolve(ArraySource(name="x", geo="gse1234-gpl13534"), base_url=server.url)
    assert (source.geo, source.betas.name) == (None, names[0])
    betas = load_cohort(Study(arrays=(source,))).betas(CPGS[:1])
    assert betas.iloc[:, 0].tolist() == pytest.approx([0.3, 0.4, 0.5])


@pytest.mark.parametrize(
    ("geo", "names", "message"),
    [
        ("../GSE1234", [], "is not a GEO series"),
        ("GSE4321", [], "Check the accession"),
        ("GSE1234", ["GSE1234_RAW.tar", "GSE1234\\..\\..\\betas.txt"], "no table of betas"),
        ("GSE1234", ["GSE1234_matrix_unprocessed.txt.gz"], "not clear in which"),
        ("GSE1234", ["GSE1234_matrix1.txt.gz", "GSE1234_matrix2.txt.gz"], "not clear in which"),
    ],
)
def test_a_series_that_cannot_be_used_says_why(server, geo, names, message):
    publish(server, "GSE1234", AGES, names=names)
    with pytest.raises(InputError, match=message):
        resolve(ArraySource(name="x", geo=geo))


@pytest.mark.parametrize(
    "names",
    [
        ["GSE1234_processed_signals.csv.gz", "GSE1234_unprocessed_signals.csv.gz"],
        ["GSE1234_Matrix_processed.csv.gz", "GSE1234_Matrix_Non-Processed.csv.gz"],
        ["GSE1234_betas.csv.gz", "GSE1234_processed_signals.csv.gz"],
    ],
)
def test_the_processed_table_is_the_one_picked(server, names):
    publish(server, "GSE1234", AGES, names=names, table=PLAIN_TABLE)
    assert resolve(ArraySource(name="x", geo="GSE1234")).betas.name == names[0]


def test_a_series_on_several_platforms_names_them(server):
    names = [f"GSE1234-GPL{number}_series_matrix.txt.gz" for number in (21145, 8490)]
    page = "".join(f'<a href="{name}">{name}</a>' for name in names)
    server.files["/GSE1nnn/GSE1234/matrix/"] = page.encode()
    with pytest.raises(InputError, match=r"has: 'GSE1234-GPL21145', 'GSE1234-GPL8490'\.$"):
        resolve(ArraySource(name="x", geo="GSE1234"))


def test_a_resumed_file_is_checked_whole_against_its_checksum(server, tmp_path):
    server.mishaps = ["cut"]
    path = download(f"{server.url}/file", tmp_path / "file", sha256=sha256(BODY).hexdigest())
    assert path.read_bytes() == BODY and server.ranges == [None, "bytes=1000-"]
    assert {file.suffix for file in tmp_path.glob("file.*")} <= {".lock"}
