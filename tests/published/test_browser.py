"""The built site in headless Chromium, served on loopback under a sub-path as GitHub Pages would.

Build the book first. CHROMIUM names a browser that is not on the path, and SITE another site.
"""

import os
import re
import shutil
import threading
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urldefrag

import pytest

from stablesysid.workflow import list_chapters

pytestmark = pytest.mark.browser

PROJECT = Path(__file__).resolve().parents[2]
SITE = Path(os.environ.get("SITE", PROJECT / "_build" / "html"))
PAGES = re.findall(r"(?:root|file): (\S+)", (PROJECT / "_toc.yml").read_text())
SUB_PATH = "/some/project/"

# MathJax shows an unknown macro in red, and passes over a formula whose braces do not match.
TEX_ERRORS = """() => [
    ...[...(window.MathJax?.startup?.document?.math ?? [])]
        .filter(item => item.typesetRoot.querySelector('mjx-merror, mjx-mtext[style*="red"]'))
        .map(item => item.math),
    ...[...document.querySelectorAll('.math')]
        .filter(element => !element.querySelector('mjx-container'))
        .map(element => element.textContent),
]"""


class Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        inside = path.startswith(SUB_PATH)
        return super().translate_path("/" + path.removeprefix(SUB_PATH) if inside else "/outside")

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def address():
    assert (SITE / "index.html").is_file(), "Build the site first: make book"
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=SITE)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{SUB_PATH}"
        server.shutdown()


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "Install Chromium, or set CHROMIUM to its path."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def tab(chromium, address):
    """A tab that fails its test after a script error, a missing file or an outside request."""
    tab = chromium.new_page(viewport={"width": 1400, "height": 900})
    tab.set_default_timeout(120_000)
    problems = []

    def refuse(route):
        problems.append(f"outside request: {route.request.url}")
        route.abort()

    tab.route(lambda url: not url.startswith(address), refuse)
    tab.on("pageerror", lambda error: problems.append(f"script error: {error}"))
    tab.on("response", lambda reply: reply.status < 400 or problems.append(f"missing: {reply.url}"))
    yield tab
    tab.close()
    assert problems == []


@cache
def anchors(page):
    return set(re.findall(r'\bid="([^"]+)"', page.read_text(encoding="utf-8")))


def is_broken(link, address):
    if not link.startswith(address):
        return link.startswith(("http://127.0.0.1", "file:"))
    path, anchor = map(unquote, urldefrag(link.removeprefix(address)))
    return not (SITE / path).is_file() or bool(anchor and anchor not in anchors(SITE / path))


@pytest.mark.parametrize("name", PAGES)
def test_page(tab, address, name):
    tab.goto(f"{address}{name}.html")
    tab.evaluate("async () => { await window.MathJax?.startup?.promise }")
    links = tab.evaluate("[...document.links].map(link => link.href)")
    prose = tab.evaluate("""() => {
        const copy = document.querySelector('article').cloneNode(true);
        copy.querySelectorAll('pre, code, .math, .mathjax_ignore').forEach(node => node.remove());
        return copy.textContent;
    }""")
    found = {
        "TeX errors": tab.evaluate(TEX_ERRORS),
        "markup left in the prose": re.findall(r".{0,30}(?:\$|:::|\{[\w:]+\}|\*\*).{0,30}", prose),
        "broken links": sorted({link for link in links if is_broken(link, address)}),
        "broken or undescribed images": tab.evaluate(
            "[...document.images].filter(i => !i.naturalWidth || /^$|_images/.test(i.alt))"
            ".map(i => i.src)"
        ),
    }
    tab.set_viewport_size({"width": 360, "height": 740})
    tab.evaluate("document.querySelectorAll('article details').forEach(box => box.open = true)")
    found["pixels too wide for a phone"] = tab.evaluate(
        "Math.max(0, document.documentElement.scrollWidth - innerWidth)"
    )
    assert {problem: cases for problem, cases in found.items() if cases} == {}


def test_the_address_of_the_site_leads_to_the_front_page(tab, address):
    tab.goto(address)
    tab.wait_for_url(f"{address}{PAGES[0]}.html")
    assert tab.locator("article h1").first.inner_text()


def test_search_finds_a_theorem(tab, address):
    tab.goto(f"{address}search.html?q=Theorem+11")
    found = tab.locator("#search-results a[href*='truncation.html']").first
    found.click()
    assert "Theorem 11" in tab.locator("#sattar-oymak-theorem-11").inner_text()


def test_every_chapter_offers_its_notebook():
    for chapter in list_chapters(PROJECT):
        name = chapter.path.relative_to(PROJECT).with_suffix("").as_posix()
        assert f"_sources/{name}.ipynb" in (SITE / f"{name}.html").read_text(encoding="utf-8")
        assert '"execution_count": 1' in (SITE / "_sources" / f"{name}.ipynb").read_text("utf-8")
