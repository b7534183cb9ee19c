"""Code, paths and every language, through PostgreSQL's own matching."""

import unicodedata

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from compass_core.rules.search_words import STOP_WORDS, indexed_text, parsed_query

URL = "https://ci.example.org/runs/812?step=lint&x=1#L4"


@pytest.fixture(scope="module")
def scalar(store):
    def run(sql, **parameters):
        with store.transaction(None) as conn:
            return conn.scalar(sa.text(sql), parameters)

    return run


@pytest.fixture(scope="module")
def finds(scalar):
    match = "SELECT to_tsvector('english', :text) @@ to_tsquery('english', :query)"
    return lambda query, text: scalar(match, text=indexed_text(text), query=parsed_query(query))


@pytest.mark.parametrize(
    ("query", "text", "near_miss"),
    [
        (URL, f"See <{URL}>.", URL.replace("812", "813")),
        ("ledger.py:42", "Traceback: app/ledger.py:42: boom", "ledger.py:43, 42 times"),
        ("invoice.py", "in src/billing/invoice.py", "invoice.rs calls py"),
        ("ConnectionError", "requests.ConnectionError: reset", "a connection error"),
        ("max_retries", "client(max_retries=3)", "retries: max"),
        ("is_active", "if user.is_active:", "it is active"),
        ("out.log", "see /tmp/out.log", "the log ran out"),
        ("follow-up", "a follow\u2011up", "follow me"),
        ("example.org", "mail ana@example.org", "an org example"),
        ("1.2.3", "pinned==1.2.3;", "1.3.2"),
        ("1.2.3", "shipped v1.2.3", "shipped v1.2.4"),
        ("--dry-run is broken", "--dry-run is broken", "it is broken"),
        ("3536c85", "at 3536c85f00d5e1a7", "at 3536c86f00d5e1a7"),
        ("数据库", "明天部署数据库迁移", "数据在仓库"),
        ("库", "明天部署数据库迁移", "明天部署"),
        ("移", "明天部署数据库迁移", "明天部署"),
        ("v2版", "升级到v2版本", "v2 的版本"),
        ("redis", "重启Redis服务", "重启服务"),
        ("ﾃﾞｰﾀ", "データベースを移行", "テーブル"),
        ("데이터", "데이터베이스를 옮긴다", "베이스"),
        ("ข้อมูล", "ย้ายฐานข้อมูลพรุ่งนี้", "ย้ายพรุ่งนี้"),
        ("किताब", "यह किताब है", "यह कातिब है"),
        ("مدرسة", "مَدْرَسَة", "مدرس"),
        ("ПРИВЕТ", "привет, мир", "мир"),
        ("cafe", "le café", "le thé"),
        ("cafe", "le cafe\u0301", "le thé"),
        ("cafe\u0301", "le CAFÉ", "le thé"),
        ("strasse lodz", "Straße in Łódź", "Straße"),
        ("“green apple”", "two green apples", "an apple, green"),
        ("«green apple»", "two green apples", "an apple, green"),
        ('"to be or not"', "To be, or not to be", "not to be or"),
        ("what is it", "So what is it?", "it is what"),
        ('"state of the art"', "a state of the art", "state in an art"),
        ("ana's build", "the build of Ana", "the build"),
        ("the deploy", "deploying now", "the"),
        ("deploy -ledger.py", "deploy py ledger", "deploy ledger.py"),
        ('deploy -"it is"', "deploy, is it", "deploy it is"),
        ("a.py or b.py", "b.py", "py b"),
    ],
)
def test_a_query_finds_its_text_and_not_a_near_miss(finds, query, text, near_miss):
    assert (finds(query, text), finds(query, near_miss)) == (True, False)


@pytest.mark.parametrize("before", ["x.py " * 300, "中文字" * 8_000], ids=["repeated", "long"])
def test_a_phrase_is_found_past_the_places_that_postgresql_keeps(finds, before):
    assert finds("ledger.py:42", before + " ledger.py:42")
    assert not finds("ledger.py:43", before + " ledger.py:42")


def test_the_stop_words_are_postgresqls(scalar):
    assert scalar("SELECT to_tsvector('english', :text)::text", text=" ".join(STOP_WORDS)) == ""
    assert len(STOP_WORDS) == 127


@pytest.mark.parametrize(
    "text",
    [
        "".join(chr(0x20000 + n * n % 42_703) for n in range(65_000)),
        "\ufdfa" * 80_000,
        "é" * 99_999,
    ],
    ids=["distinct", "expanding", "one word"],
)
def test_the_heaviest_texts_fit(finds, text):
    assert finds("needle", f"needle {text}")


TEXTS = st.text(
    st.sampled_from("ab1 ./:_é数据库カーก้'\"!&|:*\\-")
    | st.characters(codec="utf-8", min_codepoint=1),
    max_size=12,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TEXTS, TEXTS, TEXTS, st.sampled_from(["NFC", "NFD"]))
def test_any_stretch_of_a_text_finds_it_in_either_encoding(
    scalar, finds, before, part, after, form
):
    scalar("SELECT to_tsquery('english', :query)", query=parsed_query(before + part + "x"))
    stretch = "start " + part.translate(dict.fromkeys(map(ord, '"“”„‟«»「」『』\uff02')))

    assert finds(f'"{stretch}"', unicodedata.normalize(form, f"{before} {stretch} {after}"))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.text("数据库迁移のデータ", min_size=1, max_size=8),
    st.text("数据库迁", min_size=1, max_size=3),
)
def test_without_spaces_a_query_finds_just_the_texts_that_hold_it(finds, text, query):
    assert finds(query, text) == (query in text)
