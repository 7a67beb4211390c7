"""Every kind of handle in the tables is reported under exactly the start methods that it fails under."""

import re

import pytest

import dslint
from dslint import libraries
from dslint.checks.handles.shared_handle import PREDICTION

KINDS = libraries.load({}).handles

PROGRAM = """
import {module}
import io, pathlib, torch
from torch.utils.data import DataLoader, Dataset

class Records(Dataset):
    def __init__(self):
        self.handle = {opening}

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return self.handle.read(index)

if __name__ == "__main__":
    for batch in DataLoader(Records(), num_workers={workers}):
        print(batch)
"""
FORK = {"fork"}
PICKLED = {"forkserver", "spawn"}


def failing_methods(project, opening, workers=2):
    module = opening.partition("(")[0].rpartition(".")[0] or "builtins"
    # Only the modules in a dotted name can be imported, not a class such as Path.
    first, *rest = module.split(".")
    module = ".".join([first, *(part for part in rest if part.islower() or part == "Image")])
    project.write({"train.py": PROGRAM.format(module=module, opening=opening, workers=workers)})
    findings = dslint.check([project.root])
    assert [finding.code for finding in findings] in ([], ["DSL201"])
    return {method for finding in findings for method in finding.start_methods}


def opening_call(kind, call):
    """Source for a call that meets the kind's condition."""
    arguments = ['"data"']
    if call == "pathlib.Path.open":
        call, arguments = 'pathlib.Path("data").open', []
    if (when := kind.when) and when.suffix:
        arguments = [repr("data" + when.suffix)]
    elif when:
        value = when.contains_any[0] if when.contains_any else 4 if when.is_set else when.equals
        arguments = [*arguments[: when.position], f"{when.argument}={value!r}"]
    return f"{call.removeprefix('builtins.')}({', '.join(arguments)})"


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        pytest.param(kind, call, id=f"{kind.id}:{call}")
        for kind in KINDS.values()
        for call in kind.calls
        if not kind.state
    ],
)
def test_finding_names_the_start_methods_of_the_table(kind, call, project):
    expected = (FORK if kind.fork else set()) | (PICKLED if kind.pickle else set())
    assert failing_methods(project, opening_call(kind, call)) == expected


@pytest.mark.parametrize(
    ("opening", "expected"),
    [
        ('open("log", "a")', PICKLED),
        ('pathlib.Path("log").open("w")', PICKLED),
        ('pathlib.Path("data").open("rb")', FORK | PICKLED),
        ('tarfile.open("data.tar.xz", "r:xz")', FORK | PICKLED),
        ('zipfile.ZipFile(io.BytesIO(b""))', PICKLED),
        ('zipfile.ZipFile("data.zip").open("member")', FORK | PICKLED),
        ('h5py.File("data.h5")["images"]', PICKLED),
        ('h5py.File("data.h5").keys()', PICKLED),
        ('h5py.File(open("data.h5", "rb"))["images"]', FORK | PICKLED),
        ('h5py.File("data.h5")["images"][:]', set()),
        ('h5py.File("data.h5")["images"].shape', set()),
        ('netCDF4.Dataset("data.nc").variables["wind"]', PICKLED),
        ('tables.open_file("data.h5").root.images', PICKLED),
        ('lmdb.open("data").begin()', PICKLED),
        ('sqlite3.connect("data.db").cursor()', PICKLED),
        ('pymongo.MongoClient()["shop"].orders', FORK | PICKLED),
        ('psycopg2.connect("dbname=shop").cursor()', FORK | PICKLED),
        ('fsspec.open("data").open()', FORK),
        ('torchcodec.decoders.VideoDecoder(io.BytesIO(b""))', PICKLED),
        ('torchcodec.decoders.VideoDecoder(open("clip.mp4", "rb").read())', PICKLED),
        ('torchcodec.decoders.VideoDecoder(open("clip.mp4", "rb"))', FORK | PICKLED),
        ('torchcodec.decoders.VideoDecoder(open("name.txt").read().strip())', FORK | PICKLED),
        ('torchcodec.decoders.VideoDecoder(pathlib.Path("clip.mp4").read_bytes())', PICKLED),
        ('torchcodec.decoders.VideoDecoder(pathlib.Path("clip.mp4"))', FORK | PICKLED),
        ("torchcodec.decoders.AudioDecoder(source=torch.frombuffer(data, dtype=torch.uint8))", PICKLED),
        ("torchcodec.decoders.AudioDecoder(bytes(data))", PICKLED),
        ("torchcodec.decoders.AudioDecoder(response.content)", PICKLED),
        ('torchcodec.decoders.AudioDecoder(bytes(data) if small else "talk.flac")', FORK | PICKLED),
        ("zipfile.ZipFile(io.BytesIO(data) if small else io.BytesIO())", PICKLED),
        ('torchcodec.decoders.VideoDecoder("clip.mp4").metadata', set()),
        ('torchcodec.decoders.AudioDecoder("talk.flac").get_all_samples()', set()),
        ('pymupdf.open(stream=b"")', PICKLED),
        ('pysam.VariantFile("calls.vcf", "w")', PICKLED),
        ('mrcfile.open("map.mrc").data', set()),
        ('zarr.open(zarr.storage.ZipStore("data.zip"))', FORK),
        ('numpy.load("data.npy", mmap_mode="r")', set()),
        ('numpy.load("data.npz")["images"]', set()),
        ('PIL.Image.open("photo.png").convert("RGB")', set()),
    ],
)
def test_modes_parts_and_wrapped_sources(opening, expected, project):
    assert failing_methods(project, opening) == expected


@pytest.mark.parametrize(
    ("opening", "expected"),
    [('open("data", "rb")', PICKLED), ('cv2.VideoCapture("clip.mp4")', FORK | PICKLED)],
)
def test_one_worker_in_one_epoch_escapes_only_a_race(opening, expected, project):
    assert failing_methods(project, opening, workers=1) == expected


@pytest.mark.parametrize(
    "error",
    [
        "RuntimeError: Could not push packet to decoder: Invalid data found when processing input",
        "RuntimeError: Could not receive frame from decoder: Invalid data found when processing input",
        KINDS["torchcodec-video"].pickle,
    ],
)
def test_crash_of_a_torchcodec_decoder_confirms_the_finding(error):
    assert re.search(PREDICTION.faults["crash"], error)


@pytest.mark.parametrize(
    ("decoder", "read"), [("VideoDecoder", "get_frame_at"), ("AudioDecoder", "get_samples_played_in_range")]
)
def test_torchcodec_decoder_is_opened_again_by_the_fix(decoder, read, project):
    source = PROGRAM.format(module="torchcodec", opening=f'torchcodec.decoders.{decoder}("a.mp4")', workers=2)
    project.write({"train.py": source.replace(".read(", f".{read}(")})
    assert project.codes() == ["DSL201"]
    assert project.codes("--fix", "--unsafe-fixes") == []
