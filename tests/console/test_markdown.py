import re

import pytest

from compass_web.console.markdown import to_html


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        "&lt;b&gt; &#60;i&#62; \\<u>",
        "[a](javascript:alert(1))",
        "[a](JAVA&#x53;CRIPT:alert(1))",
        "[a](data:image/png;base64,AAAA)",
        "[a](/sign-out)",
    ],
)
def test_what_is_not_safe_stays_text(text):
    assert re.findall(r"<(\w+)", to_html(text)) == ["p"]


def test_an_image_is_a_link_and_loads_nothing():
    html = to_html("![chart](https://example.com/a.png)")

    assert re.findall(r"<(\w+)", html) == ["p", "a"]
    assert "Image: chart" in html


def test_a_bare_address_is_a_link_that_cannot_leave_its_attribute():
    html = to_html('See https://example.com/?a="b&c=d.')

    assert re.findall(r'href="([^"]*)"', html) == ["https://example.com/?a=&#34;b&amp;c=d"]


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("@lead, ask **@admin/coder**.", ["@lead", "@admin/coder"]),
        ("`@lead` a@example.com https://example.com/@lead \\@lead", []),
        ("> @lead said\n\n@coder", ["@coder"]),
    ],
)
def test_mentions_in_prose_are_highlighted(text, marked):
    assert re.findall(r'class="mention">(.*?)<', to_html(text)) == marked


def test_a_table_is_aligned_without_inline_style():
    assert '<td class="align-right">1</td>' in to_html("| n |\n|--:|\n| 1 |")
