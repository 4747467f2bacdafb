"""What a template can do wrong, and the limits that keep it cheap."""

from pulumi_jupyter.crds.errors import JupyterError

MAX_TEXT = 256 * 1024  # characters in a template, in its output, and in any string on the way
MAX_TOKENS = 5_000
MAX_DEPTH = 16  # Python compiles no more than 20 nested loops
MAX_STEPS = 500_000
MAX_WIDTH = 1_000


class TemplateError(JupyterError):
    """`at` is an offset into the template. Code that does not know it leaves it to its caller."""

    def __init__(self, message: str, at: int | None = None) -> None:
        super().__init__(message)
        self.at = at

    def position(self, text: str) -> tuple[int, int]:
        before = text[: self.at or 0]
        return before.count("\n") + 1, len(before) - before.rfind("\n")


class OverLimit(TemplateError):
    pass


def check_size(size: int) -> None:
    if size > MAX_TEXT:
        raise OverLimit(f"this makes more than {MAX_TEXT:,} characters of text, which is the limit")
