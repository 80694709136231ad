"""The baselines: the plain loop that most labs write, and LazySlide. Each is run as a process of its own.

plain.py features SLIDE PATCHES.h5 OUT.npy
plain.py train SLIDE PATCHES.h5
plain.py lazyslide SLIDE
"""

import sys
import time

import h5py
import numpy as np
import openslide
import timm
import torch
from torchvision import transforms

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
TRAINING_PATCHES = 384
TO_TENSOR = transforms.Compose(
    [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
)


class Patches(torch.utils.data.Dataset):
    def __init__(self, slide, patches, transform):
        self.path, self.transform, self.slide = slide, transform, None
        with h5py.File(patches) as file:
            self.coords = file["coords"][:].tolist()
            self.size = int(file["coords"].attrs["patch_size"])
            self.downsample = file["coords"].attrs["patch_size_level0"] / self.size

    def __len__(self):
        return len(self.coords)

    def __getitem__(self, index):
        self.slide = self.slide or openslide.OpenSlide(self.path)
        level = self.slide.get_best_level_for_downsample(self.downsample * 1.01)
        side = round(self.size * self.downsample / self.slide.level_downsamples[level])
        picture = self.slide.read_region(self.coords[index], level, (side, side)).convert("RGB")
        return self.transform(picture if side == self.size else picture.resize((self.size, self.size)))


def features(slide, patches, out):
    model = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=0).eval().to(DEVICE)
    loader = torch.utils.data.DataLoader(Patches(slide, patches, TO_TENSOR), batch_size=64, num_workers=2)
    with torch.no_grad():
        np.save(out, torch.cat([model(batch.to(DEVICE)).cpu() for batch in loader]).numpy())


def train(slide, patches):
    """Prints the images a second of one epoch, with flips and colour jitter."""
    augment = [
        transforms.RandomHorizontalFlip(),
        transforms.RandomVerticalFlip(),
        transforms.ColorJitter(0.2, 0.2, 0.2),
    ]
    data = torch.utils.data.Subset(
        Patches(slide, patches, transforms.Compose([*augment, TO_TENSOR])), range(TRAINING_PATCHES)
    )
    model = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=2).to(DEVICE)
    optimiser = torch.optim.AdamW(model.parameters(), 5e-4)
    started = time.perf_counter()
    for batch in torch.utils.data.DataLoader(data, batch_size=64, shuffle=True, num_workers=2):
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(batch.to(DEVICE)), torch.arange(len(batch), device=DEVICE) % 2)
        loss.backward()
        optimiser.step()
        loss.item()
    print(len(data) / (time.perf_counter() - started))


def lazyslide(slide):
    """Prints the number of patches, which its own tissue detection decides."""
    import lazyslide as zs

    wsi = zs.open_wsi(slide, attach_thumbnail=False)
    zs.pp.find_tissues(wsi)
    zs.pp.tile_tissues(wsi, 256, mpp=4 * wsi.properties.mpp)
    model = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=0).eval()
    zs.tl.feature_extraction(
        wsi, model, transform=TO_TENSOR, model_name="resnet18", device=DEVICE, num_workers=2, pbar=False
    )
    print(len(wsi["tiles"]))


if __name__ == "__main__":
    {"features": features, "train": train, "lazyslide": lazyslide}[sys.argv[1]](*sys.argv[2:])
