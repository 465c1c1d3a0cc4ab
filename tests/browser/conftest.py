"""A built book, opened in Chromium from a folder as a colleague who was sent it would."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import sync_playwright

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def html(tmp_path_factory):
    """The committed edition, or the folder in CLOCKBOOK_HTML, zipped and unpacked elsewhere."""
    scratch = tmp_path_factory.mktemp("book")
    if not (built := os.environ.get("CLOCKBOOK_HTML")):
        program = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
        subprocess.run(
            [*program, "build", "-W", "-q", CHECKOUT, "--path-output", scratch], check=True
        )
        built = scratch / "_build" / "html"
    shutil.unpack_archive(shutil.make_archive(scratch / "sent", "zip", built), scratch / "html")
    return scratch / "html"


@pytest.fixture(scope="session")
def articles(html):
    """The text of each page, without the navigation around it, by file."""
    found = {
        path: BeautifulSoup(path.read_bytes(), "html.parser").select_one("article.bd-article")
        for path in sorted(html.rglob("*.html"))
        if not path.relative_to(html).parts[0].startswith("_")
    }
    return {path: article for path, article in found.items() if article}


@pytest.fixture(scope="session")
def chapters(articles):
    found = {path: article for path, article in articles.items() if path.parent.name == "chapters"}
    assert found
    return found


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium")
    assert program, "This test needs chromium on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(browser, html):
    """A tab that fails its test on any error in the console or request outside the book."""
    faults = []
    inside = (html.as_uri(), "data:")
    tab = browser.new_page(viewport={"width": 1280, "height": 800})
    tab.route(lambda url: url.startswith("http"), lambda route: route.abort())
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("request", lambda request: request.url.startswith(inside) or faults.append(request.url))
    yield tab
    tab.close()
    assert not faults
