"""The project's own rules of structure. Each function yields one line per breach."""
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]')
C_BLOCK = re.compile(r"^ *```c *\n(.*?)^ *```", re.M | re.S | re.I)


def c_files(root: Path, *folders: str) -> list[Path]:
    return sorted(path for folder in folders for path in (root / folder).rglob("*.[ch]"))


def includes(root: Path, *folders: str) -> Iterator[tuple[str, str]]:
    """Yields each #include as (file:line, the name included)."""
    for path in c_files(root, *folders):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if match := INCLUDE.match(line):
                yield f"{path.relative_to(root)}:{number}", match[1]


def layers(root: Path) -> list[str]:
    listed = re.search(r"^layers = \[(.*?)\]", (root / "lib/meson.build").read_text(), re.M | re.S)
    if not listed:
        raise ValueError("lib/meson.build has no list of layers")
    return re.findall(r"'(\w+)'", listed[1])


def upward_includes(root: Path) -> Iterator[str]:
    order = layers(root)
    for folder in sorted((root / "lib").iterdir()):
        if folder.is_dir() and folder.name not in [*order, "include"]:
            yield f"lib/{folder.name}: not among the layers in lib/meson.build"
    for rank, layer in enumerate(order):
        for place, name in includes(root, f"lib/{layer}"):
            if name.split("/")[0] in [*order[rank + 1:], ".."]:
                yield f"{place}: {layer} may not include {name}, only the layers before it"


def private_includes(root: Path) -> Iterator[str]:
    private = [*layers(root), ".."]
    for place, name in includes(root, "apps", "doc/examples", "lib/include"):
        if name.split("/")[0] in private or Path(name).name.startswith("rte_"):
            yield f"{place}: {name} is not a public header"


def unprefixed_symbols(nm_output: str) -> Iterator[str]:
    """Takes the output of `nm --print-file-name --extern-only --defined-only`."""
    # Names with a dot are the compiler's own.
    for source, symbol in re.findall(r"^.*:(\S+)\.o:\w+ \w (\w+)$", nm_output, re.M):
        if not symbol.startswith("mr_"):
            yield f"{source}: {symbol} must be static, or start with mr_"


def unindented(text: str) -> str:
    return "".join(f"\n{' '.join(line.split())}" for line in text.strip().splitlines()) + "\n"


def uncompiled_examples(root: Path, compiled: Iterable[Path]) -> Iterator[str]:
    texts = [unindented(path.read_text()) for path in compiled
             if path.is_relative_to(root / "apps") or path.is_relative_to(root / "doc/examples")]
    for page in sorted([*root.glob("README.md"), *root.glob("doc/**/*.md")]):
        markdown = page.read_text()
        for block in C_BLOCK.finditer(markdown):
            if not any(unindented(block[1]) in text for text in texts):
                line = markdown.count("\n", 0, block.start()) + 1
                yield (f"{page.relative_to(root)}:{line}: this C block is in no compiled file "
                       "under doc/examples or apps")
