"""The label lists that come with bottom-up-attention weights and features: one label a line, by id."""

from pathlib import Path

from vlmt_common.errors import VlmtError

CLASSES_FILE, ATTRIBUTES_FILE = "objects_vocab.txt", "attributes_vocab.txt"
GENOME_CLASSES, GENOME_ATTRIBUTES = 1600, 400
WHERE = (
    f"--labels takes the folder that holds {CLASSES_FILE} and {ATTRIBUTES_FILE}, "
    "such as demo/data/genome/1600-400-20 of https://github.com/airsplay/py-bottom-up-attention"
)
_MAX_BYTES = 4 << 20


def read_classes(folder: Path) -> tuple[str, ...]:
    return _read(folder / CLASSES_FILE, GENOME_CLASSES)


def read_attributes(folder: Path) -> tuple[str, ...]:
    return _read(folder / ATTRIBUTES_FILE, GENOME_ATTRIBUTES)


def write_labels(folder: Path, classes: tuple[str, ...] | None, attributes: tuple[str, ...] | None) -> None:
    """Write the lists that exist, and never over a different one."""
    folder.mkdir(parents=True, exist_ok=True)
    for path, labels in ((folder / CLASSES_FILE, classes), (folder / ATTRIBUTES_FILE, attributes)):
        if labels and not path.exists():
            path.write_text("".join(f"{label}\n" for label in labels), encoding="utf-8")
        elif labels and _read(path, len(labels)) != labels:
            raise VlmtError(f"{path} already holds other labels: give --labels another folder.")


def read_lines(path: Path, max_bytes: int) -> list[str]:
    """A list in which a line's number is its meaning, so that only empty lines at the end can be dropped."""
    if path.stat().st_size > max_bytes:
        raise VlmtError(f"{path} has over {max_bytes >> 20} MiB, too much for such a list: check the file's name.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise VlmtError(f"{path} is not UTF-8 text: save it as UTF-8.") from error
    if "\0" in text:
        raise VlmtError(f"{path} is not UTF-8 text: save it as UTF-8.")
    lines = [line.strip() for line in text.rstrip().split("\n")]
    if "" in lines:
        raise VlmtError(
            f"Line {lines.index('') + 1} of {path} is empty, which would shift the rest: fill or remove it."
        )
    return lines


def _read(path: Path, usual: int) -> tuple[str, ...]:
    if not path.is_file():
        raise VlmtError(f"There is no {path}: {WHERE}.")
    lines = read_lines(path, _MAX_BYTES)
    if len(lines) == usual + 1:
        raise VlmtError(f"{path} has {usual + 1} lines, not {usual}: remove its heading or background line.")
    return tuple(line.split(",")[0].strip() for line in lines)  # the rest of a line are synonyms
