"""The one module that imports matplotlib as it loads."""

import io

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """A plain figure shows in a notebook only once pyplot has been used, and pyplot never lets one go."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()
