import re

from transformers import pipeline

from algorithm import Arguments, main
from pst_hf import evaluate
from pst_hf.data import sample


def test_the_written_out_loop_leaves_a_stock_model_that_finds_terms(tiny_encoder, tmp_path, capsys):
    files = map(str, (sample.TRAIN_FILE, sample.UNLABELED_FILE, tiny_encoder, tmp_path))
    main(Arguments(*files, max_unlabeled_samples=60, num_rounds=2, num_train_epochs=2, learning_rate=5e-3))
    assert re.findall(r"Round (\d): kept \d+ of (\d+)", capsys.readouterr().out) == [("1", "20"), ("2", "40")]
    extract = pipeline("token-classification", model=str(tmp_path), aggregation_strategy="first")
    assert "screen" in [term["word"] for term in extract("The screen is lovely.")]
    assert evaluate(tmp_path, sample.TEST_FILE).loc["terms", "f1"] > 0.3
