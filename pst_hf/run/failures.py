"""Failures of the machine, which each library reports in its own way, as one message that says what to do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pst_hf.errors import PSTError
from pst_hf.utils import distributed

# Python, safetensors and tokenizers quote the system. torch.save says only where its own writer gave up.
_CANNOT_WRITE = re.compile(r"No space left|not enough space|quota exceeded|File too large|inline_container|PytorchStr")
_CANNOT_READ = re.compile(r"PytorchStreamReader|Error while deserializing")
_LOST_PEER = re.compile(r"gloo|NCCL|Connection (closed|reset)")


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except PSTError:
        raise
    except Exception as error:
        if _CANNOT_READ.search(str(error)):
            raise PSTError(
                f"a checkpoint among the stages of {folder} is damaged. Delete the stage's folder, whose name ends in "
                ".partial, and the same command resumes."
            ) from error
        if _CANNOT_WRITE.search(str(error)):
            raise PSTError(
                f"there is no room to write in {folder}. Free some, and the same command resumes."
            ) from error
        if distributed.process_count() > 1 and _LOST_PEER.search(str(error)):
            raise distributed.lost_contact(error) from error
        raise
