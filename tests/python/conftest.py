import pytest

import sampling


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"TILEWRIGHT_TEST_SEED={sampling.seed()} repeats this run's sample of cases.")


@pytest.fixture
def x():
    """An input for the models of support.py."""
    torch = pytest.importorskip("torch")
    return torch.randn(2, 3, 9, 7, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def requested(monkeypatch):
    """The problems whose kernels the layers have asked for, whether or not they had to be generated."""
    from tilewright.torch import _site

    problems, kernels_for = {}, _site.kernels_for

    def noted(texts, *others):
        problems.update(dict.fromkeys(texts))
        return kernels_for(texts, *others)

    monkeypatch.setattr(_site, "kernels_for", noted)
    return problems
