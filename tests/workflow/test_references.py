import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stablesysid.errors import InputError
from stablesysid.workflow.references import write_references

CHECKS = Path(__file__).parents[1] / "reference"
CELLS = (
    "print(f'{1 / 3:.8f}', flush=True)\nprint('second line')",
    "from IPython.display import Image\nImage(b'not a picture', format='png')",
)


def failures():
    """Run the project's checks of references in the tiny book, and name those that fail."""
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-rf", "tests"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert " passed" in done.stdout, done.stdout + done.stderr
    lines = [line for line in done.stdout.splitlines() if line.startswith("FAILED")]
    return {line.split("::")[1].split(" - ")[0] for line in lines}


def test_references_catch_a_changed_number_and_changed_code(tiny_book):
    shutil.copytree(CHECKS, "tests/reference", ignore=shutil.ignore_patterns("*.ipynb", "__*"))
    tiny_book(*CELLS)
    (reference,) = write_references()
    text = reference.read_text()
    assert "image/png" not in text
    assert "The total is" not in text

    shutil.rmtree("_build")
    write_references(["tiny"])
    assert reference.read_text() == text

    reference.write_text(text.replace("0.33333333", "0.33333999"))
    tiny_book(*CELLS, prose="Prose may change.")
    assert failures() == set()

    # A printed number, a named result, and the chapter's code.
    reference.write_text(text.replace("0.33333333", "0.33353333").replace('"1.0"', '"1.001"'))
    tiny_book(*CELLS, "n_trials += 1")
    assert failures() == {"Cell 1", "Cell 2", "test_reference_has_the_code_of_its_chapter[tiny]"}


def test_references_need_a_clone(tiny_book):
    with pytest.raises(InputError, match="in a clone"):
        write_references()
