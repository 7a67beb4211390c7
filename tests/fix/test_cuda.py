"""The fixes for DSL101, DSL102 and DSL104 move work to the CPU only where the data stays the same."""

import pytest

import dslint

HEAD = "import torch\nfrom torch.utils.data import DataLoader\n"
GUARD = "if __name__ == '__main__':\n"
COLLATE = HEAD + (
    "def collate(rows):\n    return %s\n"
    + GUARD
    + "    list(DataLoader([1], num_workers=2, collate_fn=collate))\n"
)
DATA = HEAD + GUARD + "    x = %s\n    list(DataLoader(torch.utils.data.TensorDataset(x), num_workers=2))\n"
ITEMS = HEAD + (
    "class Items:\n    def __init__(self, x, device):\n        self.device = device\n        self.x = %s\n"
    "    def __len__(self):\n        return len(self.x)\n"
    "    def __getitem__(self, i):\n        item = %s\n        %s\n        return item, i\n"
    "def main():\n    device = torch.device('cuda')\n    model = torch.nn.Linear(1, 1).to(device)\n"
    "    source = torch.ones(4, 1)\n    loader = DataLoader(Items(source, device), num_workers=2)\n"
    "    total = 0\n    for batch, _ in loader:\n        total += model(batch.to(device))\n"
    + GUARD
    + "    main()\n"
)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("torch.tensor(rows).cuda().float()", "torch.tensor(rows).float()"),
        ("(torch.ones(1) + 1).to('cuda', non_blocking=True)", "(torch.ones(1) + 1)"),
        ("torch.ones(1).to('cuda', torch.half)", "torch.ones(1).to(torch.half)"),
        ("torch.ones(1, device='cuda')", 'torch.ones(1, device="cpu")'),
        ("torch.cuda.FloatTensor(rows)", "torch.FloatTensor(rows)"),
        ("torch.rand(1).cuda(), torch.ones(1).cuda()", "torch.rand(1), torch.ones(1)"),
    ],
)
def test_worker_stays_on_the_cpu(fixed, before, after):
    assert fixed(COLLATE % before, "DSL102") == COLLATE % after


def test_fix_names_the_loop_that_must_move_the_batches(project):
    result = project.write({"train.py": COLLATE % "torch.ones(1).cuda()"}).run("--fix", "--unsafe-fixes")
    assert "move each batch to the GPU in the loop over the loader at train.py:6:10" in result.stderr


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("torch.randn(1, device='cuda')", "random numbers"),
        ("torch.randn_like(torch.ones(1).cuda())", "may need it on the GPU"),
        ("torch.ones(1).cuda().uniform_()", "may need it on the GPU"),
        ("torch.nn.functional.dropout(torch.ones(1).cuda())", "may need it on the GPU"),
        ("torch.ones(1).cuda(rows.pop())", "may have an effect"),
        ("torch.ones(1).to(torch.ones(1, dtype=torch.half, device='cuda'))", "dtype"),
        ("torch.ones(1).cuda(), torch.rand(1, device='cuda')", "also use the GPU"),
        ("torch.nn.Linear(1, 1).cuda()(torch.ones(1).cuda())", "may need it on the GPU"),
    ],
)
def test_worker_whose_data_would_change_has_no_fix(refused, value, reason):
    assert reason in refused(COLLATE % value, "DSL102")


@pytest.mark.parametrize("move", [".cuda()", ".to(rank)"])
def test_dataset_stays_on_the_cpu(fixed, move):
    program = "rank = int('0')\n" + DATA
    assert fixed(program % f"torch.ones(4){move}", "DSL101") == program % "torch.ones(4)"


@pytest.mark.parametrize(
    "program",
    [
        DATA % "torch.ones(4).cuda()" + "    print(x)\n",
        DATA % "torch.ones(4, device='cuda').cuda()",
        DATA % "device = torch.ones(1, device='cuda').half()\n    x = torch.ones(4).to(device)",
        DATA % "torch.ones(4).cuda() * torch.ones(4).cuda()",
        DATA % "torch.ones(4).cuda()" + "    noise = torch.rand(4, device=x.device)\n",
        ITEMS % ("x.to(device)", "self.x[i]", "item += 1"),
        ITEMS % ("x.to(device)\n        x.zero_()", "self.x[i]", "pass"),
        (ITEMS % ("x.to(device)", "self.x[i]", "pass")).replace("total = 0", "total = source[0] = 0"),
    ],
)
def test_dataset_whose_data_would_change_has_no_fix(refused, program):
    refused(program, "DSL101")


@pytest.mark.parametrize(
    ("code", "parts"),
    [
        ("DSL101", ("x.to(device)", "self.x[i]", "item = item * 2")),
        ("DSL102", ("x", "self.x[i].to(self.device)", "item = (item - 1).float()")),
        ("DSL102", ("x", "self.x[i].clone().to(self.device)", "item += 1")),
    ],
)
def test_ordinary_datasets_are_fixed(fixed, code, parts):
    after = [part.replace(".to(device)", "").replace(".to(self.device)", "") for part in parts]
    assert fixed(ITEMS % parts, code) == ITEMS % tuple(after)


def test_move_of_a_variable_onto_itself_is_removed(fixed):
    program = DATA % "[]\n    for n in range(2):\n        t = torch.ones(1)\n%s        x.append(t)"
    program = program.replace("torch.utils.data.TensorDataset(x)", "x")
    assert fixed(program % "        t = t.cuda()\n", "DSL101") == program % ""


@pytest.mark.parametrize(
    "change", ["item.mul_(2)", "item[0] = 0", "item.view(1).zero_()", "item -= 1", "d = {0: item}; d[0] += 1"]
)
def test_move_that_protects_the_source_stays(refused, change):
    assert "also copies" in refused(ITEMS % ("x", "self.x[i].cuda()", change), "DSL102")


@pytest.mark.parametrize(
    ("extra", "dataset"),
    [
        ("def scale(rows):\n    rows[0][0].mul_(2)\n", "Items(source, device), collate_fn=scale"),
        (
            (
                "class Outer:\n    def __init__(self, inner):\n        self.inner = inner\n"
                "    def __getitem__(self, i):\n"
                "        x, _ = self.inner[i]\n        x += 1\n        return x\n"
            ),
            "Outer(Items(source, device))",
        ),
    ],
)
def test_move_that_protects_the_source_from_later_worker_code_stays(refused, extra, dataset):
    program = (ITEMS % ("x", "self.x[i].cuda()", "pass")).replace("Items(source, device)", dataset)
    assert "also copies" in refused(program.replace("def main", extra + "def main"), "DSL102")


def test_collate_that_draws_on_the_samples_device_has_no_fix(refused):
    program = (
        ITEMS % ("x", "self.x[i].cuda()", "pass") + "def noisy(r):\n    return torch.rand_like(r[0][0])\n"
    )
    program = program.replace("num_workers=2", "num_workers=2, collate_fn=noisy")
    assert "random numbers" in refused(program, "DSL102")


PINNED = HEAD + (
    "def collate(rows):\n    return torch.tensor(rows).cuda()\n"
    "loader = DataLoader([1], collate_fn=collate, pin_memory=%s)\nlist(loader)\n"
)


@pytest.mark.parametrize("value", ["True", "torch.cuda.is_available()"])
def test_pinning_is_turned_off(fixed, value):
    assert fixed(PINNED % value, "DSL104") == PINNED % "False"


@pytest.mark.parametrize(
    "program",
    [
        PINNED % "True" + "print(loader.pin_memory)\n",
        PINNED % "True" + "try:\n    list(loader)\nexcept RuntimeError:\n    pass\n",
        PINNED % "True" + "class Batch:\n    def pin_memory(self):\n        return 1\n",
        "def wanted():\n    print()\n    return True\n" + PINNED % "wanted()",
    ],
)
def test_pinning_that_does_more_than_fail_stays(refused, program):
    refused(program, "DSL104")


def test_python_api_gives_fixes_in_public_types(project):
    project.write({"train.py": PINNED % "True"})
    (finding,) = dslint.check(project.root, select="DSL104", cache=False)
    assert isinstance(finding.fix, dslint.Fix)
    assert finding.fix.edits == (dslint.Edit(finding.fix.edits[0].location, "False"),)


def test_trainer_that_pins_by_default_is_told_not_to(fixed):
    program = HEAD + (
        "from transformers import Trainer, TrainingArguments\n"
        "args = TrainingArguments('out'%s)\n"
        "Trainer(args=args, train_dataset=[torch.ones(1).cuda()]).train()\n"
    )
    assert fixed(program % "", "DSL104") == program % ", dataloader_pin_memory=False"
