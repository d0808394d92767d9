"""A MkDocs hook: the first page opens with the README's opening, in place of a link to it."""

from pathlib import Path
from typing import Any

README = Path(__file__).parents[2] / "README.md"
LINK = "The [README](../README.md) says what qmodels is, and how to install it."


def on_page_markdown(markdown: str, **_: Any) -> str:
    below_title = README.read_text(encoding="utf-8").partition("\n")[2]
    opening = below_title.partition("\n## ")[0]
    return markdown.replace(LINK, opening.replace("](docs/", "]("))
