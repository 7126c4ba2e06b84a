import io

import numpy as np
import pytest
from PIL import Image

import tfexplore as tx
from tfexplore.samples.images import load_image, resized


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def rotated_with_exif(pixels):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(Image.fromarray(np.rot90(pixels)), exif=exif)


COLOUR_FORMS = {
    "PIL": Image.fromarray,
    "bytes": lambda pixels: saved(Image.fromarray(pixels)),
    "RGBA": lambda pixels: saved(Image.fromarray(pixels).convert("RGBA")),
    "CMYK": lambda pixels: saved(Image.fromarray(pixels).convert("CMYK"), "TIFF"),
    "EXIF": rotated_with_exif,
    "16-bit array": lambda pixels: pixels.astype(np.uint16) * 257,
    "0..1": lambda pixels: pixels / 255,
    "channels first": lambda pixels: pixels.transpose(2, 0, 1),
    "batch of one": lambda pixels: pixels[None],
    "lists": lambda pixels: pixels.tolist(),
}


@pytest.mark.parametrize("form", COLOUR_FORMS)
def test_every_form_of_an_image_gives_the_same_pixels(detector_pipeline, photo, form):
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
        (np.zeros((2, 8, 8, 3)), "2×8×8×3"),
        (np.full((8, 8, 3), -1.5), "-1.5"),
        (None, "object"),
    ],
    ids=["text", "cut", "batch", "normalised", "none"],
)
def test_invalid_images(detector_pipeline, image, message):
    with pytest.raises(tx.TfExploreError, match=message):
        detector_pipeline.run(image)


@pytest.mark.parametrize("method", [Image.Resampling.BILINEAR, Image.Resampling.NEAREST])
def test_rgb_is_resized_like_its_separate_channels(photo, method):
    channels = [resized(photo[..., [index]], (33, 150), method) for index in range(3)]
    np.testing.assert_array_equal(resized(photo, (33, 150), method), np.dstack(channels), strict=True)


def test_masks_are_stacked_first_whatever_their_layout(photo):
    masks = np.moveaxis(photo > 100, 2, 0)
    for given in (masks, photo > 100):
        np.testing.assert_array_equal(tx.Sample(photo, masks=given).loaded().masks, masks)
    with pytest.raises(tx.TfExploreError, match=r"5×5.*80×120"):
        tx.Sample(photo, masks=np.zeros((5, 5))).loaded()
