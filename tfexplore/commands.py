"""The grammar that %tfexplore and the command line share. Each command only parses, then delegates."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import tfexplore as tx
from tfexplore.errors import Argument, TfExploreError

Resolve = Callable[[str], object]  # from a word to what it stands for: a path, or in a notebook a variable

_FLAG_NAMES = {"outputs": "output", "shapes": "shape", "values": "set"}  # for arguments whose flag is named differently


class HelpRequested(Exception):  # noqa: N818
    """Carries the help text. argparse would print it and exit."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise TfExploreError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")

    @property
    def flags(self) -> list[str]:
        return [flag for action in self._actions for flag in action.option_strings if flag.startswith("--")]

    def format_argument(self, argument: Argument) -> str:
        """Write a Python argument as this command's flag, or unchanged if the command has no flag for it."""
        flag = f"--{_FLAG_NAMES.get(argument.name, argument.name)}".replace("_", "-")
        if flag not in self.flags:
            return str(argument)
        if isinstance(argument.value, Mapping):
            return " ".join(f"{flag} {name}={_flag_value(value)}" for name, value in argument.value.items())
        return flag if argument.value is None else f"{flag} {_flag_value(argument.value)}"

    def print_help(self, file: Any = None) -> NoReturn:
        raise HelpRequested(self.format_help())


def _flag_value(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)


class Commands:
    def __init__(self, program: str, resolve: Resolve, description: str) -> None:
        self.parser = Parser(program, description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
        self.resolve = resolve
        self.parsers: dict[str, Parser] = {}
        self._choices = self.parser.add_subparsers(metavar="COMMAND", required=True)

    def add(self, name: str, run: Callable[[argparse.Namespace], Any], summary: str, **sources: str) -> Parser:
        """`sources` names the positional arguments, each with its nargs, or "" for exactly one."""
        parser = self.parsers[name] = self._choices.add_parser(name, help=summary, description=summary)
        parser.set_defaults(run=run, command=parser)
        for source, count in sources.items():
            parser.add_argument(source, type=self.resolve, nargs=count or None, metavar=source.upper())
        return parser

    def run(self, words: Sequence[str]) -> Any:
        arguments, others = self.parser.parse_known_args(words)
        if others and not hasattr(arguments, "options"):
            self.parser.error(f"unrecognized arguments: {' '.join(others)}")
        arguments.options = others
        try:
            result = arguments.run(arguments)
        except TfExploreError as error:
            raise TfExploreError(error.format(arguments.command.format_argument)) from None
        if hasattr(result, "format_arguments_with"):
            result.format_arguments_with(arguments.command.format_argument)
        return result


def add_viewers(commands: Commands) -> None:
    samples: dict[str, Any] = {
        "type": commands.resolve,
        "help": "images to try: files, a folder or a data set",
    }
    view = commands.add("view", _view, "open the right viewer (the default command)", sources="*")
    view.add_argument("--samples", **samples)
    graph = commands.add("graph", _graph, "explore a graph", graph="")
    graph.add_argument("--select", metavar="NODE", help="start at this node")
    augment = commands.add("augment", _augment, "step through a graph's augmentation", graph="", images="*")
    augment.add_argument("--samples", **samples)
    augment.add_argument("--seed", type=int, default=0, help="the seed of the first run (default: 0)")
    add_check(commands, checked)
    audit = commands.add("audit", _audit, "measure what augmentation does to a data set", graph="", samples="")
    audit.add_argument("--runs", type=int, default=100, help="runs for each sample (default: 100)")
    audit.add_argument("--seed", type=int, default=0)
    for parser in (augment, audit):
        for tensor in ("image", "boxes", "output"):
            parser.add_argument(f"--{tensor}", metavar="TENSOR", help=f"the {tensor} tensor, instead of finding it")
        parser.add_argument("--box-format", metavar="FORMAT", help="such as xyxy, instead of finding it by trial")
    audit.add_argument("--images", metavar="FOLDER", help="where the annotations' images are, if not beside them")
    changing: dict[str, Any] = {"type": setting, "action": "append", "default": [], "metavar": "ID=VALUE"}
    audit.add_argument("--set", **changing, help="compare with the audit after changing this setting")
    augment.add_argument("--set", **changing, help="change this setting first")
    commands.add(
        "settings",
        lambda arguments: tx.load_preprocessing(arguments.graph).settings,
        "list a pipeline's numbers",
        graph="",
    )
    skew = commands.add("skew", _skew, "see whether serving gives the model what training did", training="", serving="")
    skew.add_argument("--samples", **samples)
    add_verify(commands, lambda arguments: tx.view(verified(arguments, arguments.feeds)))
    speed_up = commands.add("speed_up", _speed_up, "build faster forms of a model, and verify each", graph="")
    speed_up.add_argument("--samples", **samples)
    timings = commands.add("timings", _timings, "chart a benchmark log", log="")
    timings.add_argument("--chart", choices=["op", "nodes", "scope", "timeline", "memory", "steps"])
    compare = commands.add("compare", _compare, "compare two logs, or two audits", before="", after="")
    add_comparison_options(compare)
    commands.add("diff", _diff, "show what differs between two graphs", before="", after="")
    measure = commands.add("measure", _measure, "time a model, a data set or a pipeline here", graph="")
    measure.add_argument("--runs", type=int, default=50, help="in each pass (default: 50)")
    measure.add_argument("--threads", type=int)
    measure.add_argument("--optimize", action="store_true", help="let TensorFlow rewrite the graph")
    measure.add_argument("--shape", type=named_shape, action="append", default=[], metavar="INPUT=1,224,224,3")
    measure.add_argument("--output", action="append", metavar="NODE", help="what to compute (default: its outputs)")
    measure.add_argument("--checkpoint", help="the variables' values")
    measure.add_argument("--signature", help="which of the model's to run")
    measure.add_argument("--no-delegate", action="store_true", help="run a TFLite model without XNNPACK")
    measure.add_argument("--samples", type=commands.resolve, help="images to feed, instead of made-up values")
    for parser in (measure, speed_up, commands.parsers["verify"]):
        parser.add_argument("--feeds", type=commands.resolve, help="a variable with a dict of the inputs' values")
    commands.add("runs", lambda arguments: tx.view(tx.load_profiles(arguments.logs)), "chart many runs", logs="+")


def add_check(commands: Commands, run: Callable[[argparse.Namespace], Any]) -> None:
    check = commands.add(
        "check", run, "look for mistakes in a pipeline, or a data set and its model", graph="", model="?"
    )
    check.add_argument("--samples", type=commands.resolve, help="a data set, to measure lost boxes on too")


def checked(arguments: argparse.Namespace) -> Any:
    from tfexplore.viewers.augment.checks import CheckTable  # slow, and --help should not be

    source = arguments.graph if arguments.model is None else (arguments.graph, arguments.model)
    return CheckTable(tx.check(source, arguments.samples))


def add_verify(commands: Commands, run: Callable[[argparse.Namespace], Any]) -> None:
    verify = commands.add("verify", run, "see whether two models agree, and which is faster", before="", after="")
    verify.add_argument("--samples", type=commands.resolve, help="images to run both on")
    verify.add_argument("--tolerance", type=float, help="as a share of an output's largest value (default: 0.0001)")


def verified(arguments: argparse.Namespace, feeds: Any = None) -> Any:
    options = {} if arguments.tolerance is None else {"tolerance": arguments.tolerance}
    return tx.verify(arguments.before, arguments.after, arguments.samples, feeds=feeds, **options)


def _skew(arguments: argparse.Namespace) -> Any:
    return tx.view(tx.skew(arguments.training, arguments.serving, arguments.samples))


def _speed_up(arguments: argparse.Namespace) -> Any:
    return tx.view(tx.speed_up(arguments.graph, arguments.samples, feeds=arguments.feeds))


def _compare(arguments: argparse.Namespace) -> Any:
    is_audit = isinstance(arguments.before, tx.Audit)
    return tx.view(arguments.before.compare(arguments.after) if is_audit else comparison(arguments))


def setting(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    return name, float(value)


def named_shape(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    return name, [int(size) for size in sizes.replace("x", ",").split(",") if size]


def _diff(arguments: argparse.Namespace) -> Any:
    return tx.view(tx.load_graph(arguments.before).diff(arguments.after))


def _measure(arguments: argparse.Namespace) -> Any:
    from tfexplore.timing.measuring import is_model, measurable  # slow, and --help should not be

    source = measurable(arguments.graph)
    options = {"threads": arguments.threads, "outputs": arguments.output, "shapes": dict(arguments.shape)}
    options |= {"signature": arguments.signature, "samples": arguments.samples, "delegate": not arguments.no_delegate}
    options["checkpoint"] = arguments.checkpoint
    if not is_model(source, arguments.output):
        return tx.view(tx.measure(source, arguments.feeds, arguments.runs, arguments.optimize, **options))
    signature = source.signatures.get(arguments.signature)
    inputs = signature["inputs"].values() if signature else source.inputs
    options["shapes"] = {name or next(iter(inputs), name): shape for name, shape in arguments.shape}
    workbench = tx.view(source, tx.measure(source, arguments.feeds, arguments.runs, arguments.optimize, **options))
    workbench.show_tab("Timings")
    return workbench


def add_comparison_options(parser: Parser) -> None:
    parser.add_argument(
        "--by", choices=["name", "op", "scope"], help="what to align by (default: names, if they match)"
    )


def comparison(arguments: argparse.Namespace) -> "tx.Comparison":
    return tx.compare(arguments.before, arguments.after, arguments.by)


def _view(arguments: argparse.Namespace) -> Any:
    return tx.view(*arguments.sources, samples=arguments.samples)


def _graph(arguments: argparse.Namespace) -> Any:
    viewer = tx.view(
        arguments.graph.graph if isinstance(arguments.graph, tx.Pipeline) else tx.load_graph(arguments.graph)
    )
    viewer.selection = arguments.select
    return viewer


def _augment(arguments: argparse.Namespace) -> Any:
    if arguments.image and Path(arguments.image).is_file():
        raise TfExploreError(f"--image names a tensor. To try a photograph, write: augment GRAPH {arguments.image}")
    hints = arguments.image, arguments.boxes, arguments.output, arguments.box_format
    pipeline = tx.load_pipeline(arguments.graph, *hints) if any(hints) else tx.load_preprocessing(arguments.graph)
    given = arguments.images + ([] if arguments.samples is None else [arguments.samples])
    viewer = tx.view(pipeline, samples=given[0] if len(given) == 1 else given or None)
    with viewer.reporting():
        if arguments.seed:
            viewer.reseed(arguments.seed)
        if arguments.set:
            viewer.edit(dict(arguments.set))
    return viewer


def _audit(arguments: argparse.Namespace) -> Any:
    pipeline = tx.load_pipeline(
        arguments.graph, arguments.image, arguments.boxes, arguments.output, arguments.box_format
    )
    options = (tx.load_samples(arguments.samples, arguments.images), arguments.runs, arguments.seed)
    edited = pipeline.with_settings(dict(arguments.set)) if arguments.set else None
    audit = pipeline.audit(*options)
    return tx.view(audit.compare(edited.audit(*options)) if edited else audit)


def _timings(arguments: argparse.Namespace) -> Any:
    viewer = tx.view(tx.load_profile(arguments.log))
    if arguments.chart:
        viewer.choose_chart(arguments.chart)
    return viewer
