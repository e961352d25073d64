"""People do all that they can to their files between runs. No edit may vanish, and none may stand on another source."""

import os
import random
import re
from unittest.mock import Mock

import pytest

from vlmt import Client, services
from vlmt.localization import writing
from vlmt_common.messages import Translation

WORDS = re.findall(r"\w+", "amber brook cedar dune ember fjord grove heath islet jetty knoll ledge marsh nook oasis")
# A file's name, what comes before its texts, a text's line, and whether its lines can be sorted.
KINDS = {
    "ids": ("a.csv", "sku,source\n", "A{0},{1}\n", True),
    "no ids": ("a.csv", "source\n", "{1}\n", True),
    "text": ("a.txt", "", "{1}\n", True),
    "html": ("a.html", "<html><body>\n", "<p>{1}</p>\n", False),
    "markdown": ("a.md", "", "- {1}\n", False),
}
TEXT = re.compile(r"(?:de [A-Z ]+|Fix\d+[a-z ]*)\.")


class World:
    """Each edit has a mark of its own, such as Fix7, by which it is followed."""

    def __init__(self, folder, kind, seed):
        name, self.head, self.line, self.sortable = KINDS[kind]
        self.random, self.folder, self.file = random.Random(seed), folder / "out", folder / name
        self.meant, self.copies = {}, []
        self.sources = [self.sentence() for _ in range(self.random.randint(2, 7))]
        self.change_source()
        self.run()

    @property
    def output(self):
        return self.folder / "de" / self.file.name

    def sentence(self):
        return " ".join(self.random.sample(WORDS, 4)) + "."

    def source_of(self, text):
        return self.meant[text.split()[0].rstrip(".")] if text.startswith("Fix") else text[3:].lower()

    def edited(self, text):
        """Half of them keep some of the words, and half none."""
        mark, source = f"Fix{len(self.meant)}", self.source_of(text)
        self.meant[mark] = source
        return f"{mark} {source}" if self.random.random() < 0.5 else f"{mark}."

    def edit_output(self):
        content = self.output.read_text()
        for text in self.random.sample(found := TEXT.findall(content), self.random.randint(1, len(found))):
            content = content.replace(text, self.edited(text))
        self.output.write_text(content)

    def edit_review(self):
        content = (review := self.folder / "review.csv").read_text()
        # Approving a listed edit is a person's own decision, so only the model's rows are edited.
        if found := re.findall(r",(de [A-Z ]+\.),", content):
            review.write_text(content.replace(text := self.random.choice(found), self.edited(text)))

    def sort(self):
        if self.sortable:
            lines = self.output.read_text().removeprefix(self.head).splitlines(True)
            self.output.write_text(self.head + "".join(sorted(lines, reverse=self.random.random() < 0.5)))

    def put_back(self):
        self.output.write_text(self.random.choice(self.copies))

    def change_source(self):
        self.sources[self.random.randrange(len(self.sources))] = self.sentence()
        if self.random.random() < 0.2:
            self.sources.append(self.sentence())
        self.file.write_text(self.head + "".join(self.line.format(*each) for each in enumerate(self.sources)))

    def move(self):
        self.folder = self.folder.rename(f"{self.folder}x")

    def fail_a_write(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(writing, "put_in_place", Mock(side_effect=OSError(28, "No space left on device")))
            self.run()

    def marks_in_files(self):
        return {mark for path in self.folder.rglob("*.*") for mark in re.findall(r"Fix\d+", path.read_text())}

    def run(self):
        before, client = self.marks_in_files(), Client()
        report = client.localize(self.file, to="de", output=self.folder, model="toy")
        history = client.history()
        remembered = {mark for each in history for mark in re.findall(r"Fix\d+", each.text)}
        assert before <= remembered | self.marks_in_files()
        for each in (each for each in history if each.state == "active"):
            assert each.text.startswith("Fix") and self.source_of(each.text) == each.source
        if str(self.output) in report.files:
            assert [*map(self.source_of, TEXT.findall(self.output.read_text()))] == self.sources
            self.copies = [*self.copies[-3:], self.output.read_text()]
        elif self.random.random() < 0.5:  # as the message says
            self.output.rename(self.folder.with_name("aside"))
            self.run() if not isinstance(writing.put_in_place, Mock) else self.folder.with_name("aside").rename(
                self.output
            )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(int(os.environ.get("VLMT_TEST_SEEDS", 6))))
def test_every_edit_is_in_the_memory_or_its_file_and_on_its_own_source(toy, monkeypatch, tmp_path, kind, seed):
    def translate(_settings, _work, rows, _photos):
        return [Translation(text=f"de {row.source.upper()}", score=-1, flags=("low_confidence",)) for row in rows]

    monkeypatch.setattr(services, "translate", translate)
    world = World(tmp_path, kind, seed)
    acts = [*[World.edit_output, World.run] * 2, World.edit_review, World.sort, World.put_back]
    acts += [World.change_source, World.move, World.fail_a_write]
    for act in [*world.random.choices(acts, k=30), World.run]:
        act(world)
        print(act.__name__, TEXT.findall(world.output.read_text()))  # for reading a failure
    assert world.meant
