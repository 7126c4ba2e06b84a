"""Trains a small classifier of shapes, and writes labelled images that it has not seen.

Usage: python scripts/examples/shapes.py

Run it with the oldest supported Keras (make test-oldest creates .venv-oldest), so that every version can load the file.
"""

from pathlib import Path

import keras
import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIZE = 64
# The corners of each polygon lie at these distances from its centre, at equal angles.
SHAPES = {
    "circle": [1] * 40,
    "cross": [1.1, 1.1, 0.4] * 4,
    "square": [1.1] * 4,
    "star": [1.1, 0.5] * 5,
    "triangle": [1.2] * 3,
}
TRAINING_IMAGES, SAMPLES_PER_CLASS, EPOCHS = 12_000, 80, 10


def draw(shape: str, photos: list[Image.Image], random: np.random.Generator) -> Image.Image:
    """Return a shape of a random size, angle and colour, over a random crop of a photograph."""
    photo = photos[random.integers(len(photos))]
    side = random.uniform(0.3, 1) * min(photo.size)
    left, top = (random.uniform(0, length - side) for length in photo.size)
    canvas = 2 * SIZE  # Drawing at twice the size gives smooth edges.
    image = photo.resize((canvas, canvas), Image.Resampling.BILINEAR, (left, top, left + side, top + side))
    radii = np.array(SHAPES[shape]) * random.uniform(0.13, 0.3) * canvas
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False) + random.uniform(0, 2 * np.pi)
    corners = random.uniform(0.33, 0.67, 2) * canvas + radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    ImageDraw.Draw(image).polygon(corners.ravel().tolist(), fill=tuple(random.integers(256, size=3)))
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0, 1))).reduce(2)


def build_model() -> keras.Model:
    layers = [keras.Input((SIZE, SIZE, 3), name="image")]
    for number, (channels, stride) in enumerate([(16, 2), (24, 1), (32, 2), (48, 2), (64, 1)], start=1):
        layers += [
            keras.layers.Conv2D(channels, 3, stride, "same", use_bias=False, name=f"conv{number}"),
            keras.layers.BatchNormalization(momentum=0.9, name=f"norm{number}"),
            keras.layers.ReLU(name=f"relu{number}"),
        ]
    layers += [keras.layers.GlobalMaxPooling2D(name="pool"), keras.layers.Dense(len(SHAPES), "softmax", name="scores")]
    return keras.Sequential(layers, name="shape_classifier")


def write(data: Path) -> None:
    photos = [Image.open(path).convert("RGB") for path in sorted(data.glob("photos/*.jpg"))]
    random = np.random.default_rng(0)
    for shape in SHAPES:
        (data / "shapes" / shape).mkdir(parents=True, exist_ok=True)
        for number in range(SAMPLES_PER_CLASS):
            draw(shape, photos, random).save(data / "shapes" / shape / f"{number:02}.jpg", quality=85, optimize=True)

    keras.utils.set_random_seed(0)
    labels = np.arange(TRAINING_IMAGES) % len(SHAPES)
    images = np.stack([draw(list(SHAPES)[label], photos, random) for label in labels]).astype("float32") / 127.5 - 1
    model, batch_size = build_model(), 64
    learning_rate = keras.optimizers.schedules.CosineDecay(0.005, EPOCHS * TRAINING_IMAGES // batch_size)
    model.compile(keras.optimizers.Adam(learning_rate), keras.losses.CategoricalCrossentropy(label_smoothing=0.02))
    model.fit(images, np.eye(len(SHAPES))[labels], batch_size, EPOCHS, verbose=2)

    exported = build_model()  # A model that was never compiled is saved without the optimizer's state.
    exported.set_weights(model.get_weights())
    exported.save(data / "shape_classifier.keras")


if __name__ == "__main__":
    write(Path(__file__).parents[2] / "data")
