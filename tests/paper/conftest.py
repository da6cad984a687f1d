import sys
from pathlib import Path

# The exhibits import each other by bare name, as they do when the report loads them.
sys.path.append(str(Path(__file__).parents[2] / "workflow/exhibits/paper"))
