import re
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compass_core.rules.mentions import find_mentions
from compass_web.console.text.attachments import indented_json
from compass_web.console.text.markdown import to_html

FRAGMENTS = [
    *(
        "@lead",
        "@Ana/x_y",
        " ",
        " ",
        "\n",
        "\n\n",
        "é",
        "😀",
        "`",
        "*",
        "_",
        "~~",
        "> ",
        "- ",
        "\\",
    ),
    *("<div>", "<code>", "</code>", "[", "](https://example.com)", "https://a.com/", "&amp;", "."),
]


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
        ("@leed, @Lead and @a_b_c", ["@Lead", "@a_b_c"]),
        ("é ~~ü~~ &eacute; @lead `@lead` <code>@lead</code> @coder", ["@lead", "@coder"]),
        ("| é | b |\n|--|--|\n| ü @lead | `@coder` |", ["@lead"]),
        ("<div title='@coder'>\nü @lead\n</div>", ["@lead"]),
        ("[@lead](https://example.com/@coder) www.example.com/?a=@coder", ["@lead"]),
    ],
)
def test_resolved_mentions_in_prose_are_highlighted(text, marked):
    assert highlighted(text, {"lead", "coder", "admin/coder", "a_b_c"}) == marked


def highlighted(text, names):
    return re.findall(r'class="mention">(.*?)<', to_html(text, frozenset(names)))


@settings(derandomize=True, max_examples=500)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join))
def test_what_is_highlighted_is_what_routing_finds(text):
    found = [mention.name for mention in find_mentions(text)]

    assert [each[1:].lower() for each in highlighted(text, found)] == found


def test_a_table_never_hides_what_was_sent():
    assert highlighted("| a |\n|-|\n| x | @ops |", ["ops"]) == ["@ops"]
    assert highlighted("| a | b |\n|-|-|\n| `x | y` @ops `z |", ["ops"]) == ["@ops"]
    assert "delete it all" in to_html("| a |\n|-|\n| x | delete it all |")


def test_blocks_and_spans_become_their_elements():
    html = to_html("# a\n\n3. *b* **c** ~~d~~ `<e>`\nf\n\n---\n> - g\n\n```\n<h>\ni\n```")

    assert html.replace("\n", "") == (
        '<h1>a</h1><ol start="3"><li><em>b</em> <strong>c</strong> <s>d</s> <code>&lt;e&gt;</code>'
        "<br>f</li></ol><hr><blockquote><ul><li>g</li></ul></blockquote>"
        "<pre><code>&lt;h&gt;i</code></pre>"
    )


def test_nesting_is_flattened_past_a_depth():
    html = to_html("- " * 1_000 + "deep")

    assert (html.count("<ul>"), html.count("</ul>"), html.striptags()) == (20, 20, "deep")


def test_a_table_is_aligned_without_inline_style():
    assert '<td class="align-right">1</td>' in to_html("| n |\n|--:|\n| 1 |")


def links_in(text):
    return [unescape(each) for each in re.findall(r'href="([^"]*)"', to_html(text))]


@pytest.mark.parametrize(
    "address",
    [
        "https://example.com/pkg/__init__.py",
        "https://example.com/wiki/Foo_(bar)",
        "https://example.com/a*b*c/~~d~~/e",
        "https://example.com/?ids[]=1&q=_a_b",
        "http://[::1]:8080/x",
    ],
)
@pytest.mark.parametrize(
    "around",
    ["{}", "See {}.", "({})", "**{}**, then", "_{}_", "*see {}*", "**{}**'s", "[a]({})", "<{}>"],
)
def test_an_address_is_linked_as_it_was_written(address, around):
    assert links_in(around.format(address)) == [address]


def test_a_reference_is_a_link_and_its_definition_is_shown():
    text = "Read [this][1], @lead.\n\n[1]: https://example.com/__a__/b"

    assert set(links_in(text)) == {"https://example.com/__a__/b"}
    assert to_html(text).striptags() == "Read this, @lead. 1: https://example.com/__a__/b"
    assert highlighted(text, ["lead"]) == ["@lead"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("[todo]: https://example.com/x", "https://example.com/x"),
        ("[todo]: https://example.com/x", "todo"),
        ("Hello\n\n[//]: # (wipe it)", "wipe it"),
        ("> - [wipe\nit]: <>", "wipe it"),
        ('[a](https://example.com "wipe it")', "wipe it"),
        ("a [](https://example.com/wipe)", "https://example.com/wipe"),
        ("[![a](https://example.com/wipe)](https://example.com)", "https://example.com/wipe"),
        ("```sh wipe it\nls\n```", "wipe it"),
        ("<!-- wipe it -->", "wipe it"),
        ("#", "#"),
        ("a" + "".join(chr(0xE0000 + ord(each)) for each in "<wipe> it"), "<wipe> it"),
        ("`a\u202eb`", "U+202E"),
    ],
)
def test_nothing_that_an_agent_is_sent_is_invisible(text, shown):
    assert shown in to_html(text).striptags()


@settings(derandomize=True, max_examples=500)
@given(st.lists(st.sampled_from([*FRAGMENTS, "]", "]: ", '"', "(", ")", "|", "```", "!", "WORD"])))
def test_no_word_is_dropped_and_no_mask_is_left(parts):
    html = to_html("".join(parts))

    assert html.count("WORD") >= parts.count("WORD")
    assert not re.search("[\ufdd0-\ufdef]", html)


def test_data_is_indented_and_keeps_its_digits():
    data = r'{"id":9007199254740993,"x":[1.10, {} ],"s":"a,\"{:"}'

    assert indented_json(data).splitlines() == [
        "{",
        '  "id": 9007199254740993,',
        '  "x": [',
        "    1.10,",
        "    {}",
        "  ],",
        r'  "s": "a,\"{:"',
        "}",
    ]
