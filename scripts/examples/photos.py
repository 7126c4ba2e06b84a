"""Four public-domain photographs from scikit-image, with model-labelled boxes."""

import csv
from pathlib import Path

from PIL import Image
from skimage import data

# class, xmin, ymin, xmax, ymax in pixels
BOXES = {
    "astronaut": [("person", 20, 14, 366, 512), ("helmet", 278, 342, 506, 512), ("shuttle", 356, 0, 470, 290),
                  ("patch", 132, 348, 210, 426)],
    "cat": [("cat", 0, 0, 404, 300), ("eye", 134, 84, 210, 146), ("eye", 294, 108, 346, 162),
            ("nose", 230, 220, 298, 268)],
    "coffee": [("saucer", 76, 68, 482, 390), ("cup", 170, 16, 412, 308), ("spoon", 322, 64, 426, 328)],
    "rocket": [("rocket", 304, 126, 340, 410), ("tower", 0, 0, 92, 427), ("tower", 556, 0, 640, 427)],
}  # fmt: skip


def write(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    with (folder / "boxes.csv").open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"])
        for name, boxes in BOXES.items():
            photo = Image.fromarray(getattr(data, name)())
            photo.save(folder / f"{name}.jpg", quality=90)
            table.writerows([f"{name}.jpg", *photo.size, *box] for box in boxes)
