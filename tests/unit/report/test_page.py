"""Setting names are rendered as code, and user-supplied names as escaped text."""

import re
from pathlib import Path

import pytest

from lesionflow.report.html.hints import SettingHint
from lesionflow.report.html.page import render_page
from lesionflow.report.html.section import Section


def render_in_every_text_field(text):
    """Render `text` as a finding, a note, a warning, a paragraph and a table cell."""
    section = Section("analysis", Path())
    section.add_finding(text, [text], [text])
    section.add_text(text)
    section.add_table("Caption", {"Finding": [text]})
    return render_page({"title": "Title", "seed": 0, "synthetic": []}, [section.data])


def find_code_spans(page):
    return re.findall("<code>(.*?)</code>", page)


@pytest.mark.parametrize("hint", SettingHint)
def test_setting_name_is_rendered_as_code(hint):
    page = render_in_every_text_field(f"Before. {hint} After.")
    assert find_code_spans(page) == [hint.split("`")[1]] * 5
    assert "`" not in page


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("`motor`", "`motor`"),
        ("`bootstrap`", "`bootstrap`"),
        ("unpaired`", "unpaired`"),
        ("`<b>x</b>`", "`&lt;b&gt;x&lt;/b&gt;`"),
        ("<code>x</code>", "&lt;code&gt;x&lt;/code&gt;"),
    ],
)
def test_user_supplied_name_stays_escaped_text(name, expected):
    page = render_in_every_text_field(f"No test was made of {name}: {SettingHint.BOOTSTRAP}")
    assert page.count(f"No test was made of {expected}: <code>bootstrap</code> is 0.") == 5
    assert find_code_spans(page) == ["bootstrap"] * 5
