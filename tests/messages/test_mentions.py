import pytest

from compass_core.rules.mentions import mentions_in


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@ops restart it", "ops"),
        ("over to @OPS!", "ops"),
        ("that is for @ops...", "ops"),
        ("@ops- or @dev_", "ops dev"),
        ("@build-2.x_y is red", "build-2.x_y"),
        ("@a_b_c and @d\\_e", "a_b_c d_e"),
        ("@Ana/Ops, please", "ana/ops"),
        ("@ops/ and then", "ops"),
        ("@ops/@dev", "ops"),
        ("@ops,@dev;@ops", "ops dev"),
        ("[@ops] *@dev* __@db__", "ops dev db"),
        ("# @ops\r\n1. @dev\r\n   * @db", "ops dev db"),
        ("first\n@ops", "ops"),
        ("first\\\n@ops", "ops"),
        ("@everyone @agents @users @parent @reports", "everyone agents users parent reports"),
        ("[ask @ops](https://example.org/?by=@dev '@db')", "ops"),
        ("https://example.org/a @ops", "ops"),
        ("> old\n\n@ops new", "ops"),
        ("`code` @ops `more`", "ops"),
        ("an unclosed ` before @ops", "ops"),
        ("<summary>\n@ops look\n</summary>", "ops"),
        ("<b>@ops</b> <code>x</code> @dev", "ops dev"),
        ("«@ops» 🎉@dev ⚠️@db", "ops dev db"),
        ("done-@ops", "ops"),
        ("@www.ops", "www.ops"),
    ],
)
def test_mentions_are_found(text, expected):
    assert mentions_in([text]) == set(expected.split())


@pytest.mark.parametrize(
    "text",
    [
        "",
        "ops, without the sign",
        "@",
        "@ ops",
        "@-ops @.ops @_",
        "@a/b/c",
        "x@ops 9@ops path/@ops",
        "é@ops e\u0301@ops 中@ops",
        "@opsé @ops\u0301 @\u212aate",
        "\\@ops",
        "\\\\@ops",
        "&#64;ops &commat;dev",
        "`@ops` and ``a ` @dev``",
        "~~~sh\n@ops\n~~~",
        "```\n@ops, never closed",
        "text\n\n    @ops",
        "> @ops",
        "> a\n>> - @ops\n> @dev",
        "> a quote\n@ops that runs on",
        "- item\n  > @ops",
        "<https://example.org/?u=@ops>",
        "https://example.org/search?q=@ops&r=@dev",
        "www.example.org?q=@ops",
        "https://example.org/_a_?q=@ops",
        "[a](mailto:@ops) ![b](@dev)",
        "[a][r]\n\n[r]: https://example.org?u=@ops",
        "ana@ops.example <ana@dev.example>",
        "ana_@ops.example ana+@dev.example",
        "@ana@ops.example",
        "<a href='@ops'>a</a> <code>@dev</code>",
        "<pre>\n@ops\n</pre>",
    ],
)
def test_lookalikes_are_not_mentions(text):
    assert mentions_in([text]) == set()


def test_each_block_is_a_document_of_its_own():
    assert mentions_in(["```\n@ops", "@dev", "@d", "b"]) == {"dev", "d"}


@pytest.mark.parametrize(
    "filler", ["@", "a", "a.", ".", "@.", "a@", "[", "*a ", "`", "<", "<pre ", "://", "\\", "> "]
)
def test_a_mention_is_found_beside_the_longest_repetitive_text(filler):
    assert "ops" in mentions_in(["@ops\n\n" + filler * (256 * 1024 // len(filler))])
