"""Reading a report and a summary as their reader would."""

import base64
import io
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

from rich.console import Console

from goldcheck.report.html import render_report
from goldcheck.report.layout import chapters
from goldcheck.report.markdown import pages
from goldcheck.report.terminal import print_summary


class Page(HTMLParser):
    """`text` is what shows, on one line. `tags` has each element's name and attributes."""

    def __init__(self, results):
        super().__init__()
        self.html, self.tags, self._pieces = render_report(results), [], []
        self.feed(self.html)
        self.text = " ".join(" ".join(self._pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.lasttag not in ("style", "title"):
            self._pieces.append(data)

    def plot_texts(self):
        """For each plot, the strings that it holds as text."""
        sources = [attrs["src"].split(",")[1] for tag, attrs in self.tags if tag == "img"]
        plots = [ElementTree.fromstring(base64.b64decode(source)) for source in sources]
        return [[text.text for text in plot.iterfind(".//{*}text")] for plot in plots]


def summary(results):
    """Printed by a console with markup on, which the summary must withstand."""
    console = Console(file=io.StringIO(), width=1000, color_system=None)
    print_summary(results, console)
    return console.file.getvalue()


def findings(results):
    return {chapter.name: chapter.findings for chapter in chapters(results) if chapter.findings}


def in_order(text, *phrases):
    places = [text.index(phrase) for phrase in phrases]
    return places == sorted(places)


def everywhere(results):
    """The page, the summary and the Markdown, each as its reader sees it."""
    markdown = re.sub(r"\\(.)", r"\1", "\n".join(pages(results).values()))
    return [Page(results).text, summary(results), markdown]
