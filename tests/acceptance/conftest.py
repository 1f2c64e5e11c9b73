import pytest
import torch

pytest.register_assert_rewrite("fp8", "judge", "lora_runs", "models", "program")


@pytest.fixture(autouse=True)
def repeatable_torch():
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.fixture
def out(tmp_path):
    """Where a test exports to. It does not exist yet."""
    return tmp_path / "out"


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Gives a copy of a case without its truth files, so that the program cannot answer from them."""
    copies = {}

    def copy_of(case):
        if case not in copies:
            copies[case] = case.copy_to(tmp_path_factory.mktemp("saved") / case.name)
        return copies[case]

    return copy_of
