import pytest


@pytest.fixture(autouse=True, scope="session")
def no_folder_of_keys(tmp_path_factory):
    """Keeps every test away from the user's own keys."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield
