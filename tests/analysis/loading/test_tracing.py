"""Follow datasets through the indirections that real projects use."""

import json

import pytest

SETS = """
    import h5py
    from torch.utils.data import Dataset

    class Plain(Dataset):
        def __len__(self): return 4
        def __getitem__(self, i): return i

    class Scans(Dataset):
        def __init__(self): self.file = h5py.File("a.h5")
        def __len__(self): return 4
        def __getitem__(self, i): return self.file["x"][i]

    class Meter:
        pass
    """
REGISTRY = """
    class Registry:
        def __init__(self): self.known = {}
        def register(self, cls):
            self.known[cls.__name__] = cls
            return cls
        def get(self, name): return self.known[name]

    DATA, MODELS = Registry(), Registry()
    """


def script(*lines, head=""):
    body = "".join(f"    {line}\n" for line in lines)
    return (
        f"import importlib, sys\nimport torch\nfrom torch.utils.data import *\n{head}\n"
        f"if __name__ == '__main__':\n    name = sys.argv[1]\n{body}"
        "    for batch in DataLoader(data, num_workers=2): pass\n"
    )


def one_class(name, head="", decorator=""):
    return (
        f"from torch.utils.data import Dataset\n{head}\n{decorator}\nclass {name}(Dataset):\n"
        "    def __len__(self): return 4\n    def __getitem__(self, i): return i\n"
    )


@pytest.fixture
def traced(project):
    def datasets(files):
        project.write({"sets.py": SETS, **files})
        result = project.run("loaders", "--output-format", "json", env={"DSLINT_DEBUG": "1"})
        return [loader["datasets"] for loader in json.loads(result.stdout)]

    return datasets


@pytest.mark.parametrize(
    ("head", "expression", "expected"),
    [
        ("import sets", "getattr(sets, name)()", ["Plain", "Scans"]),
        ("import sets", "sets.__dict__[name]()", ["Plain", "Scans"]),
        ("import sets", "eval('sets.' + name)()", ["Plain", "Scans"]),
        ("import sets", "eval('sets.Plain')()", ["Plain"]),
        ("from sets import Scans, Meter", "globals()[name]()", ["Scans"]),
        ("from sets import Scans, Meter", "eval(name)()", ["Scans"]),
        ("from sets import *", "{'a': Plain, 'b': Scans}[name]()", ["Plain", "Scans"]),
        ("from sets import *", "ConcatDataset(Plain() for _ in sys.argv)", ["Plain"]),
        ("from sets import *", "Subset(Scans(), [0])", ["Scans"]),
        ("import archive", "archive.Speeches(name)", ["Speeches"]),
        ("import archive, sets", "getattr(archive, name)()", []),
        ("import sets", "Subset(torch.load(name), [0])", []),
        ("import sets", "importlib.import_module(name).Plain()", []),
    ],
)
def test_expression(traced, head, expression, expected):
    assert traced({"train.py": script(f"data = {expression}", head=head)}) == [expected]


def test_a_fault_is_found_behind_a_computed_name(project):
    project.write({"sets.py": SETS, "train.py": script("data = getattr(sets, name)()", head="import sets")})
    assert [(found["code"], found["severity"]) for found in project.findings()] == [("DSL201", "error")]


def test_registry_filled_by_modules_that_nothing_names(traced):
    head = "from registry import DATA, MODELS"
    files = {
        "registry.py": REGISTRY,
        "plugins/birds.py": one_class("Birds", head, "@DATA.register"),
        "plugins/fish.py": one_class("Fish", head) + "DATA.register(Fish)\n",
        "plugins/other.py": one_class("Other", head, "@MODELS.register"),
        "train.py": script("data = DATA.get(name)()", head=head),
    }
    assert traced(files) == [["Birds", "Fish"]]


def test_a_new_registration_is_seen_through_the_cache(traced):
    head = "from registry import DATA"
    files = {
        "dslint.toml": "",
        "registry.py": REGISTRY,
        "birds.py": one_class("Birds", head),
        "train.py": script("data = DATA.get(name)()", head=head),
    }
    assert traced(files) == [[]]
    assert traced({"birds.py": one_class("Birds", head, "@DATA.register")}) == [["Birds"]]


@pytest.mark.parametrize(
    "lines",
    [
        ["data = module.make()"],
        ["for key, found in module.__dict__.items():", "    if key.lower() == name: data = found()"],
    ],
    ids=["attribute", "scan"],
)
def test_import_with_a_known_prefix(traced, lines):
    files = {
        "data/__init__.py": "",
        "data/bird_set.py": one_class("Birds") + "def make(): return Birds()\n",
        "data/fish_set.py": one_class("Fish") + "def make(): return Fish()\n",
        "data/spare.py": one_class("Spare") + "def make(): return Spare()\n",
        "train.py": script("module = importlib.import_module(f'data.{name}_set')", *lines),
    }
    assert traced(files) == [["Birds", "Fish"]]


def test_loader_class_chosen_by_name(traced):
    files = {
        "feeds.py": """
            from torch.utils.data import DataLoader

            class Feed(DataLoader):
                def __init__(self, data): super().__init__(data, num_workers=2)
            """,
        "train.py": """
            import sys, feeds, torchvision

            def build(name, module): return getattr(module, name)(torchvision.datasets.MNIST("."))

            if __name__ == "__main__":
                for batch in build(sys.argv[1], feeds): pass
            """,
    }
    assert traced(files) == [["MNIST"]]


def test_loader_on_a_trainer_behind_a_launcher(traced):
    train = """
        import torch
        from sets import Scans

        class Trainer:
            def __init__(self, data): self.loader = torch.utils.data.DataLoader(data)
            def fit(self):
                for batch in self.loader: pass

        def work(rank): Trainer(Scans()).fit()
        def launch(function): torch.multiprocessing.spawn(function, nprocs=2)

        if __name__ == "__main__":
            launch(work)
        """
    assert traced({"train.py": train}) == [["Scans"]]
