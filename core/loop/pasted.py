"""Attaches the pasted images whose markers are in a message."""

from pathlib import Path

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.loop.mentions import MOST_ATTACHED
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.entries import UserMessage
from pilothouse.core.system.pasted_images import PastedImages


def attach_pasted_images(runtime: Runtime, message: UserMessage) -> UserMessage:
    """Tells both the person and the model of any that cannot be attached."""
    store = PastedImages(runtime.shared.pool.home.pasted_images)
    images = list(message.images)
    attached = message.attached
    for name, file in store.named_in(message.text).items():
        problem = ""
        if file is None:
            problem = "It is no longer kept. Paste it again."
        elif len(images) >= MOST_ATTACHED:
            problem = f"A message takes {MOST_ATTACHED} images. Send it in another."
        else:
            try:
                images.append(str(_copy_into(runtime.journal.folder / "images", file)))
            except OSError as error:
                problem = f"{error.strerror}. Free some space, and send it again."
        if problem:
            runtime.journal.notify(f"Image {name} is not attached. {problem}", "warning")
            attached += f"\n\n[Image {name} is not attached.]"
        else:
            attached += f"\n\n[Image {name} is attached, as image {len(images)} of this message.]"
    return message.model_copy(update={"images": tuple(images), "attached": attached})


def _copy_into(folder: Path, file: Path) -> Path:
    """A session has copies of its own, because it outlasts what is pasted."""
    make_private(folder)
    copy = folder / file.name
    replace_file(copy, file.read_bytes(), new_mode=0o600)
    return copy
