"""Learn to undo a blur."""

import argparse

import torch
from torch.nn.functional import mse_loss

from splits import make_loaders


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    images = torch.rand(64, 1, 16, 16).to(device)
    training, validation = make_loaders(images, args.workers)

    model = torch.nn.Conv2d(1, 1, 5, padding=2).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    for epoch in range(3):
        for blurred, sharp in training:
            optimizer.zero_grad()
            mse_loss(model(blurred), sharp).backward()
            optimizer.step()
        losses = [mse_loss(model(blurred), sharp).item() for blurred, sharp in validation]
        print(f"epoch {epoch}: validation loss {sum(losses) / len(losses):.4f}")


if __name__ == "__main__":
    main()
