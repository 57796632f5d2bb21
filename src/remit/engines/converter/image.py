"""Checks an image, and brings it within the formats and sizes that every provider takes."""

import io

from PIL import ExifTags, Image, ImageOps

from remit.engines.converter import Converted

_TAKEN = ("PNG", "JPEG", "WEBP", "GIF")
_LONGEST_SIDE = 2_000  # Anthropic's limit, once a conversation holds more than 20 images
_BYTES = 3_500_000  # and its 5 MB, as base64
_PIXELS_A_TOKEN = 750


def convert(data: bytes) -> Converted:
    original = Image.open(io.BytesIO(data), formats=(*_TAKEN, "TIFF"))
    media_type, frames = original.get_format_mimetype() or "", getattr(original, "n_frames", 1)
    caption = f"An image of {original.width} by {original.height} pixels"
    is_upright = original.getexif().get(ExifTags.Base.Orientation, 1) == 1
    fits = max(original.size) <= _LONGEST_SIDE and len(data) <= _BYTES
    if original.format in _TAKEN and frames == 1 and is_upright and fits:
        original.load()  # which finds any damage
    else:
        original.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        data, media_type = _encode(ImageOps.exif_transpose(original), is_photo=original.format in ("JPEG", "MPO"))
        caption += "" if fits else ", made smaller"
        caption += f". Only the first of its {frames} frames is shown" if frames > 1 else ""
    return Converted(f"[{caption}.]", "", media_type, original.width * original.height // _PIXELS_A_TOKEN, data)


def _encode(image: Image.Image, *, is_photo: bool) -> tuple[bytes, str]:
    """Return an image on a white ground, as a PNG if that is small enough, since JPEG blurs text."""
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    if not is_photo:
        flat.save(lossless := io.BytesIO(), "PNG")
        if lossless.tell() <= _BYTES:
            return lossless.getvalue(), "image/png"
    flat.save(lossy := io.BytesIO(), "JPEG", quality=85)
    return lossy.getvalue(), "image/jpeg"
