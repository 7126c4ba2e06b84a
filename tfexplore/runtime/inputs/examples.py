"""Combines images, the user's feeds and synthetic values into the examples that a model is run on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from tfexplore.errors import Argument, TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Tensor
from tfexplore.runtime.inputs.images import ImageInput, most_specific, takes_image
from tfexplore.runtime.inputs.preprocessing import RAW_PIXELS, Preprocessing
from tfexplore.runtime.inputs.synthetic import synthetic_values
from tfexplore.runtime.model import Example, Model
from tfexplore.runtime.session import check_input_names, checked_feeds
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples
from tfexplore.utils.formatting import format_list, shape_text

UserFeeds: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None


class Examples:
    """A lazy sequence of examples for a model. An image is read only when its example is needed.

    Args:
        samples: The images for the first image input that is not fed.
        feeds: The user's values, as one dict or as a list of dicts.
        shapes: Shapes for synthetic values, by node name.
        fetches: The tensors that will be computed. If this is None, every input of the model gets a value.
        counterparts: For each input, the same input of a second model that will be run on these examples.
        same_size: Whether to resize all images like the first where the input has a dynamic height or width.

    Attributes:
        samples: The sample of each example, with its labels, or None if no images are used.
        preprocessing: How images become inputs. The caller sets this.
        is_preprocessing_certain: False if the preprocessing was inferred from weak evidence.
        synthetic: The generated values of the other inputs. The caller may add more sets of them.
        notes: Caveats, such as which values are synthetic.
    """

    def __init__(
        self,
        model: Model,
        samples: Samples | None = None,
        feeds: UserFeeds = None,
        *,
        shapes: Mapping[str, Sequence[int]] | None = None,
        fetches: Sequence[str] | None = None,
        counterparts: Mapping[str, Node] | None = None,
        same_size: bool = False,
    ) -> None:
        self.model, self.notes = model, list[str]()
        self.preprocessing: Preprocessing = RAW_PIXELS
        self.is_preprocessing_certain = True
        self._nodes = {name: [node] for name, node in model.input_nodes.items()}
        for name, node in (counterparts or {}).items():
            self._nodes[name].append(node)
        self._feeds = [self._by_input_name(each) for each in (feeds if isinstance(feeds, list | tuple) else [feeds])]
        self._feeds = self._feeds or [{}]
        for number, each in enumerate(self._feeds, 1):
            if uneven := sorted(each.keys() ^ self._feeds[0].keys()):
                problem = f" has a value for {uneven[0]!r} in only one of its entries 1 and {number}."
                raise TfExploreError(Argument("feeds"), f"{problem} Give every entry the same inputs.")
        self.image_input = None if samples is None else self._find_image_input(samples, same_size)
        self._sample_input = self.image_input.name if self.image_input else self._find_other_input(samples)
        self.samples = samples if self._sample_input else None
        self.synthetic = [synthetic := synthetic_values(self._missing_inputs(fetches), shapes)]
        if synthetic:
            inputs = format_list([f"{name} ({shape_text(value.shape)})" for name, value in synthetic.items()])
            self.notes.append(f"Synthetic values were used for these inputs: {inputs}.")

    def __len__(self) -> int:
        return max(len(self._feeds), len(self.synthetic), len(self.samples or ()))

    def __iter__(self) -> Iterator[Example]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Example:
        return self.of_sample(self.samples[index % len(self.samples)] if self.samples else None, index=index)

    def of_sample(self, sample: Sample | None, preprocessing: Preprocessing | None = None, index: int = 0) -> Example:
        """Return the example for any sample, optionally with another preprocessing. `index` selects the feeds."""
        example = self.synthetic[index % len(self.synthetic)] | self._feeds[index % len(self._feeds)]
        if sample and self.image_input:
            example[self.image_input.name] = (preprocessing or self.preprocessing).apply(sample, self.image_input)
        elif sample and self._sample_input:
            example[self._sample_input] = sample.image[None]
        return example

    def _by_input_name(self, feeds: object) -> Example:
        return {self._input_name(name): value for name, value in checked_feeds(feeds).items()}

    def _input_name(self, name: str) -> str:
        """Return the name of the input that `name` refers to in either model, or `name` if it is an inner tensor."""
        if name in self._nodes:
            return name
        for input_name, nodes in self._nodes.items():
            if any(_refers_to(name, node) for node in nodes):
                return input_name
        check_input_names(self.model.graph, [name])
        return name

    def _find_image_input(self, samples: Samples, same_size: bool) -> ImageInput | None:
        candidates = [name for name, nodes in self._nodes.items() if any(map(takes_image, nodes))]
        name = next((name for name in candidates if name not in self._feeds[0]), None)
        if name is None:
            return None
        found = ImageInput.of(name, self._nodes[name])
        if same_size and not (found.height and found.width):
            height, width = samples[0].loaded().image.shape[:2]
            found = replace(found, height=found.height or height, width=found.width or width)
        return found

    def _find_other_input(self, samples: Samples | None) -> str | None:
        """Return the input for a Dataset of rows, tokens or other values that are not images."""
        unfed = [name for name in self._nodes if name not in self._feeds[0]]
        return unfed[0] if samples and len(unfed) == 1 and samples.are_model_inputs else None

    def _missing_inputs(self, fetches: Sequence[str] | None) -> dict[str, Node]:
        model, graph = self.model, self.model.graph
        provided = [*self._feeds[0], *filter(None, [self._sample_input])]
        if fetches is None:
            return {name: most_specific(nodes) for name, nodes in self._nodes.items() if name not in provided}
        fed = {graph.tensor(model.inputs.get(name, name)) for name in provided}
        needed = model.session.needed_for(list(map(graph.tensor, fetches)), fed)
        return {self._input_name(name): graph[name] for name in graph.of_any(op_types.PLACEHOLDERS) if name in needed}

    def require_images(self) -> None:
        """Raise an error if the samples that the user provided would be ignored."""
        if self.samples is None:
            has_image_input = any(map(takes_image, self.model.input_nodes.values()))
            problem = "already has feeds for its image input" if has_image_input else "has no image input"
            raise TfExploreError(f"{self.model.graph.name} {problem}. Remove ", Argument("samples"), ".")


def _refers_to(name: str, node: Node) -> bool:
    graph = node.graph
    is_known = name in graph or Tensor.named(str(name)).node in graph
    return is_known and graph.tensor(name) == Tensor(node.name, node.port)
