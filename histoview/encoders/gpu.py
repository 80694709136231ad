"""The GPU runtime: torch on CUDA or Apple MPS, in half precision, channels-last, fed from pinned memory."""

import queue

import numpy as np
import torch

from histoview.encoders.compute import Precision, cores, gpus
from histoview.encoders.dense_network import network_for
from histoview.encoders.encoder import Encoder
from histoview.encoders.network import Network

_PIXELS_A_CHUNK = 128 * 256 * 256


class GpuRuntime:
    """Holds a copy of the network on each GPU; a caller takes whichever is free. int8 runs as `auto`."""

    def __init__(self, encoder: Encoder, size: int, device: str, precision: Precision) -> None:
        devices = [torch.device(name) for name in (gpus() if device == "cuda" else [device])]
        self._half = precision != "float32"
        self._dimensions = encoder.card.dimensions
        self._batch = self.chunk = max(1, _PIXELS_A_CHUNK // max(size, encoder.card.input_size or 0) ** 2)
        self._pinned = devices[0].type == "cuda"
        self.threads = min(cores(), 12 * len(devices)) + 1
        self.description = f"torch {'f16' if self._half else 'f32'} on {', '.join(map(str, devices))}"
        torch.backends.cudnn.allow_tf32 = self._half
        self._idle: queue.SimpleQueue[tuple[Network, torch.device]] = queue.SimpleQueue()
        for each in devices:
            network = network_for(encoder).eval().to(each, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self._idle.put((network, each))

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if not len(pixels):
            return np.empty((0, self._dimensions), np.float32)
        batch = torch.from_numpy(pixels)
        if self._pinned:
            batch = batch.pin_memory()
        network, device = self._idle.get()
        try:
            features = self._run(network, batch.to(device, non_blocking=self._pinned))
        finally:
            self._idle.put((network, device))
        return features.cpu().numpy()  # waits for the GPU, which the next caller is already feeding

    @torch.inference_mode()
    def _run(self, network: Network, batch: torch.Tensor) -> torch.Tensor:
        """Halves the batch, for good, whenever it does not fit in the GPU's memory."""
        while True:
            try:
                with torch.autocast(batch.device.type, torch.float16, enabled=self._half):
                    return torch.cat([network(part).float() for part in batch.split(self._batch)])
            except torch.OutOfMemoryError:
                if self._batch == 1:
                    raise
                self._batch //= 2
