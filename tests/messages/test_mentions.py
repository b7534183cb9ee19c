import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compass_core.rules.handles import parse_reference
from compass_core.rules.mentions import find_mentions, mentions_in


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
        ("@ops/@dev", "ops dev"),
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
        ("请@scout 检查", "scout"),
        ("@scoutさん @ops님 โปรด@devดู ユーザー@db", "scout ops dev db"),
        ("请@scout检查一下README.md", "scout"),
        ("\uff20scout look", "scout"),
        ("\uff20\uff53\uff43\uff4f\uff55\uff54\uff0d\uff12", "scout-2"),
        ("@chief\u2010ops @chief\u2011ops @chief\u2013ops @chief\u2212ops", "chief-ops"),
        ("@chief\u200b-ops @chief-\u00adops \u2068@chief-ops\u2069.", "chief-ops"),
        ("@chief\u2043ops @chiefーops", "chief-ops"),
        ("见https://example.org/a\uff09@scout", "scout"),
        ("@scout—look", "scout"),
        ("@ana/@scout look", "ana scout"),
        ("@scout...look, so...@ops…now", "scout ops"),
        ("@scout/core", "scout/core"),
        ("> the build is red\n@scout look", "scout"),
        ("> @ops is\r\nred, **@scout**\r\n> @dev", "scout"),
        ("- > @ops\n  @scout", "scout"),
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
        "é@ops e\u0301@ops",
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
        "> a `span\n@ops` that runs on",
        "> a\n> > b\n> @ops",
        "1. > a\n   > @ops",
        "@\u200bops",
        "node_modules/@ops/@dev",
        "请发给ana@ops.example谢谢 ana\uff20ops.example",
        "`\uff20ops` &#xff20;ops \\\uff20ops",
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
    "filler",
    [
        "@",
        "a",
        "a.",
        ".",
        "@.",
        "a@",
        "[",
        "*a ",
        "`",
        "<",
        "<pre ",
        "://",
        "\\",
        "> ",
        "中@",
        "@a\u200b",
        "\n> 1",
        "@a/",
    ],
)
@pytest.mark.slow
def test_a_mention_is_found_beside_the_longest_repetitive_text(filler):
    assert "ops" in mentions_in(["@ops\n\n" + filler * (256 * 1024 // len(filler))])


HANDLES = st.from_regex(r"[a-z0-9]{1,5}([-_.][a-z0-9]{1,5}){0,2}", fullmatch=True)
BEFORE = ["", "see ", "(", "请", "は", "ดู", "「", "🎉", "hm...", "> quoted\n", "- ", "`x` "]
AFTER = ["", " go", ".", ",", "?", ")", "检查", "さん", "님", "...go", "…", "—go", "'s", "\n> q"]


@settings(derandomize=True, max_examples=400)
@given(
    HANDLES,
    st.sampled_from(BEFORE),
    st.sampled_from("@\uff20"),
    st.sampled_from("-\u2010\u2011\uff0d"),
    st.sampled_from(AFTER),
)
def test_a_mention_names_its_whole_handle_however_it_is_typed(handle, before, sign, dash, after):
    text = before + sign + handle.replace("-", dash) + after

    assert list(find_mentions(text)) == [(handle, len(before), 1 + len(handle))]
    assert mentions_in([f"```\n{text}\n```", "> " + text.replace("\n", "\n> ")]) == set()


@settings(derandomize=True, max_examples=400)
@given(
    st.text(
        st.sampled_from("@\uff20ab1./-\u2010\u200b >\n`中é\u0301") | st.characters(codec="utf-8"),
        max_size=20,
    )
)
def test_whatever_is_found_stands_at_a_sign_and_could_be_a_handle(text):
    for name, start, _ in find_mentions(text):
        assert text[start] in "@\uff20"
        assert str(parse_reference(name)) == name
