import pytest

from pst_hf.models.loading import weights_digest
from pst_hf.training.base import PackedTrainer


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """Runs that are given it share their baseline."""
    return str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def trainings(monkeypatch):
    """For each training, by name: its number of rows, and its encoder's weights before and after."""
    seen, train = {}, PackedTrainer.train

    def watched(self, *args, **kwargs):
        before = weights_digest(self.model.base_model)
        output = train(self, *args, **kwargs)
        after = weights_digest(self.model.base_model)
        seen[self.args.run_name] = {"rows": len(self.train_dataset), "before": before, "after": after}
        return output

    monkeypatch.setattr(PackedTrainer, "train", watched)
    return seen
