import subprocess
import sys


def test_the_schema_and_the_reference_page_are_current():
    done = subprocess.run([sys.executable, "-m", "rlrun.training.reference", "--check"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
