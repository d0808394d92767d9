"""A Griffe extension that turns our docstrings into Markdown.

They have NumPy's section titles, but each entry is `name : meaning` where NumPy has `name : type`.
"""

import re
from typing import Any

import griffe

TITLE = re.compile(r"^(\w+)\n-{3,}$", re.MULTILINE)
ENTRY = re.compile(r"^(\w+(?:, \w+)*) : ", re.MULTILINE)
EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


class MarkdownDocstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            text = TITLE.sub(r"**\1**\n", obj.docstring.value)
            text = ENTRY.sub(r"- `\1`: ", text)
            obj.docstring.value = EXAMPLE.sub(r"```pycon\n\g<0>\n```", text)
