from torch.utils.data import DataLoader, random_split

from pairs import ImagePairs


def make_loaders(images, workers):
    training, validation = random_split(ImagePairs(images), [0.75, 0.25])
    return (
        DataLoader(training, batch_size=8, shuffle=True, num_workers=workers),
        DataLoader(validation, batch_size=8),
    )
