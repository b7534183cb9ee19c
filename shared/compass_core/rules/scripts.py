"""The scripts in which a word may touch the next, as the inside of a `regex` character class."""

# Korean has spaces, but joins its particles to the word before.
UNSPACED = (
    r"\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Hangul}\p{Yi}"
    r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    # Marks of voicing and length, which belong to no one script.
    r"\u3006\u3099\u309a\u30fc\uff70\uff9e\uff9f"
)
