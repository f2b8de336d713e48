"""A project of a few tiny notebooks, for testing the runner through its commands."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
FSVAE = [sys.executable, "-c", "import sys; from fsvae_core.cli import main; sys.exit(main())"]
SCRIPT = """# ---
# jupyter:
#   fsvae: {header}
#   kernelspec: {{display_name: Python 3, language: python, name: python3}}
# ---

# %% [markdown]
# # Chapter {name}
#
# The question.

# %% tags=["parameters"]
corpus = "demo"  # corpus folder or manifest
results = "_build/results"  # folder for tables and figures
quick = False  # small settings
{parameters}

# %%
import os, time
from pathlib import Path

with open("executed.txt", "a") as tally:
    print("{name}", file=tally)

def meet(file):
    deadline = time.time() + 120
    while not os.path.exists(file):
        assert time.time() < deadline, f"{{file}} never came"
        time.sleep(0.05)

# %%
{body}
"""


def start(name):
    return f'import pandas as pd\nfrom fsvae_core.book.chapter import *\nchapter = Chapter("{name}")\n'


def write_script(project, name, body="pass", parameters="", header="{}"):
    path = project / "nb" / f"{name}.py"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(SCRIPT.format(name=name, body=body, parameters=parameters, header=header))
    return path


def write_project(project):
    """The book's own settings and styles, with a front page that is not a notebook."""
    shutil.copytree(ROOT / "book" / "_static", project / "book" / "_static")
    (project / "book" / "manual").mkdir()
    for file in ("_config.yml", "book/references.bib", "book/bibliography.md"):
        shutil.copy(ROOT / file, project / file)
    (project / "book" / "front.md").write_text("# Front\n")
    (project / "book/manual/parameters.md").write_text(
        "# Parameters\n\n<!-- parameters of every notebook -->\n"
    )
    pages = [{"file": "book/manual/parameters"}, {"file": "book/bibliography"}]
    toc = {"format": "jb-book", "root": "book/front", "parts": [{"caption": "Manual", "chapters": pages}]}
    (project / "_toc.yml").write_text(yaml.safe_dump(toc))
    return project


def fsvae(folder, *arguments, fails=False):
    done = subprocess.run([*FSVAE, *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    assert bool(done.returncode) == fails and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def executed(project):
    """The notebooks that have started since the last call."""
    tally = project / "executed.txt"
    names = tally.read_text().split() if tally.exists() else []
    tally.unlink(missing_ok=True)
    return sorted(names)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
