import pickle
import shutil

import pytest
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell

import tfexplore as tx
from tfexplore.commands.parser import Parser
from tfexplore.errors import Argument
from tfexplore.viewers.augment.audit import AuditViewer
from tfexplore.viewers.augment.skew import SkewViewer
from tfexplore.viewers.augment.stepper import Stepper
from tfexplore.viewers.graph.diff import DiffViewer
from tfexplore.viewers.graph.viewer import GraphViewer
from tfexplore.viewers.timing.comparison import ComparisonViewer, TrendViewer
from tfexplore.viewers.timing.timings import TimingsViewer
from tfexplore.viewers.tuning.verification import VerificationViewer
from tfexplore.viewers.workbench import Workbench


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
        ("tx.examples.detector", GraphViewer),
        ("tx.examples.detector_log", TimingsViewer),
        ("tx.examples.detector_input tx.examples.cat", Stepper),
        ("tx.examples.detector tx.examples.detector_log", Workbench),
        ("graph tx.examples['regression'] --select loss", GraphViewer),
        ("augment tx.examples.detector", Stepper),
        ("augment tx.examples.detector_input --box-format rel_yxyx", Stepper),
        ("compare tx.examples.detector_log tx.examples.detector_folded_log --by op", ComparisonViewer),
        ("diff tx.examples.detector tx.examples.detector_folded", DiffViewer),
        ("runs tx.examples.detector_log tx.examples.detector_folded_log", TrendViewer),
        ("skew tx.examples.imagenet_input tx.examples.detector", SkewViewer),
        ("verify tx.examples.classifier_float tx.examples.classifier_int8", VerificationViewer),
        ("audit tx.examples.detector_input tx.examples.boxes --runs 2", AuditViewer),
        ("augment $tx.examples.imagenet_input --seed 3", Stepper),
        ("timings {tx.examples.detector_log} --chart scope", TimingsViewer),
    ],
)
def test_the_right_viewer_opens(shell, line, opened):
    assert type(shell.run_line_magic("tfexplore", line)) is opened


@pytest.mark.parametrize(("example", "rules"), [("detector_input", []), ("detector", ["no-augmentation"])])
def test_check_returns_the_findings(shell, example, rules):
    assert list(shell.run_line_magic("tfexplore", f"check tx.examples.{example}")["rule"]) == rules


def test_set_changes_a_setting(shell):
    setting = shell.run_line_magic("tfexplore", "settings tx.examples.detector_input")["id"][0]
    stepper = shell.run_line_magic("tfexplore", f'augment tx.examples.detector_input --set "{setting}=0.25"')
    assert stepper.pipeline.changes[["id", "after"]].to_numpy().tolist() == [[setting, 0.25]]


def test_measure_takes_shapes_and_opens_the_timings(shell):
    line = "measure tx.examples.classifier_float --runs 2 --shape 1x160x160x3"
    assert shell.run_line_magic("tfexplore", line).panel.tabs["chosen"] == "Timings"


@pytest.mark.parametrize(("name", "typed"), [("my model.pb", '"my model.pb"'), ("a{1,2}#.pb", "a{1,2}#.pb")])
def test_paths_with_special_characters(shell, name, typed):
    shutil.copy(tx.examples.regression, name)
    assert shell.run_line_magic("tfexplore", typed).graph.inputs == ["x", "y"]


def test_a_cell_holds_a_pasted_log_or_graph(shell):
    assert shell.run_cell_magic("tfexplore", "", tx.examples.detector_log.read_text()).profile.complete
    assert shell.run_cell_magic("tfexplore", "graph", 'node { name: "x" op: "Placeholder" }').graph.inputs == ["x"]


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("--help", "speed_up"),
        ("augment -h", "--seed"),
        ("absent.pb", "absent.pb"),
        ("augment tx.examples.regression", "tfexplore: "),
        ("timings --colour red x", "--colour"),
        ('"unclosed', "quotes"),
        ("tx.examples.dog", "'dog'"),
        ("report x", "!tfexplore report"),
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
def test_paths_with_spaces_variables_and_comments(shell, tmp_path, line):
    shell.user_ns["folder"] = tmp_path
    for name in ("model.pb", "my model.pb"):
        shutil.copy(tx.examples.regression, name)
    assert shell.run_line_magic("tfexplore", line).graph == tx.load_graph(tx.examples.regression)


def test_a_mistyped_command_gets_the_list_of_commands(shell, capsys):
    shell.run_line_magic("tfexplore", "augmnet tx.examples.detector_input")
    assert "view, graph, augment" in capsys.readouterr().out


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


def test_predict_takes_a_preset_or_a_function(shell):
    shell.user_ns["scale"] = lambda image: image / 127.5 - 1
    preset, function = (
        shell.run_line_magic("tfexplore", f"predict tx.examples.classifier_float --preprocess {value}").result
        for value in ("-1..1", "scale")
    )
    assert (preset.preprocessing, function.preprocessing) == ("-1..1", "your function")
