"""Measure the brightness of test images that are kept in a ZIP archive."""

import os
import tempfile
import zipfile

import torch
from torch.utils.data import DataLoader, Dataset


class ArchivedImages(Dataset):
    def __init__(self, path):
        self.archive = zipfile.ZipFile(path)
        self.names = self.archive.namelist()

    def __len__(self):
        return len(self.names)

    def __getitem__(self, index):
        pixels = bytearray(self.archive.read(self.names[index]))
        return torch.frombuffer(pixels, dtype=torch.uint8).view(1, 128, 128) / 255


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "images.zip")
        with zipfile.ZipFile(path, "w") as archive:
            for number in range(2048):
                archive.writestr(f"{number}.raw", os.urandom(128 * 128))
        loader = DataLoader(ArchivedImages(path), batch_size=64, shuffle=True, num_workers=4)
        print("mean brightness:", sum(batch.mean().item() for batch in loader) / len(loader))


if __name__ == "__main__":
    main()
