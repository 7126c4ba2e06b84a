"""The rules about which steps are random, and when they run."""

from collections.abc import Iterator
from itertools import combinations

from tfexplore.augment.checks import not_checked
from tfexplore.augment.checks.evidence import PipelineFacts, RunEvidence
from tfexplore.augment.model import Plan, PlannedStep
from tfexplore.augment.step_kinds import Change
from tfexplore.findings import Finding
from tfexplore.graph.packaging import LIVE_SIGNATURE
from tfexplore.utils.formatting import format_count, format_list


def live_in_serving(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    """Detect random steps that also run when the model is served."""
    if serving := facts.serving:
        is_live_model = serving.signature == LIVE_SIGNATURE
        where = "even with training=False" if is_live_model else f"in the signature {serving.signature!r}"
        yield Finding(
            "live-in-serving",
            f"Random augmentation runs {where}, so predictions vary from call to call.",
            "Make the layer respect its `training` argument and export with training=False, or move the augmentation "
            "into the input pipeline.",
            RunEvidence.certain(facts.plan),
            tuple(serving.nodes),
        )


def cached_augmentation(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    """Detect random steps that come before cache()."""
    if steps := [step for step in facts.plan.steps if step.cached_by and step.id in facts.examination.varying]:
        yield Finding(
            "cached-augmentation",
            f"cache() stores the result of {_titles(steps)}, so every epoch repeats the same augmentation.",
            "Call cache() before the map that augments, and after the maps that only decode and resize.",
            RunEvidence.certain(facts.plan, steps[0]),
            tuple(step.node for step in steps),
        )


def constant_seed(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    """Detect stateless random steps whose seed never changes."""
    if steps := [step for step in facts.plan.steps if step.fixed_draws]:
        yield Finding(
            "constant-seed",
            f"The seed of {_titles(steps)} is a constant, so every image always gets the same random values.",
            "Use a different seed for each element: zip the data set with tf.data.Dataset.random(), or call "
            "make_seeds() of a tf.random.Generator inside the map.",
            RunEvidence.certain(facts.plan),
            tuple(step.node for step in steps),
        )


def shared_seed(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    """Detect unrelated steps that use the same seed, and therefore the same random values."""
    plan = facts.plan
    pairs = [pair for pair in combinations(plan.steps, 2) if _share_a_seed(*pair, plan) and _can_both_run(*pair, plan)]
    if pairs:
        steps = list(dict.fromkeys(step for pair in pairs for step in pair))
        first, second = pairs[0]
        others = f" The same applies to {format_count(len(steps) - 2, 'other step')}." if steps[2:] else ""
        yield Finding(
            "shared-draw",
            f"'{first.title}' and '{second.title}' use the same random values, so they always vary together, and most "
            f"of their combinations never occur.{others}",
            "Use a different seed for each step: tf.random.split(seed, n) for stateless ops, or a different seed= for "
            "each layer.",
            RunEvidence.certain(plan, second),
            tuple(step.node for step in steps),
        )


def _share_a_seed(one: PlannedStep, other: PlannedStep, plan: Plan) -> bool:
    """Return whether the steps have different random ops with the same seed. Sharing one op is deliberate."""

    def own_streams(step: PlannedStep, but: PlannedStep) -> set[str | None]:
        return {plan.program.ops[draw].stream for draw in step.draws if draw not in but.draws} - {None}

    return not own_streams(one, other).isdisjoint(own_streams(other, one))


def _can_both_run(one: PlannedStep, other: PlannedStep, plan: Plan) -> bool:
    for decision in plan.decisions:
        first, second = decision.options_under(one.when), decision.options_under(other.when)
        if first is not None and second is not None and set(first).isdisjoint(second):
            return False
    return True


def fixed_flip(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    """Detect flips that are always applied, or never applied."""
    for step in facts.plan.steps:
        if step.kind.change is Change.FLIP and (probability := _probability(step, facts.plan)) in (0, 1):
            how_often = "always" if probability else "never"
            yield Finding(
                f"flip-{how_often}",
                f"'{step.title}' is {how_often} applied, so it adds no variety to the training data.",
                "Make the random choice with tf.random, because Python's and NumPy's generators run only once, during "
                "tracing. If you already do, check that the threshold lies within the range of the random value.",
                RunEvidence.certain(facts.plan, step),
                (step.node,),
            )


def _probability(step: PlannedStep, plan: Plan) -> float | None:
    if not step.when:
        return 1.0
    options = plan.options_containing(step)
    return options[0][1].probability if len(options) == 1 else None


def no_augmentation(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    """Detect pipelines in which nothing is random."""
    plan, exam = facts.plan, facts.examination
    has_more_specific_finding = any(step.fixed_draws or step.kind.change is Change.FLIP for step in plan.steps)
    has_untested_randomness = exam.unchecked and any(step.draws for step in plan.steps)
    node = (plan.steps or [plan.input_step])[-1].node
    if facts.source.is_python and not exam.varying:
        yield not_checked.python_source(node)
    elif not (exam.varying or has_more_specific_finding or has_untested_randomness):
        yield Finding(
            "no-augmentation",
            "No random step changes the image, so the model sees the same images in every epoch.",
            "If this pipeline is for training, call Keras's random layers with training=True. Use tf.random for random "
            "values, because Python's and NumPy's generators run only once, during tracing.",
            RunEvidence.certain(plan),
            (node,),
        )


def one_draw_per_batch(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    """Detect a random crop that cuts the same window from every image of a batch."""
    for step in (step for step in facts.plan.steps if step.takes_batch and step.corner and step.parameters):
        yield Finding(
            "one-draw-per-batch",
            f"'{step.title}' is applied to a whole batch, so all the images of a batch get the same crop.",
            "Crop each image in a map before batch(). This also applies to Keras's RandomCrop, which chooses one "
            "window for each call.",
            RunEvidence.certain(facts.plan, step),
            (step.node,),
        )


def random_validation(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    """Detect random steps in a pipeline that is meant for validation."""
    if not (steps := [step for step in facts.plan.steps if step.id in facts.examination.varying]):
        return
    if flags := [port.entry.node for port in facts.plan.missing_inputs if port.dtype == "bool"]:
        message = f"The random steps may be turned off by the flag {flags[0]!r}, but were checked with it set to true."
        yield not_checked.finding(message, "Check a graph that was built for validation.", flags[0])
    else:
        yield Finding(
            "random-validation",
            f"This pipeline is for validation, but has random steps: {_titles(steps)}. The metrics will vary from run "
            "to run, and will not show how the model performs on real images.",
            "Apply the random steps only to the training data. Use a resize or a centre crop for validation.",
            RunEvidence.certain(facts.plan, steps[0]),
            tuple(step.node for step in steps),
        )


def _titles(steps: list[PlannedStep]) -> str:
    return format_list([repr(title) for title in dict.fromkeys(step.title for step in steps)])
