from tests.core.admin.explain.conftest import ask, denizen  # noqa: F401
