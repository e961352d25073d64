import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from vlmt.formats import open_document
from vlmt_common.errors import VlmtError


def rendered(text):
    return " ".join(MarkdownIt("commonmark").enable("table").render(text).split())


def test_the_shared_page_gives_its_prose_with_each_image(shared):
    assert [
        (each.place, each.text, each.photo) for each in open_document(shared / "inputs/documents/page.md").segments()
    ] == [
        ("line 2, title", "Our best photos", None),
        ("line 5", "A day at the beach", None),
        ("line 7, alt", "A red bike in a garage", "photos/motorcycle_left.png"),
        ("line 7, title", "My new bike", "photos/motorcycle_left.png"),
        ("line 9", "The **big dog** runs to [the old house](https://example.com/house) and uses `git push`.", None),
        ("line 11", "First item", None),
        ("line 12", "Open the door", None),
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("> - One\r\n>   two  \r\n>   Three\r\n\r\n    code\r\n", ["One two", "Three"]),
        ("| Size | a \\| b |\n|-|-|\n| Size | `x` |", ["Size", "a \\| b", "Size"]),
        ("Title\n=====\n## Part {#part}\n- [x] Done\n\n> [!NOTE]\n> Mind", ["Title", "Part", "Done", "Mind"]),
        (
            "A dog[^1] runs.\n\n[^1]: A small one.\n\n$$\nx = y\n$$\n\n:::tip\nTry\n:::",
            ["A dog<x/> runs.", "A small one.", "Try"],
        ),
        ("[![Our shop](a.jpg)](https://example.com) <https://example.com>", ["Our shop"]),
        ("<div>\n<img src=a.jpg\n alt='A cap'> Warm\n</div>\n\n{{< cat >}}", ["A cap", "Warm"]),
        ("See [the shop][s] or ``a`b``.\n\n[s]: /shop", ["See [the shop](#s) or <code>a`b</code>."]),
        ('+++\ntitle = "A cap"\nslug = "cap"\n+++\nText', ["A cap", "Text"]),
        ("---\rtitle: A cap\rlayout: post\r---\rOne\rtwo\r", ["A cap", "One two"]),
    ],
    ids=range(9),
)
def test_what_is_a_segment(files, content, expected):
    document = files.open("a.md", content)
    assert [segment.text for segment in document.segments()] == expected
    files.written(document, lambda segment: f"{segment.text} X")
    assert [segment.translation for segment in files.back] == [f"{text} X" for text in expected]


def test_a_caption_below_an_image_gets_it(files):
    document = files.open("a.md", "![A cap](my%20cap.jpg)  \n*Our best*\n\nText")
    assert [segment.photo for segment in document.segments()] == ["my%20cap.jpg", "my%20cap.jpg", None]


def test_a_translation_never_becomes_syntax(files):
    document = files.open("a.md", 'May 1\n\n![a](a.jpg "b")\n\n| c |\n|-|\n')
    new = {"May 1": "1. Mai\n\n# x", "a": "a] b", "b": 'ein "b"', "c": "c | d"}
    assert rendered(files.written(document, lambda segment: new[segment.text]).decode()) == (
        '<p>1. Mai # x</p> <p><img src="a.jpg" alt="a] b" title="ein &quot;b&quot;" /></p> '
        "<table> <thead> <tr> <th>c | d</th> </tr> </thead> </table>"
    )


@pytest.mark.parametrize("translation", ["Hut", "Neu: ein Hut #1", "no", '"Hut"', "2024-13-01T10:00:00"])
def test_front_matter_stays_yaml(files, translation):
    front = "title: A cap # short\r\nlayout: post\r\ndescription: >\r\n  Warm\r\n  wool\r\ntags: [a, b]\r\n"
    written = files.written(files.open("a.md", f"\ufeff---\r\n{front}---\r\n"), lambda _: translation).decode()
    expected = {"title": translation, "layout": "post", "description": translation, "tags": ["a", "b"]}
    assert yaml.safe_load(written.split("---")[1]) == expected


@pytest.mark.parametrize(
    ("content", "cause"), [("a" * 2_000_001, "2,000,000"), ("> " * 200 + "a", "100 deep")], ids=range(2)
)
def test_the_limits(files, content, cause):
    with pytest.raises(VlmtError, match=cause):
        list(files.open("a.md", content).segments())


BLOCKS = [
    "{}",
    "# {} #",
    "- {}\n  {}",
    "> 1. {}\n{}",
    "{}\r\n{}\r\n---",
    "| {} | {} |\n|-|-|\n|{}|{}|",
    "-\t{}  \n\t{}",
]
BLOCKS += ["```\ncat\n```", "> <p>a dog\n> dog</p>", "<!-- cat -->"]
WORDS = [
    "dog",
    "a *dog*",
    "`cat`",
    "[dog](cat)",
    '[dog](<c at> "dog")',
    "![dog](cat.jpg 'dog')",
    "[dog]",
    "[a dog][dog]",
]
WORDS += ["![dog][]", "é &amp; \\*", "a <b>dog</b>", "a <kbd>cat</kbd>", "<http://cat>", "[![dog](cat.png)](cat)"]
words = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map(" ".join)
block = st.builds(str.format, st.sampled_from(BLOCKS), words, words, words, words)


@settings(derandomize=True)
@given(st.lists(block, max_size=3).map("\n\n".join))
def test_the_page_renders_the_same_but_for_its_words(files, body):
    page = f"{body}\n\n[dog]: /cat\n"
    document = files.open("a.md", page)
    assert files.written(document, lambda segment: segment.text) == page.encode()
    written = files.written(document, lambda segment: re.sub(r"(?<!#)dog", "Hund", segment.text)).decode()
    assert files.failed == []
    # The alt text of an image by reference stays, where the image lies inside a sentence.
    assert rendered(written).replace('/cat" alt="dog', '/cat" alt="Hund') == rendered(page).replace("dog", "Hund")


def both(page):
    """Words between « and » are prose. The page, and the same with those in capitals."""
    return re.sub("[«»]", "", page), re.sub("«(.*?)»", lambda found: found[1].upper(), page)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "page",
    [
        "«An» $a \\times b$ «or» $x$ «costs» $5 «or» $6 «in» `$y`\n\n$$\na\n\n- b\n$$\n\\begin{align}\na b\n"
        "\\end{align}\n",
        '!!! note\n\n    «One»\n\n\n    - «two»\n\n???+ tip inline "«Sharp parts»"\n    «Three»\n\n        code\n',
        '=== "Visual Studio"\n\n    «One»\n\n    ```\n    code\n    ```\n\n===+ "«By hand»"\n    «Two»\n',
        ":::tip «Keep it»\n«One»\n:::\n\n::::note[«A *big* one»]{#a}\n- «two»\n::::\n\n::: my.module\n",
        '::: {.callout-note title="«Read this»"}\n«One»\n:::\n\n> [!TIP] «A title»\n> «Two»\n',
        '«One»\n{{< figure src="/a.jpg" class="wide one" alt="«A boat»"\n  caption="«Our» \\"«boat»\\"" >}}\n«Two»\n',
        '{% include figure.html path="a b" alt="«A boat»" %}\n\n{{% notice title="«Mind»" %}}\n«One»\n'
        "{{% /notice %}}\n",
        "«One»\n{% highlight ruby %}\ndef show\n\n  end\n{% endhighlight %}\n"
        "«Two» {{< highlight go >}}nil{{< /highlight >}} «three»\n",
        "«See» [«this»](a.md){ .button .big } «or» `x`{: .a} «and» *«that»*{.b} «now»\n{: .note }\n\n"
        '![«A cap»](a.svg){ width="3" align=left }\n',
        "*«Run»* `make`\n\n«See the» *`config`* «file», `a` - «b», [[Wiki Page]] «and» ++ctrl+alt++.\n",
        '<div>\n=== "«No tab»"\n</div>\n\n<!-- a -->\n: «One»\n',
        "«Term»\n: «One»\n\n    «Two»\n\n[^a]: «Three».\n\n    «Four».\n",
        "import A from 'a';\nimport {b} from \"b\"\n\n«import duties apply»\n\n«export all files»\n",
        '«Keep» <span class="notranslate">red dog</span> «and» <i class="material-icons">home</i> «here»\n',
    ],
    ids=range(14),
)
def test_only_prose_changes_among_the_usual_extensions(files, page, ending):
    source, expected = both(page.replace("\n", ending))
    assert files.shouted("a.md", source) == expected


@pytest.mark.parametrize(
    "page",
    [
        "import a, {b} from 'a'\nexport const c = () => {\n  const d = 'it';\n\n  return <p>it's</p>;\n};\n\n«One»\n",
        "«It is» {props.day} «or» {a ? 'one day' : {b: 1}} «now» {/* a note */}\n\n{/* one\n\ntwo */}\n\n"
        "# «Top» {#top}\n",
        '<Tabs groupId="my os">\n  <TabItem value="a b" label="«By hand»" default>\n    «One»\n\n    - «two»\n'
        "    - «three»\n"
        "    ```js\n    let a\n\n    let b\n    ```\n  </TabItem>\n</Tabs>\n",
        '<Card\n  title="«A cap»"\n  style={{color: "dark red"}}\n\n  onClick={() => a > b}\n/>\n\n<!-- one\n\n'
        "two -->\n",
        '«Press» <Link to="/a">«this»</Link> «or» <Icon name="big cat" /> «in» <b>«time»</b><br />«now».\n',
        '<div className="a" style={{top: 1}}>«One»</div>\n\n<details>\n<summary>«Two»</summary>\n«Three»\n</details>\n',
        "<>«One»</>\n\n| «a» | <Tag>«b»</Tag> |\n|-|-|\n| {c} | «d» |\n",
    ],
    ids=range(7),
)
def test_only_prose_changes_in_mdx(files, page):
    source, expected = both(page)
    assert files.shouted("a.mdx", source) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("a.md", "&lt;script&gt;{a}&lt;/script&gt; 1 < 2"), ("a.mdx", "&lt;script&gt;\\{a\\}&lt;/script&gt; 1 &lt; 2")],
)
def test_a_correction_adds_no_code(files, name, expected):
    document = files.open(name, "Use `<script>` now")
    written = files.written(document, lambda _: "`<script>` <script>{a}</script> 1 < 2")
    assert written.decode() == f"`<script>` {expected}"


def test_a_heading_that_is_linked_to_keeps_its_id(files):
    page = (
        "[a](#care-1) [b](#the-make-tool) [c](#own)\n\n# Care\n# Care #\n# The `make` [tool](u)\nCafé\n---\n"
        "# Own <a id='own'></a>\n"
    )
    assert files.shouted("a.md", page, anchors=["cafe"]).partition("\n\n")[2] == (
        '# CARE\n# CARE <a id="care-1"></a> #\n# THE `make` [TOOL](u) <a id="the-make-tool"></a>\n'
        "CAFÉ <a id=\"cafe\"></a>\n---\n# OWN <a id='own'></a>\n"
    )
    assert files.shouted("a.md", "# Top {#a}\n# Care\n", anchors=["care"]) == "# TOP {#a}\n# CARE {#care}\n"


def test_a_shortcodes_texts_get_its_photo(files):
    document = files.open("a.md", '{{< figure src="a.jpg" alt="A bat" >}}\n\n{{< video src="a.mp4" title="A bat" >}}')
    assert [each.photo for each in document.segments()] == ["a.jpg", None]


def test_lists_may_nest_as_deep_as_the_limit(files):
    def page(depth):
        return files.open("a.md", "".join(f"{'  ' * level}- a\n" for level in range(depth)))

    assert len(list(page(100).segments())) == 100
    with pytest.raises(VlmtError, match="over 100 deep"):
        list(page(101).segments())
