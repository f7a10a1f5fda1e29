"""Writes a module and its stub beside each .proto file: `python -m scripts.protocols`."""

import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
_HEADERS = {".pyi": "# mypy: disable-error-code=type-arg\n"}


def modules() -> dict[Path, str]:
    definitions = sorted(SOURCE.rglob("*.proto"))
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--proto_path={SOURCE}", f"--python_out={folder}", f"--pyi_out={folder}"]
        subprocess.run(
            [sys.executable, "-m", "grpc_tools.protoc", *options, *definitions], check=True
        )
        return {
            SOURCE / path.relative_to(folder): _HEADERS.get(path.suffix, "") + path.read_text()
            for path in Path(folder).rglob("*_pb2.py*")
        }


if __name__ == "__main__":
    for path, text in modules().items():
        path.write_text(text)
