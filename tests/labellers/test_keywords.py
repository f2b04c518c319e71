import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goldcheck.errors import InputError
from goldcheck.labellers.keywords.rules import read_keywords
from goldcheck.tables.reading import read_table
from tests.shared_data import shared


def load(folder, content, residual="none", categories=("A", "B", "none")):
    path = folder / "keywords.csv"
    path.write_text(content, encoding="utf-8")
    return read_keywords(path, variable="topic", categories=categories, residual=residual)


@pytest.mark.parametrize(
    ("keyword", "hit", "miss"),
    [
        ("tax", "A TAX.", "taxes"),
        ("health care", "health-care", "health and care"),
        ("women's rights", "Women’s rights", "women rights"),
        ("china", "'China'", "China's"),
        ("tax*", "taxpayer's", "syntax"),
        ("*migrant*", "immigrants", "migration"),
        ("labo*r", "labor", "laboratory"),
        ("* on welfare", "people on welfare", "on welfare"),
        ("tax", "**tax**", "t*x"),
        ("covid", "COVID19", "covidiot"),
        ("401k", "my 401(k)", "vitamin K"),
        ("5G", "5g masts", "4G"),
        ("the 1%", "the 1 % pay", "the 1 thing"),
        ("#metoo", "#MeToo", "metoo"),
        ("café", "CAFE\u0301", "cafe"),
        ("straße", "STRASSE", "Straßenbahn"),
        ("istanbul", "İstanbul", "istanbullu"),
        ("finance", "ﬁ\u00adnance", "fi nance"),
        ("налог*", "Налоги", "аналог"),
        ("कर", "नया कर", "करें"),
        ("经济", "中国经济增长", "经过济南"),
        ("*经济*", "经济", "经过济南"),
        ("ภาษี", "ขึ้นภาษีอีก", "ภาษา"),
        ("❤", "love❤\ufe0fit", "love it"),
    ],
)
def test_what_a_keyword_matches(tmp_path, keyword, hit, miss):
    rules = load(tmp_path, f"category,keyword\nA,{keyword}\n")
    assert (rules.label(hit), rules.label(miss)) == ("A", "none")


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("tax nurse nurse", "B"),
        ("tax nurse", "A"),
        ("nurse tax tax nurse", "B"),
        ("tax credit", "B"),
        ("tax credit card debt", "B"),
        ("nursery", "A"),
        ("", None),
    ],
)
def test_which_category_wins(tmp_path, text, label):
    content = "A,B\ntax,nurse\nnurs*,tax credit\ncredit card debt,NA\n"
    assert load(tmp_path, content, residual=None).label(text) == label


@pytest.mark.parametrize(
    "content",
    [
        "Keyword;Topic;note\nNURSE ;b;x\nTax;a;\ntax;a;\nwage*;a;\n;b;\n",
        "My dictionary\n\nclass,keywords\nA,wage*\nB,nurse\nA,tax\n",
        "b,a\nnurse,wage*\nNA,tax\n",
    ],
)
def test_the_hash_ignores_layout(tmp_path, content):
    clean = load(tmp_path, "category,keyword\nA,tax\nA,wage*\nB,nurse\n")
    rules = load(tmp_path, content)
    assert (rules.hash, rules.n_keywords, rules.label("wages")) == (clean.hash, 3, "A")


def test_the_hash_follows_the_rules(tmp_path):
    hashes = {load(tmp_path, content).hash for content in ("A\ntax", "B\ntax", "A\ntax*")}
    assert len(hashes | {load(tmp_path, "A\ntax", residual=None).hash}) == 4


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.permutations(["A,a*", "B,*b", "A,a b", "B,* a", "B,aa"]), st.text("ab ", max_size=20))
def test_row_order_never_changes_a_label(tmp_path_factory, rows, text):
    folder = tmp_path_factory.getbasetemp()
    one, other = (load(folder, "\n".join(["topic,keyword", *r])) for r in (rows, sorted(rows)))
    assert (one.hash, one.label(text)) == (other.hash, other.label(text))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("category,keyword\nA,tax\nC,nurse\n", "row 3: the category 'C' is not in the codebook"),
        ("category,keyword\nA,tax\n,nurse\n", "row 3: the category is blank"),
        ("category,keyword\nA,tax cut\nB,Tax-cut\n", "row 3: .* under 'A' in row 2"),
        ('category,keyword\nA,"tax, wage"\n', "row 2: .* list of keywords"),
        ("category,keyword\nA,*\n", "row 2: .* no word"),
        ("category,keyword\n", "no keywords"),
        ("keyword,x,y\ntax,A,B\n", "no column 'category'"),
        ("A,C\ntax,nurse\n", "column 'C' is not a category"),
    ],
)
def test_doubtful_dictionaries_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=f"keywords.csv.*{message}"):
        load(tmp_path, content)


def test_published_campaign_figures():
    path = shared("campaign/keywords.csv")
    topics = [*read_table(path).column("topic").unique(), "none"]
    rules = read_keywords(path, variable="topic", categories=topics, residual="none")
    excerpts = read_table(shared("campaign/excerpts.csv"))
    labels, gold = excerpts.column("text").map(rules.label), excerpts.column("gold")
    policy = gold != "none"
    assert rules.n_keywords == 478
    assert ((labels == gold).sum(), len(gold)) == (91, 120)
    assert ((labels == gold)[policy].sum(), policy.sum()) == (27, 50)
    assert (labels == "none").sum() == 83


def test_real_wide_dictionary(tmp_path):
    path = shared("as_saved/dictionary_wide_wildcards.csv")
    groups = [f"var{i}" for i in range(1, 44)]
    with pytest.raises(InputError, match=r"'business people' is under 'var5', and under 'var2'"):
        read_keywords(path, variable="group", categories=groups, residual=None)
    mended = tmp_path / "keywords.csv"
    content = path.read_bytes().replace(b"business people", b"", 1)
    mended.write_bytes(content)
    rules = read_keywords(mended, variable="group", categories=groups, residual=None)
    texts = ["our teachers", "new immigrants", "a 16-year-old", "NA"]
    assert [rules.label(text) for text in texts] == ["var7", "var30", "var23", None]
    with pytest.raises(InputError, match="'var1' is not a category"):
        read_keywords(path, variable="group", categories=["workers"], residual=None)
