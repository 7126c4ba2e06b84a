import pickle
import shutil

import pytest
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell

import tfexplore as tx
from tfexplore.commands.parser import Parser
from tfexplore.errors import Argument


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "tfexplore")
    shell.user_ns["tx"] = tx
    return shell


@pytest.mark.parametrize(
    ("line", "opened"),
    [
        ("tx.examples.detector", "Graph viewer"),
        ("tx.examples.detector_log", "Timings viewer"),
        ("tx.examples.detector_input tx.examples.cat", "Augmentation stepper"),
        ("tx.examples.detector tx.examples.detector_log", "Workbench: Graph, Timings"),
        ("graph tx.examples['regression'] --select loss", "Graph viewer"),
        ("augment tx.examples.detector", "Augmentation stepper"),
        ("augment tx.examples.detector_input --box-format rel_yxyx", "Augmentation stepper"),
        ("check tx.examples.detector_input", "Every check ran"),
        ("check tx.examples.detector", "no-augmentation"),
        ("augment $tx.examples.imagenet_input --seed 3", "Augmentation stepper"),
        ("timings {tx.examples.detector_log} --chart scope", "Timings viewer"),
    ],
)
def test_the_right_viewer_opens(shell, line, opened):
    assert repr(shell.run_line_magic("tfexplore", line)).startswith(opened)


@pytest.mark.parametrize(("name", "typed"), [("my model.pb", '"my model.pb"'), ("a{1,2}#.pb", "a{1,2}#.pb")])
def test_awkward_paths(shell, name, typed):
    shutil.copy(tx.examples.regression, name)
    assert shell.run_line_magic("tfexplore", typed).graph.inputs == ["x", "y"]


def test_a_cell_holds_a_pasted_log_or_graph(shell):
    assert shell.run_cell_magic("tfexplore", "", tx.examples.detector_log.read_text()).profile.complete
    assert shell.run_cell_magic("tfexplore", "graph", 'node { name: "x" op: "Placeholder" }').graph.inputs == ["x"]


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("--help", "step through a graph's augmentation"),
        ("augment -h", "--seed"),
        ("absent.pb", "There is no file absent.pb"),
        ("augment tx.examples.regression", "No image enters"),
        ("timings --colour red x", "See `%tfexplore --help`"),
        ('"unclosed', "Check the quotes"),
    ],
)
def test_help_and_errors_are_messages(shell, capsys, line, printed):
    assert shell.run_cell(f"%tfexplore {line}").success
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("%tfexplore aug", "augment"),
        ("%tfexplore augment --se", "--seed"),
        ("%tfexplore graph mo", "model.pb"),
    ],
)
def test_tab_completion(shell, tmp_path, typed, offered):
    (tmp_path / "model.pb").touch()
    with provisionalcompleter():
        assert offered in [completion.text for completion in shell.Completer.completions(typed, len(typed))]


@pytest.mark.parametrize("line", ["my model.pb", "{folder}/model.pb", "$folder/model.pb", "model.pb  # the baseline"])
def test_paths_as_people_type_them(shell, tmp_path, line):
    shell.user_ns["folder"] = tmp_path
    for name in ("model.pb", "my model.pb"):
        shutil.copy(tx.examples.regression, name)
    assert shell.run_line_magic("tfexplore", line).graph == tx.load_graph(tx.examples.regression)


def test_a_mistyped_command_gets_the_list_of_commands(shell, capsys):
    shell.run_line_magic("tfexplore", "augmnet tx.examples.detector_input")
    assert "The commands are: view, graph, augment" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("part", "in_python", "as_flag"),
    [
        (Argument("box_format"), "box_format=", "--box-format"),
        (Argument("runs", 0), "runs=0", "--runs 0"),
        (Argument("shapes", {"x": (1, 8, 3)}), "shapes={'x': (1, 8, 3)}", "--shape x=1,8,3"),
        (Argument("draws"), "draws=", "draws="),
        ("a file named runs=3", "a file named runs=3", "a file named runs=3"),
    ],
)
def test_arguments_become_flags(part, in_python, as_flag):
    parser = Parser()
    for flag in ("--box-format", "--runs", "--shape"):
        parser.add_argument(flag)
    error = pickle.loads(pickle.dumps(tx.TfExploreError("Use ", part, ".")))  # as when the worker raises it
    assert (str(error), error.format(parser.format_argument)) == (f"Use {in_python}.", f"Use {as_flag}.")


def test_an_error_names_the_magics_flags(shell, capsys):
    shell.run_line_magic("tfexplore", "measure tx.examples.detector --signature serve")
    message = capsys.readouterr().out
    assert "--signature" in message
    assert "signature=" not in message
