"""Layout in a real browser. Skipped where there is no Chromium."""

import json
import os
import re
import shutil
import subprocess
from html import escape

import pytest
from pypdf import PdfReader

from proxymine.report.assembly import render_html
from tests.report import records

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
MEASURE = """
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  return {
    sideways: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    cut_tables: all(".pm-table").filter(table => table.scrollWidth > table.clientWidth).length,
    pictures: all("svg").filter(picture => picture.getBoundingClientRect().height > 20).length,
  };
}));
"""
WORK = """
onload = () => {
  const page = document.querySelector("iframe").contentDocument, gaps = page.querySelector("#gaps table");
  const heading = [...gaps.querySelectorAll("th")].find(one => one.textContent.includes("Gap"));
  const orders = [0, 1].map(() => {
    heading.click();
    return [...gaps.tBodies[0].rows].map(row => row.cells[0].textContent.trim()[1]).join("");
  });
  document.body.textContent = JSON.stringify({orders});
};
"""
DESK, PHONE = 1000, 380
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")


def browse(file, *actions):
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *FLAGS.split(), *as_root, f"--user-data-dir={file.parent / 'profile'}", *actions]
    return subprocess.run([*command, file.as_uri()], capture_output=True, text=True, check=True, timeout=120).stdout


def test_long_and_non_latin_text_wraps(tmp_path):
    record = records.with_every_text(records.everything(), lambda text: f"{text} 世帯主の配偶者 زوجة {'W' * 150}")
    page = escape(render_html(record))
    frames = "".join(f'<iframe width="{width}" srcdoc="{page}"></iframe>' for width in (DESK, PHONE))
    harness = tmp_path / "harness.html"
    harness.write_text(f'<meta charset="utf-8"><script>{MEASURE}</script>{frames}', encoding="utf-8")
    desk, phone = json.loads(re.search(r"<body>(.*)</body>", browse(harness, "--dump-dom"))[1])
    assert desk == {"sideways": 0, "cut_tables": 0, "pictures": render_html(record).count("<svg")}
    assert desk["pictures"] > 5
    assert phone["sideways"] == 0


def test_page_one_prints_on_one_page(tmp_path):
    page, printed = tmp_path / "report.html", tmp_path / "printed.pdf"
    page.write_text(render_html(records.crowded()).split('<section id="gaps"')[0], encoding="utf-8")
    browse(page, f"--print-to-pdf={printed}", "--no-pdf-header-footer")
    first, second, *_ = (" ".join(one.extract_text().split()) for one in PdfReader(printed).pages)
    assert "Cautions about this run" in first
    assert "See section 2" in first and "It clears nothing" in first
    assert re.match(r"(Page 2 of \d+ )?Contents", second)


def test_tables_sort(tmp_path):
    gaps = tuple(records.gap(favoured, group=name) for name, favoured in (("a", 1344), ("b", 5000), ("c", 3000)))
    html = render_html(records.record(*records.separate(1), disparity=gaps))
    # The page's policy lets no other script run in it, so it is worked from a frame around it.
    frame = f'<iframe width="{DESK}" srcdoc="{escape(html)}"></iframe>'
    harness = tmp_path / "harness.html"
    harness.write_text(f'<meta charset="utf-8"><script>{WORK}</script>{frame}', encoding="utf-8")
    seen = json.loads(re.search(r"<body>(.*)</body>", browse(harness, "--dump-dom"))[1])
    assert seen == {"orders": ["acbM", "bcaM"]}
