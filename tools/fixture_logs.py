"""Write PyTorch's event log in tests/fixtures/logs. Needs PyTorch and TensorBoard."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

LOGS = Path(__file__).parent.parent / "tests/fixtures/logs"


@contextlib.contextmanager
def log_folder(run: str) -> Iterator[str]:
    """A folder for one writer. Its log becomes that of `run`, without the host in its name."""
    with tempfile.TemporaryDirectory() as folder:
        yield folder
        [log] = Path(folder).iterdir()
        (LOGS / run).mkdir(parents=True, exist_ok=True)
        shutil.copy(log, LOGS / run / "events.out.tfevents.0")


def main() -> None:
    import torch
    from torch.utils.tensorboard import SummaryWriter

    with log_folder("pytorch") as folder, SummaryWriter(folder) as writer:
        for step in range(10):
            writer.add_scalar("loss", 2.0**-step, step)
            writer.add_scalar("new_style", step + 0.5, step, new_style=True)
            writer.add_scalar("double", step + 0.1, step, new_style=True, double_precision=True)
        writer.add_histogram("weights", torch.arange(4.0), 9, bins=2)
        writer.add_text("note", "done", 9)


if __name__ == "__main__":
    main()
