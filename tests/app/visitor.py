"""Works the page by its labels, as a person would. Each action returns once the page has taken it in."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

PATIENCE = 120_000
TABLE, SAVED = "A spreadsheet, or", "A saved case"


@contextmanager
def chromium():
    driver = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs Chromium")
    with driver.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


class Visitor:
    def __init__(self, browser, address):
        self.page, self.faults = browser.new_page(viewport={"width": 1366, "height": 768}), []
        self.page.on("request", lambda sent: sent.url.startswith((address, "data:")) or self.faults.append(sent.url))
        self.page.on("response", lambda reply: reply.status < 500 or self.faults.append(reply.url))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.goto(address)

    def settle(self):
        self.page.locator("#page:not([aria-busy])").wait_for(timeout=PATIENCE)
        self.page.wait_for_load_state("domcontentloaded")

    def press(self, name):
        self.page.locator("button, a", has_text=name).first.click()
        self.settle()

    def step(self, name):
        self.page.get_by_role("navigation").get_by_text(name).click()
        self.page.locator("[aria-current]", has_text=name).wait_for()
        self.settle()

    def question(self, words):
        return self.page.locator(f'fieldset:has(> legend:has-text("{words}"))')

    def choose(self, question, *answers):
        for answer in answers:
            self.question(question).get_by_text(answer, exact=True).click()
            self.settle()

    def offered(self, question):
        return self.question(question).locator("label:visible > span").all_inner_texts()

    def chosen(self, question):
        return self.question(question).locator("label:has(:checked) > span").all_inner_texts()

    def tick(self, label):
        self.page.get_by_label(label, exact=True).click()
        self.settle()

    def type(self, label, text):
        field = self.page.get_by_role("textbox", name=label)
        field.fill(text)
        field.blur()
        self.settle()

    def bring(self, label, file):
        self.page.get_by_label(label).set_input_files(file)
        self.settle()

    def sees(self, words):
        self.page.get_by_text(words).filter(visible=True).first.wait_for(timeout=PATIENCE)

    def text(self):
        return " ".join(self.page.locator("main").inner_text().split())

    def download(self, name):
        with self.page.expect_download(timeout=PATIENCE) as arriving:
            self.page.get_by_role("link", name=name).first.click()
        arriving.value.save_as(file := Path(arriving.value.suggested_filename))
        return file

    def run(self, button="#run"):
        """Starts a run, and waits for its result or its question."""
        if button == "#run":
            self.step("What else you have")
        self.page.locator(button).click()
        self.settle()
        self.page.wait_for_url(lambda url: "waiting" not in url, timeout=PATIENCE)
        self.settle()

    def report(self):
        return self.page.frame_locator("iframe").locator("main").inner_text(timeout=PATIENCE)
