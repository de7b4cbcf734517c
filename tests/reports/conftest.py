import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest


class Page(HTMLParser):
    """The tags, URLs, text and figure labels of a report."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.urls, self.texts, self.figure_texts = set(), [], [], set()
        self.feed(html)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for name, value in attributes:
            if name in ("src", "href"):
                self.urls.append(value)
            if name == "src":
                image = ElementTree.fromstring(base64.b64decode(value.partition(",")[2]))
                self.figure_texts |= {node.text for node in image.iterfind(".//{*}text")}

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="session")
def parse_page():
    return Page
