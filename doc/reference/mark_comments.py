"""Prints a header with its plain comments marked for doxygen."""
import re
import sys
from pathlib import Path

COMMENT = re.compile(r"/\*(.*?)\*/", re.S)
# Before each comment, directive, declaration and blank line that is not inside a declaration.
ITEM_START = re.compile(r"(?<=\n)(?=[^\s{}]|\n(?!\t))")


def escaped(text: str) -> str:
    """Doxygen gives these characters a meaning, except between backquotes."""
    return re.sub(r"`[^`\n]*`|[\\@<>&#%]|--|::",
                  lambda found: found[0] if found[0][0] == "`" else "\\" + found[0], text)


def marked(item: str) -> str:
    """A comment that follows code on its line describes that code; any other, what comes next."""
    def mark(comment: re.Match[str]) -> str:
        code = item[:comment.start()].rpartition("\n")[2].strip()
        return f"/**{'<' if code else ''}{escaped(comment[1])}*/"
    return COMMENT.sub(mark, item)


def separated(item: str) -> list[str]:
    """Doxygen sees only the last name of `extern T a, b;`."""
    found = re.fullmatch(r"(extern [\w ]+ )(\w+(?:,\s+\w+)+);\n", item)
    return [f"{found[1]}{name.strip()};\n" for name in found[2].split(",")] if found else [item]


def convert(header: str) -> str:
    opening = COMMENT.match(header)
    if not opening:
        raise ValueError("a public header starts with a comment that says what it is for")
    brief, *details = re.split(r"(?<=\.)\s", escaped(opening[1]).lstrip("\n *"), maxsplit=1)
    parts = [f"/** @file\n * @brief {brief}\n *\n {''.join(details)}*/"]
    # A comment holds for every declaration down to the next comment or blank line.
    comment = ""
    for item in ITEM_START.split(header[opening.end():]):
        if item.startswith("/*"):
            comment = marked(item)
        elif item.strip():
            parts += [comment + marked(declaration) for declaration in separated(item)]
        else:
            comment = ""
    return "\n".join(parts)


if __name__ == "__main__":
    print(convert(Path(sys.argv[1]).read_text()), end="")
