"""The book works as a document: on paper, on a phone, and from a folder with no network."""

import csv
import json
import re
import subprocess
import unicodedata
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pytest

PRINTED = (4, 8, 15)
SETTLE = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
MEASURE = """() => {
  const page = document.querySelector("article").getBoundingClientRect();
  const sticksOut = (e) => {
    const box = e.getBoundingClientRect();
    const clipped = e.scrollWidth > e.clientWidth + 4;
    return clipped || box.left < page.left - 1 || box.right > page.right + 1;
  };
  const tables = [...document.querySelectorAll("article table")].map((table) => {
    const frame = table.parentElement;
    const left = () => table.rows[table.rows.length - 1].cells[0].getBoundingClientRect().left;
    const before = left();
    frame.scrollLeft = frame.scrollWidth;
    return {
      name: table.rows[0].innerText,
      scrolls: frame.scrollLeft > 1,
      saysSo: /scroll/i.test(frame.previousElementSibling.innerText)
        && frame.previousElementSibling.checkVisibility(),
      keepsFirst: Math.abs(left() - before) < 2,
      firstShare: table.rows[0].cells[0].offsetWidth / frame.clientWidth,
    };
  });
  return {
    tables,
    cut: [...document.querySelectorAll("article math")].filter(sticksOut).map((m) => m.textContent),
    spill: document.documentElement.scrollWidth - innerWidth,
  };
}"""


def squeeze(text):
    return re.sub(r"\s", "", unicodedata.normalize("NFKC", text))


def visit(tab, path):
    tab.goto(path.as_uri())
    tab.evaluate(SETTLE)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_printing_keeps_every_row_and_column(tab, chapters, tmp_path, theme):
    printed = [
        path for path in chapters if path.name.startswith(tuple(f"{n:02}_" for n in PRINTED))
    ]
    assert printed
    tab.emulate_media(color_scheme=theme)
    for path in printed:
        visit(tab, path)
        assert tab.get_attribute("html", "data-theme") == theme
        tab.pdf(path=tmp_path / "page.pdf", format="A4", margin={"left": "2cm", "right": "2cm"})
        command = ["pdftotext", "-raw", tmp_path / "page.pdf", "-"]
        paper = squeeze(subprocess.check_output(command, encoding="utf-8"))
        rows = Counter(squeeze(row.text) for row in chapters[path].select("tr"))
        assert rows
        assert paper.startswith(squeeze(chapters[path].h1.text.removesuffix("#")))
        assert [row for row, n in rows.items() if paper.count(row) < n] == [], path.name
        assert tab.get_attribute("html", "data-theme") == theme


def test_the_dark_theme_prints_dark_text(tab, chapters):
    tab.emulate_media(color_scheme="dark")
    visit(tab, next(path for path, article in chapters.items() if article.table))
    tab.evaluate(
        """addEventListener("beforeprint", () => {
          window.ink = getComputedStyle(document.querySelector("article td p")).color;
        })"""
    )
    tab.pdf(page_ranges="1")
    assert max(map(int, re.findall(r"\d+", tab.evaluate("ink"))[:3])) < 100


def test_every_download_is_in_the_folder(html, articles, chapters):
    kinds = Counter()
    for path, article in articles.items():
        for link in article.select("a[download]"):
            file = (path.parent / unquote(link["href"])).resolve()
            assert file.is_relative_to(html.resolve())
            content = file.read_bytes()
            kinds[file.suffix] += 1
            if file.suffix == ".pdf":
                assert content.startswith(b"%PDF")
            elif file.suffix == ".csv":
                assert len(set(map(len, csv.reader(content.decode().splitlines(True))))) == 1
            elif file.suffix == ".ipynb":
                assert not any(
                    "people" in c["metadata"]["tags"] for c in json.loads(content)["cells"]
                )
                assert not re.search(rb'[ "]/(home|tmp|Users|root)/', content), file.name
    assert kinds[".ipynb"] == len(chapters)
    assert kinds[".csv"]
    captions = [c for article in chapters.values() for c in article.select(".clockbook-caption")]
    figures = [caption for caption in captions if caption.text.strip().startswith("Figure")]
    assert figures
    assert all(caption.select('a[download][href$=".pdf"]') for caption in figures)


def test_a_click_downloads_a_table(tab, chapters):
    link = 'a[download][href$=".csv"]'
    path = next(path for path, article in chapters.items() if article.select(link))
    visit(tab, path)
    with tab.expect_download() as download:
        tab.locator(link).first.click()
    stored = path.parent / unquote(chapters[path].select_one(link)["href"])
    assert download.value.path().read_bytes() == stored.read_bytes()


def only_in_tables(chapters, heading, pattern):
    """Find a word under such a heading that its page has nowhere but in tables."""
    for path, article in chapters.items():
        prose = " ".join(text for text in article.strings if not text.find_parent("table")).lower()
        for table in article.select("table"):
            for place, name in enumerate(table.select("th"), start=1):
                cells = (
                    table.select(f"td:nth-child({place})") if re.match(heading, name.text) else []
                )
                for word in re.findall(pattern, " ".join(cell.text for cell in cells)):
                    if word.lower()[:-2] not in prose:  # Search goes by a word's stem.
                        return path, word
    pytest.fail(f"No word like {pattern} under a heading like {heading!r} is in tables alone.")


@pytest.mark.parametrize(
    ("heading", "pattern"),
    [("Clock", r"\b[A-Z][A-Za-z]{5,}"), ("", r"\bcg\d{8}"), ("Disease|[Gg]roup", r"[A-Za-z]{7,}")],
    ids=["clock", "cpg", "group"],
)
def test_search_finds_words_in_tables(tab, html, chapters, heading, pattern):
    path, word = only_in_tables(chapters, heading, pattern)
    tab.goto(f"{(html / 'search.html').as_uri()}?q={word}")
    tab.get_by_text(re.compile("Search finished|did not match")).wait_for()
    links = tab.locator("ul.search a").evaluate_all("(links) => links.map((a) => a.href)")
    assert path in [Path(url2pathname(urlsplit(link).path)) for link in links], word


def test_every_page_fits_a_desktop_and_a_phone(tab, articles):
    n_scrolling = 0
    for path in articles:
        tab.set_viewport_size({"width": 1280, "height": 800})
        visit(tab, path)
        wide = tab.evaluate(MEASURE)
        assert [table["name"] for table in wide["tables"] if table["scrolls"]] == [], path.name

        tab.set_viewport_size({"width": 390, "height": 800})
        tab.evaluate(SETTLE)
        tab.evaluate(SETTLE)
        narrow = tab.evaluate(MEASURE)
        for table in narrow["tables"]:
            assert table["saysSo"] == table["scrolls"], (path.name, table)
            if table["scrolls"]:
                n_scrolling += 1
                assert table["keepsFirst"] and table["firstShare"] < 0.6, (path.name, table)
        for screen in (wide, narrow):
            assert screen["cut"] == [], path.name
            assert screen["spill"] <= 0, path.name
    assert n_scrolling


@pytest.mark.parametrize(
    "ascending",
    [
        ["150 bp", "900 bp", "1,000 bp", "12,000 bp", "Chosen in training"],
        ["0", "<1", "1", "2", "10", ">10"],
        ["−1.20 (−2.00 to −0.40)", "−0.16 (−0.24 to −0.07)", "−0.09 (−1 to 1)", "+0.04 (0 to 1)"],
        ["<1e-300", "7e-18", "4e-04", "0.0012", "0.34", "1.0"],
        ["0.5%", "5%", "12%", "100%"],
        ["chr2", "chr10", "chrX"],
    ],
    ids=["sizes", "bounds", "intervals", "p", "shares", "names"],
)
def test_columns_sort_by_value_with_gaps_last(tab, chapters, ascending):
    visit(tab, next(path for path, article in chapters.items() if article.select("tr + tr")))
    table = tab.locator("article table:has(tr + tr)").first
    table.locator("tbody").evaluate(
        """(body, texts) => {
          body.replaceChildren();
          for (const text of texts) body.insertRow().insertCell().textContent = text;
        }""",
        [*ascending[1::2], "–", *ascending[::2]],
    )
    for expected in (ascending, ascending[::-1]):
        table.locator("th").first.click()
        assert table.locator("td").all_text_contents() == [*expected, "–"]
