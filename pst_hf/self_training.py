"""Progressive self-training with a discriminator (Wang et al., EMNLP 2021). docs/method.md walks through it."""

from pst_hf.run.steps import Run, kept_records
from pst_hf.spans import Record


def self_train(run: Run) -> None:
    plan = run.plan
    if plan.post_train:
        run.post_train()
    tagger = run.train_baseline()
    run.end_round(tagger, offered=[])

    subsets = run.curriculum(tagger) if plan.progressive else [run.data.pool] * plan.num_rounds
    kept: list[Record] = []
    for number, subset in enumerate(subsets, start=1):
        if plan.uses_discriminator:
            run.train_discriminator(after_round=number - 1, kept=kept)
        offered = run.label_and_filter(number, subset, tagger)
        # A curriculum's subsets accumulate. Plain self-training labels the whole pool anew.
        kept = kept + kept_records(offered) if plan.progressive else kept_records(offered)
        tagger = run.train_new_tagger(number, kept)
        improved = run.end_round(tagger, offered)
        if not plan.progressive and not improved:
            break
