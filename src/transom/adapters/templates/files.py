"""Which files of a template folder are templates."""

import mimetypes
from pathlib import Path, PurePosixPath

from transom.adapters.templates.outline import TemplateProblem

MAX_TEMPLATE_SIZE = 2_000_000
_NOT_TEXT = ("image/", "font/", "audio/", "video/")


def is_template_name(name: str) -> bool:
    """Loaders offer every file of a folder, including Python, pictures and what editors leave behind."""
    path = PurePosixPath(name)
    if any(part.startswith(".") for part in path.parts) or name.endswith((".py", ".pyc", "~")):
        return False
    return path.suffix == ".svg" or not mimetypes.types_map.get(path.suffix, "").startswith(_NOT_TEXT)


def check_size(size: int) -> None:
    if size > MAX_TEMPLATE_SIZE:
        raise TemplateProblem(f"It is larger than the limit of {MAX_TEMPLATE_SIZE // 10**6} MB.")


def read_template(path: Path, encoding: str) -> str:
    try:
        check_size(path.stat().st_size)
        return path.read_text(encoding=encoding)
    except (OSError, UnicodeError) as error:
        raise unreadable(error) from None


def unreadable(error: OSError | UnicodeError) -> TemplateProblem:
    reason = error.strerror if isinstance(error, OSError) else "it is not text in the engine's encoding"
    return TemplateProblem(f"It cannot be read: {reason}.")
