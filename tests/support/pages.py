"""Reading a report as its reader would."""

from base64 import b64decode
from html.parser import HTMLParser


class Page(HTMLParser):
    """Its `text`, its `tags`, and its `pictures` as (media type, bytes). Anything from outside fails."""

    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.pictures = "", set(), []
        self.feed(html)
        assert not self.tags & {"script", "link", "a", "iframe", "object", "svg"}
        assert "url(" not in self.text
        assert "for research use" in self.text

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if source := dict(attributes).get("src"):
            assert source.startswith("data:image/")
            kind, data = source.removeprefix("data:image/").split(";base64,")
            self.pictures.append((kind, b64decode(data)))

    def handle_data(self, data):
        self.text += data

    def count(self, kind):
        return sum(its == kind for its, _ in self.pictures)


def page_at(path):
    return Page(path.read_text("utf-8"))
