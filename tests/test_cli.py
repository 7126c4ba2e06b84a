import json
import subprocess
import sys
from html import unescape
from importlib.metadata import version

import pytest
import tensorflow as tf

import tfexplore as tx
from tests.fake_clock import fake_latencies
from tfexplore.bundled import copy_notebooks
from tfexplore.cli import main


def run(capsys, *words):
    status = main(list(map(str, words)))
    return status, "".join(capsys.readouterr())


def first_finding():
    return tx.load_profile(tx.examples.detector_log).findings()["message"][0]


def test_summary(capsys):
    assert json.loads(run(capsys, "summary", tx.examples.regression, "--json")[1])["trained_params"] == 2
    assert json.loads(run(capsys, "summary", tx.examples.detector_log, "--json")[1])["complete"]
    printed = run(capsys, "summary", tx.examples.detector)[1]
    assert all(fact in printed for fact in ("image_tensor", "uint8", "1×480×640×3"))
    assert first_finding() in run(capsys, "summary", tx.examples.detector_log)[1]
    assert run(capsys, "summary", tx.examples.cat)[0] == 2


def test_check_and_verify_report_through_the_exit_status(capsys):
    status, printed = run(capsys, "check", tx.examples.detector)
    assert (status, "no-augmentation" in printed) == (1, True)
    models = tx.examples.classifier_float, tx.examples.classifier_int8
    assert [run(capsys, "verify", *models, "--tolerance", limit)[0] for limit in (1e-6, 10)] == [1, 0]


def test_an_audit_with_a_model_makes_fewer_runs_by_default(capsys, monkeypatch):
    asked = []
    audit = tx.Pipeline.audit

    def record(pipeline, samples, runs, seed, model):
        asked.append(len(samples) * runs)
        return audit(pipeline, tx.examples.cat, runs=1)

    monkeypatch.setattr(tx.Pipeline, "audit", record)
    command = ("audit", tx.examples.imagenet_input, tx.examples.shapes)
    with_model = ("--model", tx.examples.shape_classifier)
    for flags in ((), with_model, (*with_model, "--runs", 3)):
        assert run(capsys, *command, *flags)[0] == 0
    count = len(tx.load_samples(tx.examples.shapes))
    assert asked == [100 * count, pytest.approx(1000, abs=count), 3 * count]


def test_lab_passes_other_options_to_jupyterlab(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["tfexplore"])
    monkeypatch.setattr("jupyterlab.labapp.main", lambda: None)
    assert main(["lab", "copies", "--port=9000"]) == 0
    assert (sys.argv[1], sys.argv[-1]) == ("tour.ipynb", "--port=9000")
    assert (tmp_path / "copies/tour.ipynb").exists()


def test_help_imports_no_large_library():
    command = [sys.executable, "-X", "importtime", "-m", "tfexplore", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "summary" in result.stdout
    assert not any(library in result.stderr for library in ("numpy", "pandas", "IPython"))


@pytest.mark.parametrize(
    ("after", "limit", "status"), [(1050, "5%", 0), (1051, "5%", 1), (900, "0%", 0), (1000, "5", 2)]
)
def test_max_regression_limits_the_latency(capsys, tmp_path, after, limit, status):
    for name, latency in (("a", 1000), ("b", after)):
        (tmp_path / name).write_text(f"Inference timings in us: Inference (avg): {latency}\n")
    assert run(capsys, "compare", tmp_path / "a", tmp_path / "b", "--max-regression", limit)[0] == status


def test_version(capsys):
    assert run(capsys, "--version") == (0, f"tfexplore {version('tfexplore')}\n")


def test_help_and_bad_input(capsys):
    assert "--max-regression" in run(capsys, "compare", "--help")[1]
    status, printed = run(capsys, "summary", "absent.pb")
    assert (status, "absent.pb" in printed) == (2, True)


def test_a_report_has_every_part(capsys, tmp_path):
    files = (tx.examples.detector_input, tx.examples.detector_log, tx.examples.detector_folded_log)
    assert run(capsys, "report", *files, "-o", tmp_path / "out.html")[0] == 0
    html = (tmp_path / "out.html").read_text()
    assert (html.count('src="data:image/svg'), html.count('src="data:image/jpeg')) == (1, 28)
    assert first_finding() in unescape(html)
    assert html.count("<div data-figure") > 2


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(tx.TfExploreError, match="taken"):
        tx.report(tx.examples.regression, path=tmp_path / "taken")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_notebooks_are_never_copied_over_edits(tmp_path):
    (tmp_path / "tour.ipynb").write_text("mine")
    copy_notebooks(tmp_path)
    assert (tmp_path / "tour.ipynb").read_text() == "mine"
    assert (tmp_path / "graphs.ipynb").exists()


def test_a_report_never_replaces_an_input(capsys, tmp_path):
    for name in ("a.log", "b.log"):
        (tmp_path / name).write_bytes(tx.examples.detector_log.read_bytes())
    status, printed = run(capsys, "report", "-o", tmp_path / "a.log", tmp_path / "b.log")
    assert (status, "a.log" in printed) == (2, True)
    assert (tmp_path / "a.log").read_bytes() == tx.examples.detector_log.read_bytes()


def test_max_regression_does_not_pass_on_an_outdated_run(capsys, tmp_path):
    slower = "STARTING!\nInference timings in us: Inference (avg): 900000\n"
    (appended := tmp_path / "runs.log").write_text(tx.examples.detector_log.read_text() + slower)
    status, printed = run(capsys, "compare", tx.examples.detector_log, appended, "--max-regression", "5%")
    assert (status, "runs.log" in printed) == (2, True)
    assert run(capsys, "compare", tx.examples.detector_log, appended)[0] == 0


@pytest.mark.parametrize(("std", "status", "word"), [(10, 1, "FAIL"), (150, 0, "too noisy to tell")])
def test_a_regression_within_the_noise_does_not_fail(capsys, tmp_path, std, status, word):
    for name, latency in (("a", 1000), ("b", 1100)):
        runs = f"count=50 first={latency} curr={latency} min=700 max=1500 avg={latency} std={std}"
        lines = [
            *["Running benchmark for at least 50 iterations", runs] * 2,  # The first pass is the warm-up.
            f"Inference timings in us: Inference (avg): {latency}",
        ]
        (tmp_path / name).write_text("\n".join(lines) + "\n")
    found, printed = run(capsys, "compare", tmp_path / "a", tmp_path / "b", "--max-regression", "5%")
    assert (found, word in printed) == (status, True)


@pytest.mark.parametrize(("after_ms", "status"), [(10.4, 0), (10.6, 1)])
def test_max_slowdown_limits_the_latency_of_a_model(capsys, after_ms, status):
    models = tx.examples.classifier_float, tx.examples.classifier_int8
    with fake_latencies({models[0].read_bytes(): 10, models[1].read_bytes(): after_ms}):
        assert run(capsys, "verify", *models, "--tolerance", 10, "--max-slowdown", "5%")[0] == status


@pytest.mark.slow
def test_check_takes_a_function_that_builds_a_pipeline(capsys, tmp_path, monkeypatch):
    (tmp_path / "my_input.py").write_text(
        "import tensorflow as tf\n"
        "def build():\n"
        "    print('Found 1 file.')\n"
        "    images = tf.data.Dataset.from_tensors(tf.zeros((8, 8, 3)))\n"
        "    return images.map(lambda x: tf.image.random_flip_left_right(x)).cache()\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert main(["check", "my_input:build", "--json"]) == 1
    assert [row["rule"] for row in json.loads(capsys.readouterr().out)["findings"]] == ["cached-augmentation"]
    status, printed = run(capsys, "check", "my_input:missing")
    assert (status, "AttributeError" in printed) == (2, True)


@pytest.mark.parametrize(
    ("words", "table"),
    [
        (["timings", tx.examples.detector_log], "ops"),
        (["runs", tx.examples.detector_log, tx.examples.detector_folded_log], "runs"),
        (["compare", tx.examples.detector_log, tx.examples.detector_folded_log], "ops"),
        (["diff", tx.examples.detector, tx.examples.detector_folded], "nodes"),
        (["measure", tx.examples.classifier_float, "--runs", 2], "ops"),
        (["settings", tx.examples.imagenet_input], "settings"),
        (["audit", tx.examples.imagenet_input, tx.examples.cat, "--runs", 2], "paths"),
        (["speed_up", tx.examples.detector, "--variants", "tidied"], "variants"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
@pytest.mark.slow
def test_a_command_prints_its_table_as_json(capsys, words, table):
    assert main([*map(str, words), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[table]


@pytest.mark.parametrize(("tasks", "message"), [(1, "were not audited"), (5, "only 50 of 200 runs are compared")])
def test_one_interrupt_stops_an_audit_of_changed_settings(detector_pipeline, monkeypatch, capsys, tasks, message):
    finished = []

    def interrupt(bar, count):
        finished.append(count)
        if len(finished) == tasks:
            raise KeyboardInterrupt

    monkeypatch.setattr("tqdm.tqdm.update", interrupt)
    flip = detector_pipeline.settings.query("step == 'Flip left-right'")["id"].item()
    main(["audit", str(tx.examples.detector_input), str(tx.examples.boxes), "--runs", "50", "--set", f"{flip}=0.2"])
    assert len(finished) == tasks
    assert message in capsys.readouterr().out


def cropping(size):
    images = tf.data.Dataset.from_tensors(tf.zeros([64, 64, 3], tf.uint8))
    return images.map(lambda image: tf.image.random_crop(image, [size, size, 3]))


def gentle_crop():
    return cropping(62)


def strong_crop():
    return cropping(12)


def test_an_audit_can_fail_on_a_harmful_step(capsys):
    def audit(pipeline, *flags):
        return run(capsys, "audit", f"tests.test_cli:{pipeline}", tx.examples.shapes, "--runs", 1, *flags)

    model, guard = ("--model", tx.examples.shape_classifier), ("--fail-on", "harmful-step")
    assert audit("strong_crop", *model)[0] == 0
    assert audit("strong_crop", *model, *guard)[0] == 1
    assert audit("gentle_crop", *model, *guard)[0] == 0
    status, printed = audit("strong_crop", *guard)
    assert (status, "--model" in printed) == (2, True)
    assert audit("strong_crop", *model, "--fail-on", "harmful")[0] == 2
