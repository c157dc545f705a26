"""Works the page by its labels, as a person would."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

PATIENCE = 120_000


@contextmanager
def chromium():
    driver = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs Chromium")
    with driver.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


class Visitor:
    def __init__(self, browser, address):
        self.page, self.faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
        self.page.on("request", lambda one: one.url.startswith((address, "data:")) or self.faults.append(one.url))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.goto(address)
        self.page.wait_for_function("window.Shiny?.shinyapp?.isConnected()")

    def press(self, name):
        self.page.get_by_role("button", name=name).click()

    def step(self, name):
        self.page.get_by_role("tab", name=name).click()

    def choose(self, question, answer):
        self.page.get_by_label(question).get_by_label(answer, exact=True).check()

    def bring(self, label, file):
        field = self.page.locator(".shiny-input-container", has_text=label)
        field.locator("input[type=file]").set_input_files(file)
        field.get_by_text("Upload complete").wait_for(state="attached")

    def sees(self, words):
        self.page.get_by_text(words).filter(visible=True).first.wait_for(timeout=PATIENCE)

    def download(self, name, folder="."):
        with self.page.expect_download(timeout=PATIENCE) as arriving:
            self.page.locator("a.shiny-download-link:not(.disabled)", has_text=name).click()
        arriving.value.save_as(file := Path(folder, arriving.value.suggested_filename))
        return file

    def run(self):
        self.step("What else you have")
        self.press("Run")

    def report(self):
        frame = self.page.frame_locator("iframe").locator("main")
        frame.wait_for(timeout=PATIENCE)
        return frame.inner_text()
