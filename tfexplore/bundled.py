"""The example files that ship with the package. data/README.md describes and credits them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from tfexplore.errors import TfExploreError, UnknownNameError, unknown_name
from tfexplore.files import write_atomically

_FILES = {
    "detector_input": "detector_input.pbtxt",
    "imagenet_input": "imagenet_input.pbtxt",
    "detector": "detector.pb",
    "detector_folded": "detector_folded.pb",
    "detector_log": "detector.log",
    "detector_folded_log": "detector_folded.log",
    "classifier_float": "classifier_float.tflite",
    "classifier_int8": "classifier_int8.tflite",
    "shape_classifier": "shape_classifier.keras",
    "shapes": "shapes",
    "regression": "regression.pb",
    "astronaut": "photos/astronaut.jpg",
    "cat": "photos/cat.jpg",
    "coffee": "photos/coffee.jpg",
    "rocket": "photos/rocket.jpg",
    "boxes": "photos/boxes.csv",
}


def bundled_folder(name: str) -> Path:
    """Return the path of a bundled folder, which is inside the package in a wheel and beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def copy_notebooks(folder: Path) -> Path:
    """Copy the example notebooks to a folder. Existing files are kept, since they may hold the user's edits."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TfExploreError(f"Cannot create the folder {folder}: {error.strerror}. Choose another path.") from None
    for notebook in bundled_folder("notebooks").glob("*.ipynb"):
        if not (folder / notebook.name).exists():
            write_atomically(folder / notebook.name, notebook.read_bytes())
    return folder


class Examples(Mapping[str, Path]):
    """The paths of the example files, as `examples.detector` or `examples["detector"]`."""

    def __getitem__(self, name: str) -> Path:
        if name not in _FILES:
            raise unknown_name("example", name, _FILES)
        return bundled_folder("data") / _FILES[name]

    def __getattr__(self, name: str) -> Path:
        try:
            return self[name]
        except UnknownNameError as error:
            raise AttributeError(str(error)) from None

    def __iter__(self) -> Iterator[str]:
        return iter(_FILES)

    def __len__(self) -> int:
        return len(_FILES)

    def __dir__(self) -> list[str]:
        return [*_FILES, *super().__dir__()]

    def __repr__(self) -> str:
        return f"<Examples: {', '.join(_FILES)}>"


examples = Examples()
PHOTOGRAPHS = [examples[name] for name in ("astronaut", "cat", "coffee", "rocket")]
