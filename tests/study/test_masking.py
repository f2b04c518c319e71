"""What is taken out of a text before it is sent."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goldcheck.study.masking import Mask, prepare

OWN = Mask(columns=("speaker",), placeholder="X")


@pytest.mark.parametrize(
    ("speaker", "text", "sent"),
    [
        ("Alder Birch", "Alder Birch said so. BIRCH's plan, Alder!", "X said so. X's plan, X!"),
        ("Alder Birch", "alder\nbirch cut a birch in Birchwood", "X cut a birch in Birchwood"),
        ("Alder J. Birch, Jr. (1st Term)", "The Term of Birch Jr.", "The Term of X Jr."),
        ("The Daily Oak", "The news in the Oak", "The news in the X"),
        ("O'Elm", "Vote O’Elm", "Vote X"),
        ("Álamo", "A\u0301lamo habla", "X habla"),
        ("山田", "私は山田です", "私はXです"),
        ("a+b", "a+b and aab", "X and aab"),
        ("", "Nobody is named", "Nobody is named"),
    ],
)
def test_a_row_s_own_name_is_replaced(speaker, text, sent):
    assert OWN.apply(text, {"speaker": speaker}) == (sent, sent != text)


def test_listed_names_match_whole_and_the_placeholder_is_literal():
    mask = Mask(names=("Oak Party", "Elm"), placeholder=r"\1")
    assert mask.apply("oak party, Oak, ELM, Elmer", {})[0] == r"\1, Oak, \1, Elmer"


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(), st.integers(1, 5))
def test_a_cut_keeps_the_first_words_as_they_were(text, max_words):
    sent, altered = prepare(text, {}, None, max_words)
    assert text.startswith(sent)
    assert sent.split() == text.split()[:max_words]
    assert bool(altered) == (len(text.split()) > max_words)
