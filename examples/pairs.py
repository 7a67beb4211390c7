from torch.utils.data import Dataset


class ImagePairs(Dataset):
    """Sharp images, each with a blurred copy."""

    def __init__(self, sharp):
        self.sharp = sharp

    def __len__(self):
        return len(self.sharp)

    def __getitem__(self, index):
        sharp = self.sharp[index]
        blurred = (sharp + sharp.roll(1, -1) + sharp.roll(-1, -1)) / 3
        return blurred, sharp
