import base64
from html.parser import HTMLParser

import numpy as np

from fact_filter.display.page import Page, format_value, literal, new_figure, one_in

NASTY = '"><script>alert(1)</script> & $x_{$'


class Parts(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = {}, []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] = dict(attributes)

    def handle_data(self, text):
        self.texts.append(text)


def test_text_stays_text_and_pictures_are_inside():
    page, figure = Page(NASTY), new_figure(3, 1)
    figure.suptitle(literal(NASTY))
    for add in page.heading, page.answer, page.text, page.note, page.code:
        add(NASTY)
    page.headline({NASTY: NASTY})
    page.table([NASTY], [[NASTY]])
    page.figure(figure, NASTY)
    parts = Parts(page.html())
    assert parts.texts.count(NASTY) == 12
    assert not {"script", "link"} & parts.tags.keys()
    assert parts.tags["img"]["alt"] == NASTY
    assert (
        base64.b64decode(parts.tags["img"]["src"].removeprefix("data:image/png;base64,"))[1:4]
        == b"PNG"
    )


def test_commands_are_set_as_code_and_no_axis_has_an_offset():
    page, figure = Page("A report"), new_figure()
    page.text("Run `track <b>` first.")
    assert "<p>Run <code>track &lt;b&gt;</code> first.</p>" in page.html()
    (axes := figure.subplots()).plot([29.9937, 29.9938], [1, 2])
    page.figure(figure, "")
    assert axes.xaxis.get_offset_text().get_text() == ""


def test_numbers():
    values = [1234567, np.float32(0.12345), 999.7, 12345.6, np.nan, None, True, np.inf]
    expected = ["1,234,567", "0.123", "1,000", "12,346", "\N{EN DASH}", "\N{EN DASH}", "yes", "inf"]
    assert list(map(format_value, values)) == expected
    assert list(map(one_in, [9.98e-5, 0.0194, 0.4, 0])) == [
        "1 in 10,000",
        "1 in 52",
        "1 in 2.5",
        "none",
    ]
