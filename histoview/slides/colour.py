"""Turning a scanner's colours into the screen's. For display only: models see the stored pixels."""

import io

import numpy as np
from PIL import Image, ImageCms


class ToScreen:
    """Converts pixels from an embedded ICC profile to sRGB. `problem` says why a profile goes unused."""

    def __init__(self, profile: bytes | None) -> None:
        self.problem = ""
        self._transform = None
        if not profile:
            return
        try:
            self._transform = ImageCms.buildTransform(
                ImageCms.ImageCmsProfile(io.BytesIO(profile)),
                ImageCms.createProfile("sRGB"),
                "RGB",
                "RGB",
                flags=ImageCms.Flags.NOCACHE,  # the cache is what makes a transform unsafe to share between threads
            )
        except (OSError, ImageCms.PyCMSError):
            self.problem = "Its colour profile is damaged, so the colours are shown as they are stored."

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if self._transform is None:
            return pixels
        return np.asarray(self._transform.apply(Image.fromarray(pixels)))
