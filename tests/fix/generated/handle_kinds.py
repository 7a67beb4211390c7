"""The ways in which a dataset opens `$path` into `self.src`, and reads a record from it."""

from typing import NamedTuple


class Kind(NamedTuple):
    suffix: str
    opening: str
    reading: str
    # Takes a list of paths.
    many: bool = False
    # A definition that the opening needs.
    helper: str = ""
    # Statements about the handle `$it` that change what is read afterwards.
    setups: tuple[str, ...] = ()
    # The modes that read, that update and that empty the file, where the opening has a `$mode`.
    modes: tuple[str, ...] = ()

    @property
    def shares_offset(self):
        return self.suffix not in ("h5", "db")

    @property
    def is_stream(self):
        return "self.src.seek" in self.reading


_SEEK = "self.src.seek(index * 6)\nreturn self.src.read(6)"
_LINE = "self.src.seek(index * 6)\nreturn self.src.readline()"
_QUERY = '"select name from t where id = ?", (index,)'
_BINARY = ("rb", "r+b", "w+b")
_HDF5 = ("r", "r+")
_OF_CURSOR = (
    "$it.row_factory = sqlite3.Row",
    "$it.execute(\"create temp table t as select id, name || '!' as name from main.t\")",
    "$it.execute(\"update t set name = 'uncommitted'\")",
)
_OF_CONNECTION = (*_OF_CURSOR, "$it.text_factory = bytes", 'setattr($it, "text_factory", bytes)')
_ROW = "return type(row).__name__, row[0]"

KINDS = {
    "binary": Kind("bin", "self.src = open($path, $mode)", _SEEK, modes=_BINARY),
    "pathlib": Kind("bin", "self.src = Path($path).open($mode)", _SEEK, modes=_BINARY),
    "text": Kind(
        "txt",
        'self.src = open($path, $mode, encoding="utf-8")',
        _LINE,
        setups=('$it.reconfigure(encoding="latin-1")',),
        modes=("r", "r+"),
    ),
    "gzip": Kind("gz", "self.src = gzip.open($path)", _SEEK),
    "helper": Kind(
        "bin",
        "self.src = open_records($path)",
        _SEEK,
        helper='def open_records(name):\n    return open(name, "rb")',
    ),
    "h5-file": Kind(
        "h5", "self.src = h5py.File($path, $mode)", 'return int(self.src["x"][index])', modes=_HDF5
    ),
    "h5-dataset": Kind(
        "h5", 'self.src = h5py.File($path, $mode)["x"]', "return int(self.src[index])", modes=_HDF5
    ),
    "h5-pair": Kind(
        "h5",
        'f = h5py.File($path, $mode)\nself.src = f["x"]\nself.aux = f["y"]',
        "return int(self.src[index]), int(self.aux[index])",
        modes=_HDF5,
    ),
    "h5-file-and-dataset": Kind(
        "h5", 'self.src = h5py.File($path)\nself.aux = self.src["x"]', "return int(self.aux[index])"
    ),
    "zip": Kind(
        "zip",
        "self.src = zipfile.ZipFile($path)",
        "return self.src.read(str(index))",
        setups=('$it.NameToInfo["0"] = $it.getinfo("5")',),
    ),
    "tar": Kind(
        "tar",
        "self.src = tarfile.open($path)",
        "return self.src.extractfile(str(index)).read()",
        setups=('$it.getmember("0").size = 3',),
    ),
    "npz": Kind("npz", "self.src = np.load($path)", 'return int(self.src["x"][index])'),
    "sqlite": Kind(
        "db",
        "self.src = sqlite3.connect($path)",
        f"row = self.src.execute({_QUERY}).fetchone()\n{_ROW}",
        setups=_OF_CONNECTION,
    ),
    "sqlite-cursor": Kind(
        "db",
        "self.src = sqlite3.connect($path).cursor()",
        f"self.src.execute({_QUERY})\nrow = self.src.fetchone()\n{_ROW}",
        setups=_OF_CURSOR,
    ),
    "sqlite-both": Kind(
        "db",
        "self.src = sqlite3.connect($path)\nself.aux = self.src.cursor()",
        f"row = self.aux.execute({_QUERY}).fetchone()\n{_ROW}",
        setups=_OF_CONNECTION,
    ),
    "list": Kind(
        "h5",
        'self.src = [h5py.File(name, "r") for name in $path]',
        'return int(self.src[index % 2]["x"][index])',
        many=True,
        setups=("$it.reverse()", "$it[0] = $it[1]"),
    ),
    "dict": Kind(
        "bin",
        'self.src = {key: open(name, "rb") for key, name in enumerate($path)}',
        "file = self.src[index % 2]\nfile.seek(index * 6)\nreturn file.read(6)",
        many=True,
        setups=("$it[0] = $it[1]",),
    ),
}
