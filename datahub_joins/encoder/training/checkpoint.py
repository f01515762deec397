"""A training run's state on disk, so that a run which is stopped goes on from where it was."""

from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

_FORMAT = "1"


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    run: str
    """A digest of the data, the settings and the starting weights. Only the same run resumes."""

    def save(self, step: int, tensors: dict[str, Tensor]) -> None:
        partial = self.path.with_suffix(".partial")
        on_cpu = {name: tensor.detach().cpu() for name, tensor in tensors.items()}
        try:
            save_file(on_cpu, partial, {"format": _FORMAT, "run": self.run, "step": str(step)})
        except SafetensorError as error:
            raise OSError(f"The checkpoint {self.path} could not be written: {error}") from error
        partial.replace(self.path)

    def load(self) -> tuple[int, dict[str, Tensor]] | None:
        try:
            with safe_open(self.path, "pt") as file:
                saved = file.metadata() or {}
                if (saved.get("format"), saved.get("run")) != (_FORMAT, self.run):
                    return None
                names = file.keys()
                return int(saved["step"]), {name: file.get_tensor(name).clone() for name in names}
        except (FileNotFoundError, SafetensorError):
            return None
