"""Small slides for tests."""

import math

import cv2
import imagecodecs
import numpy as np
import tifffile

GLASS = 243


def glass(height, width):
    return np.full((height, width, 3), GLASS, np.uint8)


def texture(height, width, seed=0):
    """Pink with purple dots: enough like H&E to pass as tissue, and different everywhere."""
    noise = np.random.default_rng(seed).standard_normal((height, width), np.float32)
    dots = cv2.GaussianBlur(noise, (0, 0), 2.5)
    density = (dots / dots.std() * 0.8).clip(0, 1)[..., None]
    return (np.float32([226, 160, 200]) * (1 - density) + np.float32([90, 50, 140]) * density).astype(np.uint8)


def tissue_on_glass(size=(1024, 768), box=(256, 256, 512, 256), seed=0):
    """A picture of `size` (width, height) with tissue in `box` (x, y, width, height)."""
    x, y, width, height = box
    pixels = glass(size[1], size[0])
    pixels[y : y + height, x : x + width] = texture(height, width, seed)
    return pixels


def write_slide(path, pixels, mpp=1.0, *, downsamples=(1, 2, 4), tile=256, compression="jpeg", aperio=False, **more):
    """A tiled, pyramidal TIFF. `mpp` is a number, (x, y) or None. Use compression="zlib" for exact pixels."""
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width = pixels.shape[:2]
    options = {"tile": (tile, tile), "photometric": "rgb", "compression": compression, "metadata": None, **more}
    if compression == "jpeg":
        options["compressionargs"] = {"level": 92}
    if aperio:
        options["description"] = "Aperio Image Library|AppMag = 20" + (f"|MPP = {mpp}" if mpp else "")
    with tifffile.TiffWriter(path) as tiff:
        for index, factor in enumerate(downsamples):
            size = (max(int(width / factor), 1), max(int(height / factor), 1))
            if mpp and not aperio:
                per_centimetre = 1e4 / np.broadcast_to(mpp, 2) / factor
                options |= {"resolution": tuple(per_centimetre), "resolutionunit": "CENTIMETER"}
            level = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
            tiff.write(level, subfiletype=int(index > 0 and not aperio), **options)
    return path


def damage_tile(path, index, level=0, part=(0.0, 1.0)):
    """Zero a tile's bytes, or the `part` of them between two shares. Tiles are numbered row by row."""
    with tifffile.TiffFile(path) as tiff:
        offset, length = tiff.pages[level].dataoffsets[index], tiff.pages[level].databytecounts[index]
    start, stop = (round(length * share) for share in part)
    with path.open("r+b") as file:
        file.seek(offset + start)
        file.write(bytes(stop - start))


def write_huge_slide(path, side, downsamples, mpp=0.25, tile=512):
    """A slide of any size in a small file: every tile of a level is the same bytes on disk."""
    encoded = imagecodecs.jpeg8_encode(tissue_on_glass((tile, tile), (0, 0, tile // 2, tile // 2)), level=80)
    counts = [math.ceil(side // factor / tile) ** 2 for factor in downsamples]
    with tifffile.TiffWriter(path) as tiff:
        for factor, count in zip(downsamples, counts, strict=True):
            tiff.write(
                iter([encoded] + [b"0"] * (count - 1)),
                shape=(side // factor, side // factor, 3),
                dtype="uint8",
                tile=(tile, tile),
                photometric="rgb",
                compression="jpeg",
                subfiletype=int(factor > 1),
                resolution=(1e4 / mpp / factor,) * 2,
                resolutionunit="CENTIMETER",
                metadata=None,
            )
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for page, count in zip(tiff.pages, counts, strict=True):
            page.tags["TileOffsets"].overwrite([page.dataoffsets[0]] * count)
            page.tags["TileByteCounts"].overwrite([len(encoded)] * count, dtype="I")
    return path


def write_sparse_slide(path, pixels, bounds, mpp=1.0, tile=256):
    """A slide scanned only within `bounds` (x, y, width, height), which must fall on tile edges."""
    x, y, width, height = bounds
    tiles = (
        imagecodecs.jpeg8_encode(pixels[top : top + tile, left : left + tile].copy(), level=92)
        if x <= left < x + width and y <= top < y + height
        else b""
        for top in range(0, pixels.shape[0], tile)
        for left in range(0, pixels.shape[1], tile)
    )
    layout = {"shape": pixels.shape, "dtype": "uint8", "tile": (tile, tile), "photometric": "rgb"}
    tifffile.imwrite(
        path, tiles, compression="jpeg", resolution=(1e4 / mpp,) * 2, resolutionunit="CENTIMETER", **layout
    )
    return path


def recompressed(source, target, quality=60):
    """The same picture, as an export leaves it: other tiles, other JPEG, another pyramid and no header."""
    return write_slide(target, _through_jpeg(tifffile.imread(source), quality), downsamples=(1, 3), tile=128)


def _through_jpeg(pixels, quality):
    return imagecodecs.jpeg8_decode(imagecodecs.jpeg8_encode(pixels, level=quality))
