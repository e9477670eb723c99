from tests.adapters.terminal.conftest import denizen

__all__ = ["denizen"]
