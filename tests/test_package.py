import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_a_wheel_holds_every_file_and_runs_the_demo_from_another_folder(project, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("perdure", "workflows", "activities", "worker"):
        shutil.copytree(
            ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    folders = [
        source / "perdure",
        *(source / "perdure" / name for name in ("workflows", "activities", "worker")),
    ]
    wanted = {
        str(file.relative_to(source)) for folder in folders for file in folder.rglob("*") if file.is_file()
    }
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, source], check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == wanted
        wheel.extractall(site)
    assert project.perdure("demo", PYTHONPATH=str(site)).returncode == 0
    where = [sys.executable, "-c", "import perdure.workflows as found; print(found.__file__)"]
    assert subprocess.check_output(
        where, cwd=project.folder, env={"PYTHONPATH": str(site)}, text=True
    ).startswith(str(site))
