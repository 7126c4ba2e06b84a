import io

import numpy as np
import pytest
from PIL import Image

import tfexplore as tx
from tfexplore.samples.images import load_image


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def turned_with_exif(pixels):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(Image.fromarray(np.rot90(pixels)), exif=exif)


COLOUR_FORMS = {
    "PIL": Image.fromarray,
    "bytes": lambda pixels: saved(Image.fromarray(pixels)),
    "RGBA": lambda pixels: saved(Image.fromarray(pixels).convert("RGBA")),
    "CMYK": lambda pixels: saved(Image.fromarray(pixels).convert("CMYK"), "TIFF"),
    "EXIF": turned_with_exif,
    "16-bit array": lambda pixels: pixels.astype(np.uint16) * 257,
    "0..1": lambda pixels: pixels / 255,
    "channels first": lambda pixels: pixels.transpose(2, 0, 1),
    "batch of one": lambda pixels: pixels[None],
    "lists": lambda pixels: pixels.tolist(),
}


@pytest.mark.parametrize("form", COLOUR_FORMS)
def test_every_form_of_a_photograph_enters_the_same(detector_pipeline, photo, form):
    np.testing.assert_array_equal(detector_pipeline.run(COLOUR_FORMS[form](photo)).steps[0].image, photo, strict=True)


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_grey_files(photo, scale):
    grey = photo[..., 0]
    np.testing.assert_array_equal(load_image(saved(Image.fromarray(grey * scale))), np.dstack([grey] * 3))


def test_a_palette(photo):
    image = Image.fromarray(photo).quantize(16)
    np.testing.assert_array_equal(load_image(saved(image, transparency=0)), image.convert("RGB"))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (b"hello", "not an image"),
        (tx.examples.cat.read_bytes()[:5000], "truncated"),
        (np.zeros((2, 8, 8, 3)), "not one image"),
        (np.full((8, 8, 3), -1.5), "before normalising"),
        (None, "not one image"),
    ],
    ids=["text", "cut", "batch", "normalised", "none"],
)
def test_what_is_no_image(detector_pipeline, image, message):
    with pytest.raises(tx.TfExploreError, match=message):
        detector_pipeline.run(image)
