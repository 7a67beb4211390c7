"""Things that real workers fail on, or may, for which a loader is never called safe."""

import json
import textwrap

PROGRAM = """\
import argparse, json, os, re, weakref, zlib, boto3, cv2, numpy as np, pandas as pd, torch
from pathlib import Path
from sklearn.preprocessing import FunctionTransformer
from torch import nn
from tqdm import tqdm, trange
from torch.utils.data import DataLoader, Dataset
from torch.utils.tensorboard import SummaryWriter
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(2, 2), nn.ReLU())
    def forward(self, x): return self.layers(x).relu() * 2
@torch.no_grad()
def quietly(net, x): return net(x)
def hooked(net, hook):
    net.register_forward_hook(hook)
    return net
class Forgetful:
    def __init__(self): self.bar = tqdm(total=8)
    def __getstate__(self): return {{}}
FOUND = re.match("a", os.getcwd())
class Data(Dataset):
    def __init__(self):
        self.held = {held}
    def __len__(self): return 8
    def __getitem__(self, i):
{item}
if __name__ == "__main__":
    for batch in DataLoader(Data(), num_workers=2): pass
"""
SAFE, UNKNOWN = ("safe", "safe"), ("unknown", "unknown")
UNPICKLABLE, UNSAFE = ("safe", "unsafe"), ("unsafe", "unsafe")
READ = "return self.held[i]"
CASES = [
    ("cv2.createCLAHE()", "return self.held.apply(np.zeros(2))", UNPICKLABLE),
    ("cv2.SIFT_create()", "return i", UNPICKLABLE),
    ("cv2.ORB.create()", "return i", UNPICKLABLE),
    ("cv2.getStructuringElement(0, (3, 3))", READ, SAFE),
    ("None", "return cv2.createCLAHE().apply(np.zeros(2))", SAFE),
    ("os.environ", "return i", UNPICKLABLE),
    ("dict(os.environ), os.environ.copy(), os.environ['HOME']", "return i", SAFE),
    ("list(os.scandir('.'))", "return self.held[i].path", UNPICKLABLE),
    ("[entry.path for entry in os.scandir('.') if entry.is_dir()]", READ, SAFE),
    ("[os.path.join('.', entry) for entry in os.scandir('.')]", READ, SAFE),
    ("[os.fspath(entry) for entry in os.scandir('.')]", READ, SAFE),
    ("[Path(entry) for entry in os.scandir('.')], [str(entry) for entry in os.scandir('.')]", READ, SAFE),
    ("weakref.WeakValueDictionary()", "return i", UNPICKLABLE),
    ("zlib.decompressobj()", "return i", UNPICKLABLE),
    ("SummaryWriter()", "return i", UNPICKLABLE),
    ("json.load(open('a')).keys()", "return i", UNPICKLABLE),
    ("list(json.load(open('a')).keys()), sorted(json.load(open('a')).items())", "return i", SAFE),
    ("tuple(json.load(open('a')).values()), dict(json.load(open('a')).items())", "return i", SAFE),
    ("pd.read_csv('a').keys()", READ, SAFE),
    ("os.open('a', 0)", "os.lseek(self.held, i, 0)\nreturn os.read(self.held, 1)", UNSAFE),
    ("os.open('a', 0)", "return os.pread(self.held, 1, i)", UNPICKLABLE),
    ("boto3.resource('s3').Bucket('a')", "return self.held.Object(str(i)).get()", UNSAFE),
    ("np.load('a.npy', allow_pickle=True).item()", "return self.held.transform(i)", UNKNOWN),
    ("np.load('a.npy', allow_pickle=True)", "return self.held[i].astype('f')", SAFE),
    ("pd.read_pickle('a')", "return self.held.predict(i)", UNKNOWN),
    ("pd.read_csv('a', chunksize=4)", "return next(self.held).values", UNSAFE),
    ("pd.read_csv('a', iterator=True)", "return self.held.get_chunk(4).values", UNSAFE),
    ("pd.read_csv('a', chunksize=None)", "return self.held.iloc[i]", SAFE),
    ("pd.concat(pd.read_csv('a', chunksize=4))", "return self.held.iloc[i]", SAFE),
    ("[chunk.values for chunk in pd.read_csv('a', chunksize=4)]", READ, SAFE),
    ("os.fdopen(3, 'rb')", "return self.held.read(1)", UNSAFE),
    ("pd.ExcelFile('a')", "return self.held.parse(i)", UNKNOWN),
    ("FunctionTransformer(lambda x: x)", "return i", UNKNOWN),
    ("FunctionTransformer(np.log1p)", "return i", SAFE),
    ("torch.zeros(8, 2, requires_grad=True)", READ, UNKNOWN),
    ("nn.Embedding(8, 2)", "return self.held(torch.tensor(i))", UNKNOWN),
    ("Net()", "return {'x': torch.cat([self.held(torch.ones(2)).cpu()])[0]}", UNKNOWN),
    ("Net()(torch.ones(8, 2))", READ, UNKNOWN),
    ("Net()(torch.ones(8, 2)).detach()", READ, SAFE),
    ("Net()", "return self.held(torch.ones(2)).detach() + 1", SAFE),
    ("Net()", "return self.held(torch.ones(2)).argmax()", SAFE),
    ("Net()", "with torch.no_grad(): return self.held(torch.ones(2))", SAFE),
    ("Net()", "return quietly(self.held, torch.ones(2))", SAFE),
    ("nn.Sequential(nn.AvgPool1d(2))", "return self.held(torch.ones(1, 2))", SAFE),
    ("[re.match('a', name) for name in os.listdir()]", "return self.held[i][0]", UNKNOWN),
    ("list(map(re.compile('a').search, os.listdir()))", "return self.held[i][0]", UNKNOWN),
    ("[re.match('a', name).group(0) for name in os.listdir()]", READ, SAFE),
    ("[name for name in os.listdir() if re.match('a', name)], re.match('a', 'a')[0]", READ, SAFE),
    ("list(re.finditer('a', 'aa'))", "return self.held[i][0]", UNPICKLABLE),
    ("[found.span() for found in re.finditer('a', 'aa')]", READ, SAFE),
    ("None", "return FOUND[0]", SAFE),
    ("tqdm(total=8)", "return i", UNKNOWN),
    ("tqdm(os.listdir())", "return i", UNKNOWN),
    ("list(tqdm(os.listdir())), list(trange(8))", READ, SAFE),
    ("Forgetful()", "return i", SAFE),
    ("argparse.ArgumentParser()", "return i", UNKNOWN),
    ("argparse.ArgumentParser().parse_args()", "return i", SAFE),
    ("pd.read_csv('a').iterrows()", "return i", UNKNOWN),
    ("list(pd.read_csv('a').iterrows()), dict(pd.read_csv('a').items())", "return i", SAFE),
    ("Net().parameters()", "return i", UNKNOWN),
    ("hooked(Net(), lambda *given: None)", "return i", UNKNOWN),
    ("hooked(Net(), quietly)", "return i", SAFE),
    ("iter(torch.utils.data.RandomSampler(range(8)))", "return i", UNKNOWN),
    ("list(iter(torch.utils.data.RandomSampler(range(8))))", READ, SAFE),
    ("torch.cuda.Stream()", "return i", UNKNOWN),
    ("torch.distributed.new_group()", "return i", UNKNOWN),
    ("None", "torch.distributed.barrier()\nreturn i", UNKNOWN),
    ("None", "torch.distributed.all_reduce(torch.ones(1))\nreturn i", UNKNOWN),
    ("torch.distributed.barrier()", "return i", SAFE),
]


def test_verdicts_under_fork_and_spawn(project):
    for at, (held, item, _) in enumerate(CASES):
        project.write({f"case{at:03}.py": PROGRAM.format(held=held, item=textwrap.indent(item, " " * 8))})
    loaders = json.loads(project.run("loaders", "--output-format", "json").stdout)
    assert [
        (held, item, tuple(loader["start_methods"][method]["verdict"] for method in ("fork", "spawn")))
        for (held, item, _), loader in zip(CASES, loaders, strict=True)
    ] == CASES
