"""The %tfexplore and %%tfexplore magics."""

import os
import re
import shlex
from itertools import combinations, takewhile
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand
from IPython.display import display

from tfexplore.commands.notebook import COMMANDS
from tfexplore.commands.parser import Commands, HelpRequested
from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.viewers.previews import render

_DESCRIPTION = """Explore TensorFlow graphs, their augmentation and their timings.

  %tfexplore model.pb bench.log     open the right viewer for each file
  %tfexplore augment graph cat.jpg  any argument may be a Python variable
  %%tfexplore [COMMAND]             the cell holds a pasted log or text graph
"""
_CELL = "<cell>"
_EXPRESSION = re.compile(r"[$]?\{?(?P<code>(?P<root>[^\W\d]\w*)(\.\w+|\[[^\]]+\])*)\}?")
_VARIABLE_IN_PATH = re.compile(r"\{([^\W\d]\w*)\}|\$([^\W\d]\w*)")  # as in {folder}/model.pb


@magics_class
class TfExploreMagics(Magics):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self.namespace = shell.user_ns
        self.cell = ""
        self.commands = Commands("%tfexplore", _DESCRIPTION, COMMANDS, self.resolve)

    @no_var_expand  # IPython's own expansion would corrupt a path such as a{1,2}.pb.
    @line_cell_magic
    def tfexplore(self, line: str, cell: str | None = None) -> Any:
        """Explore a TensorFlow graph, its augmentation or its timings. `%tfexplore --help` lists the commands."""
        try:
            words = _join_paths(_split(line))
            if not words or words[0] not in (*self.commands.parsers, "-h", "--help"):
                self._check_for_mistyped_command(words[0] if words else "")
                words.insert(0, "view")
            if cell is not None:
                self.cell = cell
                words.insert(1, _CELL)
            return self.commands.run(words)
        except HelpRequested as text:
            print(text)
        except TfExploreError as error:
            display({"text/plain": f"tfexplore: {error}", "text/html": render("problem", message=error)}, raw=True)  # type: ignore[no-untyped-call]
        return None

    def _check_for_mistyped_command(self, word: str) -> None:
        if not word.isalpha() or word in self.namespace or os.path.exists(word):
            return
        if word in ("summary", "report", "lab"):
            raise TfExploreError(f"The {word} command is only on the command line. Run it as: !tfexplore {word} ...")
        raise TfExploreError(
            f"There is no file, variable or command named {word!r}. The commands are: "
            f"{', '.join(self.commands.parsers)}. Run %tfexplore --help for details."
        )

    def resolve(self, word: str) -> object:
        """Return the path or the Python value that a word stands for.

        A file takes precedence over a variable of the same name, unless the word is written as $name or {name}.
        """
        if word == _CELL:
            return Source("the pasted text", self.cell.encode())
        expression = _EXPRESSION.fullmatch(word)
        if os.path.exists(word):
            return word
        if not expression or expression["root"] not in self.namespace:
            return _VARIABLE_IN_PATH.sub(self._expand_variable, word)
        code = re.sub(r"\[(?!-?\d+\])([^\]]+)\]", lambda key: f"[{self._quote_key(key[1])}]", expression["code"])
        try:
            return eval(code, self.namespace)
        except (AttributeError, LookupError, NameError, SyntaxError, TypeError) as error:
            raise TfExploreError(
                f"{word} is neither a file nor a valid Python expression ({error}). Check the name."
            ) from None

    def _expand_variable(self, variable: re.Match[str]) -> str:
        value = self.namespace.get(variable[1] or variable[2])
        return str(value) if isinstance(value, str | int | os.PathLike) else variable[0]

    def _quote_key(self, text: str) -> str:
        """Restore the quotes of a key such as files["a"], which were removed when the line was split into words."""
        return text if text in self.namespace else repr(text)

    def complete(self, shell: object, event: Any) -> list[str]:
        """Return the tab completions: commands, flags, paths and variables."""
        typed = event.text_until_cursor.split(" ")
        word, parsers = typed[-1], self.commands.parsers
        if word.startswith("-"):
            return [flag for flag in parsers.get(typed[1], parsers["view"]).flags if flag.startswith(word)]
        folder, slash, _ = word.rpartition("/")
        entries = Path(folder + slash).expanduser().glob("[!.]*")
        paths = [f"{folder}{slash}{_completion_for(entry)}" for entry in entries]
        names = [name for name in self.namespace if not name.startswith("_") and word]
        commands = list(parsers) if len(typed) <= 2 else []
        return [choice for choice in (*commands, *sorted(paths), *names) if choice.startswith(word)]


def _completion_for(path: Path) -> str:
    name = path.name.replace(" ", r"\ ")
    return f"{name}/" if path.is_dir() else name


def _split(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.name == "nt":
        lexer.escape = ""  # On Windows, backslashes are part of paths.
    try:
        return list(takewhile(lambda word: word != "#", lexer))
    except ValueError as error:
        raise TfExploreError(f"Cannot read the arguments: {str(error).lower()}. Check the quotes.") from None


def _join_paths(words: list[str]) -> list[str]:
    """Join the words of any existing path that contains spaces and was typed without quotes."""
    for start, end in combinations(range(len(words) + 1), 2):
        path = " ".join(words[start:end])
        if end - start > 1 and os.path.exists(path) and not all(map(os.path.exists, words[start:end])):
            return [*words[:start], path, *_join_paths(words[end:])]
    return words


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Register the magics. IPython calls this for `%load_ext tfexplore`.

    Args:
        shell: The IPython shell to register the magics with.
    """
    magics = TfExploreMagics(shell)
    shell.register_magics(magics)
    shell.set_hook("complete_command", magics.complete, re_key=r"%%?tfexplore\s")  # type: ignore[no-untyped-call]
