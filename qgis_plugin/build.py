"""Build the zip that QGIS installs: python qgis_plugin/build.py [OUTPUT.zip]"""

import re
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PLUGIN = ROOT / "qgis_plugin" / "shiftseg_provider"


def build(output: Path) -> None:
    package = (ROOT / "src" / "shiftseg" / "__init__.py").read_text("utf-8")
    version = re.findall('__version__ = "(.*)"', package)[0]
    metadata = (PLUGIN / "metadata.txt").read_text("utf-8") + f"version={version}\n"
    output.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{PLUGIN.name}/metadata.txt", metadata)
        for file in (*sorted(PLUGIN.glob("*.py")), ROOT / "LICENSE"):
            archive.write(file, f"{PLUGIN.name}/{file.name}")
    print(f"wrote {output}")


if __name__ == "__main__":
    build(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "dist" / "shiftseg-qgis.zip")
