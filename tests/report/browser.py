"""Headless Chromium, from the PATH, that asks nothing of the network on its own account."""

import base64
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from selenium import webdriver

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"),
)


@contextmanager
def chromium():
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("needs chromium and chromedriver on the PATH (Debian: chromium, chromium-driver)")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for flag in FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium refuses to start its sandbox as root
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def show(browser, page, width, height=900):
    """A window cannot be made as narrow as a phone, so the screen is emulated."""
    screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get(page.as_uri())


# Slanted labels have boxes that overlap while their letters do not.
_FAULTS = """
for (const details of document.querySelectorAll("details")) details.open = true;
const faults = [], screen = document.documentElement.clientWidth;
if (document.documentElement.scrollWidth > screen) faults.push("the page is wider than the screen");
for (const figure of document.querySelectorAll("figure")) {
  if (figure.scrollWidth > figure.clientWidth + 4) faults.push(`${figure.id} is cut off`);
  for (const svg of figure.querySelectorAll(".drawings > svg, .axis svg")) {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text")].map((text) => [text, text.getBoundingClientRect()]);
    const margin = svg.closest(".axis") ? 12 : 1;
    texts.forEach(([text, a], index) => {
      const matrix = text.getScreenCTM();
      const size = parseFloat(getComputedStyle(text).fontSize) * Math.hypot(matrix.a, matrix.b);
      if (size < 10.5) faults.push(`${figure.id}: ${text.textContent} is ${size} px`);
      if (Math.max(frame.left - a.left, a.right - frame.right, frame.top - a.top, a.bottom - frame.bottom) > margin)
        faults.push(`${figure.id} clips ${text.textContent}`);
      if (/rotate\\(-60/.test(text.getAttribute("transform"))) return;
      for (const [other, b] of texts.slice(0, index))
        if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3)
          faults.push(`${figure.id}: ${text.textContent} covers ${other.textContent}`);
    });
  }
}
for (const box of document.querySelectorAll(".scroll")) {
  box.scrollLeft = box.scrollWidth;
  const name = box.querySelector("tbody tr:not(.heads) td")?.getBoundingClientRect();
  const id = box.firstElementChild.id;
  if (name && box.scrollLeft && (name.left < 0 || name.width > 0.6 * screen)) faults.push(`${id} loses its row names`);
  if (screen > 1000 && box.scrollLeft > 1) faults.push(`${id} is too wide`);
}
return faults;
"""


def layout_faults(browser):
    """Whatever is cut off, too small or covered, and tables that scroll without their row names or on a desk."""
    return browser.execute_script(_FAULTS)


def printed(browser, path):
    """The open page on A4 paper: each run of text, with its size in points."""
    if not shutil.which("pdftohtml"):
        pytest.skip("needs pdftohtml on the PATH (Debian: poppler-utils)")
    paper = {"paperWidth": 8.27, "paperHeight": 11.69, "printBackground": True}
    path.write_bytes(base64.b64decode(browser.execute_cdp_cmd("Page.printToPDF", paper)["data"]))
    command = ["pdftohtml", "-xml", "-i", "-stdout", "-zoom", "3", path]  # sizes come in whole numbers
    xml = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    sizes = {font: int(size) / 3 for font, size in re.findall(r'<fontspec id="(\d+)" size="(\d+)"', xml)}
    return [(re.sub("<.*?>", "", text), sizes[font]) for font, text in re.findall(r' font="(\d+)">(.*)</text>', xml)]
