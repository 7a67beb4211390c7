"""Safe shapes from real projects. Each has a twin with one change that makes it faulty."""

import textwrap

import pytest

import dslint

HEADER = "import torch\nfrom torch.utils.data import DataLoader, Dataset, IterableDataset\n"
RUN = """
if __name__ == "__main__":
    for batch in DataLoader(Items(), num_workers=2):
        pass
"""

SHAPES = {
    "cache keyed by device": (
        """
        WINDOWS = {}
        def smooth(wave, size):
            if f"{size}_{wave.device}" not in WINDOWS:
                WINDOWS[f"{size}_{wave.device}"] = torch.hann_window(size).to(wave.device)
            return wave * WINDOWS[f"{size}_{wave.device}"]
        smooth(torch.rand(4).cuda(), int(input()))
        class Items(Dataset):
            def __getitem__(self, index):
                return smooth(torch.rand(4), index)
        """
        + textwrap.indent(RUN, " " * 8),
        ("torch.rand(4), index", "torch.rand(4).cuda(), index"),
        "DSL102",
    ),
    "conversion that only follows its input": (
        """
        import cupy
        class Items(Dataset):
            def __getitem__(self, index):
                item = self.read(index)
                if issubclass(type(item), cupy.ndarray) or item.is_cuda:
                    return cupy.asarray(item)
                return item
        """,
        ("item.is_cuda", "index"),
        "DSL102",
    ),
    "stream over one of several readers": (
        """
        class Folder:
            def __iter__(self):
                yield from [1, 2]
        class Remote:
            def __iter__(self):
                return self.connect()
        class Items(IterableDataset):
            def __init__(self, name):
                self.reader = Remote() if name else Folder()
            def __iter__(self):
                for item in self.reader:
                    yield 1
        """,
        ("Remote() if name else Folder()", "Folder()"),
        "DSL501",
    ),
    "state under a name that is not known": (
        """
        class Items(Dataset):
            def __init__(self, name):
                setattr(self, name, (n for n in range(3)))
            def __getstate__(self):
                return {"parent": self.__dict__.get("parent")}
            def __getitem__(self, index):
                return index
        """,
        ("setattr(self, name,", "setattr(self, 'parent',"),
        "DSL403",
    ),
    "generator that the worker reseeds on some paths": (
        """
        import numpy
        class Items(Dataset):
            def __init__(self):
                self.rng = numpy.random.RandomState()
            def __getitem__(self, index):
                return self.rng.rand()
        def reseed(_):
            info = torch.utils.data.get_worker_info()
            if info.dataset.wants_seed:
                info.dataset.rng.seed(info.seed)
        if __name__ == "__main__":
            list(DataLoader(Items(), num_workers=2, worker_init_fn=reseed))
        """,
        ("info.dataset.rng.seed", "numpy.random.seed"),
        "DSL502",
    ),
    "stage after a loader": (
        """
        class Uploaded(IterableDataset):
            def __init__(self, source):
                self.source = source
            def __iter__(self):
                for batch in self.source:
                    yield batch.cuda()
        if __name__ == "__main__":
            stage = Uploaded(DataLoader([1, 2], num_workers=2))
        """,
        ("DataLoader([1, 2], num_workers=2)", "[torch.rand(1)]"),
        "DSL102",
    ),
}


def codes(folder, program):
    (folder / "train.py").write_text(HEADER + textwrap.dedent(program))
    return {finding.code for finding in dslint.check([folder])}


@pytest.mark.parametrize("shape", SHAPES)
def test_safe_shape_is_clean_and_its_twin_is_not(tmp_path, shape):
    program, (safe, faulty), code = SHAPES[shape]
    assert codes(tmp_path, program) == set()
    assert code in codes(tmp_path, program.replace(safe, faulty))


def test_default_device_is_reported_where_it_is_the_gpu(tmp_path):
    program = """
        if input():
            torch.set_default_device("cuda")
        else:
            torch.set_default_device("cpu")
        if __name__ == "__main__":
            list(DataLoader([1], shuffle=True))
        """
    assert codes(tmp_path, program) == {"DSL103"}
    assert [finding.location.row for finding in dslint.check([tmp_path])] == [5]


@pytest.mark.parametrize(("name", "expected"), [("Pair", set()), ("Other", {"DSL402"})])
def test_a_named_tuple_from_a_helper_pickles_if_its_module_has_the_name(tmp_path, name, expected):
    program = f"""
        from collections import namedtuple
        def make():
            return namedtuple("Pair", "a b")
        {name} = make()
        if __name__ == "__main__":
            list(DataLoader([{name}(1, 2)], num_workers=2))
        """
    assert codes(tmp_path, program) == expected
