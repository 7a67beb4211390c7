"""The search for random generators."""

import gc

import torch

from dslint.runtime.probe import randomness


def test_a_search_leaves_nothing_for_the_next_to_find():
    generator = torch.Generator()
    holder = [generator]
    gc.disable()
    try:
        assert generator in randomness.generators()
        assert [each for each in gc.get_referrers(generator) if type(each) is list] == [holder]
    finally:
        gc.enable()
