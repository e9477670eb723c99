import pytest

from denizen.core.agent.readers import html


def text_of(page, read=html.read):
    return read(page.encode())["pages"][0]


def test_html_becomes_what_a_reader_sees():
    page = """<!doctype html><title>Bees</title><style>p {}</style><!-- x -->
        <nav>Home</nav><h2>Care &amp; feeding</h2><p>Feed <b>sug</b>ar <i>in</i>
        spring.<br>Not now.<script>alert(1)</script><span hidden>psst</span></p>
        <ul><li><p>One</p><li>Two <img alt="a hive"></ul><pre>a\n  b</pre>
        <table><tr><th>Item<th>Cost<tr><td>Hive</td> <td>90</td></table>"""
    assert text_of(page) == (
        "Bees\n\n## Care & feeding\n\nFeed sugar in\nspring.\nNot now.\n\n- One\n- Two [a hive]"
        "\n\n```\na\n  b\n```\n\n| Item | Cost |\n| --- | --- |\n| Hive | 90 |"
    )


@pytest.mark.parametrize(
    ("page", "seen"),
    [
        ('a<span style="color:red; DISPLAY : None !important">x</span>', "a"),
        ('a<p style="visibility:hidden">x</p>', "a"),
        (
            "<style>.h, #i {display:none} a::before {display:none}</style>a<p class=h>x<p id=i>y",
            "a",
        ),
        ("<style>p {display:none} .on {display:block}</style><p class=on>a<p>x", "a"),
        ("<style>@media print {p {display:none}} body {display:none}</style><p>a", "a"),
        ("<div role=tabpanel hidden>Linux</div>", "Linux"),
        ("10<sup>6</sup> 2<sup>n+1</sup> 1<sup>st</sup> H<sub>2</sub>O", "10^6 2^(n+1) 1st H2O"),
        ("<del>$20</del> $15", "$15"),
        ("<s>$20</s> <strike>$18</strike> $15", "~~$20~~ ~~$18~~ $15"),
        ('<span style="text-decoration:line-through">$20</span> $15', "~~$20~~ $15"),
        ("<header>a</header><footer>b_c *d*</footer>", "a\n\nb_c *d*"),
        ("<ol start=3><li>a<li>b</ol>", "3. a\n4. b"),
        ("<html><body>a</body></html><p>b", "a\n\nb"),
    ],
)
def test_marks_that_change_the_meaning_are_kept(page, seen):
    assert text_of(page) == seen


def test_a_page_of_a_site_is_cut_to_its_title_and_main_content():
    page = "<title>Refunds</title><header>Shop</header><main>14 days</main><footer>Legal</footer>"
    assert text_of(page, html.read_main) == "Refunds\n\n14 days"
