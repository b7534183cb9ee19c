import pytest

from tests.delivery.conftest import team
from tests.support.subscriber import Subscriber

__all__ = ["team"]


@pytest.fixture
def subscribe():
    opened = []

    def open_stream(actor, **request):
        opened.append(Subscriber(actor, **request))
        return opened[-1]

    yield open_stream
    for subscriber in opened:
        subscriber.close()
