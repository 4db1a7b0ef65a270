"""GDAL's names for files and their parts, such as /vsizip/a.zip/b.tif and NETCDF:a.nc:b."""

import gzip
import io
import os
import re
import tarfile
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from shiftseg.errors import FileError, require
from shiftseg.runtime import threads

_VIRTUAL = re.compile(r"/vsi\w+/|\w{2,}:")  # One letter and a colon would be a Windows drive.
_REMOTE = re.compile(r"/vsi(curl|s3|gs|az|adls|oss|swift|(web)?hdfs)|\b(https?|ftp|s3|gs|az):/")
_BEFORE_FILE = re.compile(r'/vsi\w+(?=/)|[:"{,]')
_AFTER_FILE = re.compile(r'[/:"}!]|$')
# Two of GDAL's fast paths miss that a file is cut short, so they are turned off. A VRT is read on
# one thread, since the threads that it starts would not see these settings.
_STRICT = {"GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO", "GDAL_ONE_BIG_READ": "NO", "VRT_NUM_THREADS": "1"}
# A file in an archive may point to a server that the user knows nothing of, so none is reached.
_OFFLINE = {"CPL_VSIL_CURL_ALLOWED_FILENAME": "none", "GDAL_HTTP_PROXY": "none://"}


class Name(NamedTuple):
    """A name, split around the local file in it. A plain path has nothing before or after."""

    before: str
    file: Path
    after: str

    def __str__(self) -> str:
        return f"{self.before}{self.file}{self.after}"

    @property
    def archive(self) -> str | None:
        """The kind of archive that the name leads into ("zip", "tar" or "gzip"), or None."""
        match = re.fullmatch(r"(?:/vsi)?(zip|tar|gzip)[:/{]+", self.before)
        return match[1] if match else None

    @property
    def as_path(self) -> Path:
        """The name as if the file were a folder, such as a.nc/rain. Outputs are named by this."""
        parts = re.findall(r'[^/:"{}!]+', ":".join([*self.before.split(":")[1:], self.after]))
        return self.file.joinpath(*parts)


def parse(name: Path | str) -> Name:
    """Find the local file in a name, as an absolute path. Without one, the name is a plain path."""
    # A Path drops one slash of a pair, and HDF5's names need both.
    text = re.sub(r"(?i)^(HDF5:.{3,}:)/", r"\1//", Path(name).as_posix())
    found = []  # Any stretch between two separators may be the file, so each is tried.
    if _VIRTUAL.match(text) and not (is_remote(text) or os.path.lexists(name)):
        for before in _BEFORE_FILE.finditer(text):
            start = before.end()
            # A Path turns /vsizip//data into /vsizip/data, so both /data and data are tried.
            is_archive = before[0].startswith("/vsi")
            for after in _AFTER_FILE.finditer(text, start + 1):
                for file in {text[start : after.start()], text[start + is_archive : after.start()]}:
                    if os.path.isfile(file) or (before[0] == '"' and after[0] == '"'):  # noqa: PTH113
                        head = text[:start] + "/" * is_archive
                        found.append(Name(head, Path(file).absolute(), text[after.start() :]))
    found = [each for each in found if each.file.exists()]
    if not found:
        return Name("", Path(name).absolute(), "")
    best = max(found, key=lambda each: len(each.file.name))
    if any(each.after == best.after and not each.file.samefile(best.file) for each in found):
        raise FileError(f"{name} could mean two files: put the archive's path in braces")
    return best


def absolute(name: Path) -> Path:
    """The name with an absolute path in it, so that it works from any current folder."""
    return Path(str(parse(name)))


def local_file(name: Path) -> Path:
    """The file behind a name, which need not exist."""
    if is_remote(name) and not os.path.lexists(name):
        raise FileError(f"{name} is on a server, and only local files are read: download it")
    return parse(name).file


def is_remote(name: Path | str) -> bool:
    """Whether it is a URL, or one of GDAL's names for a file on a server."""
    return bool(_REMOTE.search(Path(name).as_posix()))


@contextmanager
def open_bytes(path: Path | str) -> Iterator[IO[bytes]]:
    """Open a local file, or one in an archive. rasterio gives no access to its bytes."""
    name = parse(path)
    member = name.after.lstrip("}/!")
    stream: Any
    with ExitStack() as stack:
        if not name.before:
            stream = name.file.open("rb")
        elif name.archive == "gzip":
            stream = gzip.open(name.file)  # noqa: SIM115
        elif name.archive == "zip":
            archive = stack.enter_context(zipfile.ZipFile(name.file))
            stream = archive.open(member or archive.namelist()[-1])
        elif name.archive == "tar":
            tar = stack.enter_context(tarfile.open(name.file))
            # GDAL drops the "./" that tar puts before each name.
            members = {each.name.removeprefix("./"): each for each in tar if each.isfile()}
            stream = tar.extractfile(members[member] if member else members.popitem()[1])
        else:
            raise FileError(f"cannot tell whether {path} is whole: unpack it")
        if name.before:  # Given the archive's descriptor, Pillow takes its length for the member's.
            stream.fileno = io.BytesIO().fileno
        yield stack.enter_context(stream)


@contextmanager
def opened(name: Name, mode: str = "r", **options: Any) -> Iterator[Any]:
    """`rasterio.open` for any name, without its warning that an image is on no map."""
    rasterio = require("rasterio", "geo")
    settings = _STRICT | (_OFFLINE if "/vsi" in name.before else {})
    if name.as_path.suffix.lower() in (".tif", ".tiff"):  # Its tiles are decoded side by side.
        settings["GDAL_NUM_THREADS"] = str(threads.count())
    with _in_utf8(name) as text, rasterio.Env(**settings):
        # `catch_warnings` is not safe on threads: they would restore each other's filters.
        filters: Any = warnings.filters
        quiet = ("ignore", None, rasterio.errors.NotGeoreferencedWarning, None, 0)
        filters.insert(0, quiet)
        try:
            file = rasterio.open(text, mode, **options)
        finally:
            with suppress(ValueError):
                filters.remove(quiet)
        with file:
            yield file


@contextmanager
def _in_utf8(name: Name) -> Iterator[str]:
    """Yield the name, or a link in its place if it is not in the UTF-8 that rasterio needs."""
    file = name.file
    if _is_utf8(str(file)):
        yield str(name)
        return
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "link")
        if _is_utf8(file.name):
            link.symlink_to(file.parent)
            yield str(name._replace(file=link / file.name))
            return
        for each in file.parent.iterdir():  # Its sidecars are linked too.
            if each.name.startswith(file.stem) and _is_utf8(end := each.name[len(file.stem) :]):
                Path(f"{link}{end}").symlink_to(each)
        yield str(name._replace(file=link.with_suffix(file.suffix)))


def _is_utf8(text: str) -> bool:
    return not re.search("[\udc80-\udcff]", text)
