"""Acting on a live cluster. The Pulumi providers and `jws` call the same functions."""

import sys

# httpx would import its command line with rich and pygments, a fifth of our start. It copes with that being absent.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
