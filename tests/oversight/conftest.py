from tests.delivery.conftest import team

__all__ = ["team"]
