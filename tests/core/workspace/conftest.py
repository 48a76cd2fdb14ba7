import pytest

from support.views import WAYS, Views


@pytest.fixture(params=WAYS)
def views(request, bench):
    """Repeats the test for each way to make a view."""
    if request.param != "unconfined":
        request.getfixturevalue("sandbox")
    return Views(bench, request.param)
