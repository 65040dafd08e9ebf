"""Under a cap on memory each limit is named, and is not found by running out. `costs.py` times the same."""

import costs
import pytest

QUICK = ("synapses, for memory", "archive size")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in costs.BEYOND]
)
def test_it_is_refused(name, tmp_path):
    message, *_ = costs.refusal(name, tmp_path)
    assert (
        "its entries are not plainly stored" in message if "inflates" in name else "the limit is" in message
    )
