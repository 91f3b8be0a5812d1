# Candidates for --method auto. recipes/benchmarks/trials.py runs them, and its Trial explains the keys.

e5: &e5 {encoder: intfloat/e5-small-v2, steps: 120}
e5_masked: {<<: *e5, masking: 0.15}
e5_swapped: {<<: *e5, swapping: 0.3}
e5_8_layers: {<<: *e5, layers: 8}
l12: &l12 {encoder: sentence-transformers/all-MiniLM-L12-v2, steps: 120}
roberta: &roberta {encoder: FacebookAI/roberta-base, steps: 100, rate: 1.0e-4, frozen: 4}
e5_base: {<<: *roberta, encoder: intfloat/e5-base-v2}
distilroberta: {<<: *roberta, encoder: distilbert/distilroberta-base, frozen: 0}
both: {teachers: [l12, roberta]}
modernbert: {<<: *roberta, encoder: answerdotai/ModernBERT-base, frozen: 7}
three: {teachers: [l12, roberta, modernbert]}

student: &student {<<: *l12, teachers: [both], steps: 300, gold_repeats: 3}
student_finetuned: &finetuned {start: student, steps: 40, rate: 5.0e-5}
student_with_validation: {start: student, steps: 93, rate: 1.0e-4, with_validation: true}
student_from_baseline: &half {start: l12, teachers: [both], steps: 150, pool: 2000}
long_from_baseline: &long {start: l12, teachers: [both], steps: 300, gold_repeats: 3}
long_finetuned: {<<: *finetuned, start: long_from_baseline}

last: &last {start: long_finetuned, steps: 93, rate: 1.0e-4, with_validation: true}
last_from_baseline: {<<: *last, start: l12}
last_averaged: {averaged: [long_finetuned, last]}

roberta_with_validation: {start: roberta, steps: 56, rate: 5.0e-5, frozen: 4, with_validation: true}
both_with_validation: {teachers: [last, roberta_with_validation]}
second: {<<: *long, start: last, teachers: [both_with_validation], gold_repeats: 2, with_validation: true}
second_finetuned: {<<: *last, start: second, steps: 47}

self_soft: {<<: *long, teachers: [l12]}
self_soft_finetuned: {<<: *finetuned, start: self_soft}
self_hard: {<<: *long, teachers: [l12], hard: true}
self_hard_finetuned: {<<: *finetuned, start: self_hard}

# Which half of the pool to learn from, and whether to skip its doubtful words.
half_finetuned: {<<: *finetuned, start: student_from_baseline}
certain: {<<: *half, choice: certain}
certain_finetuned: {<<: *finetuned, start: certain}
by_share: {<<: *half, choice: certain_by_share}
by_share_finetuned: {<<: *finetuned, start: by_share}
alike: {<<: *half, choice: alike}
alike_finetuned: {<<: *finetuned, start: alike}
sure_words: {<<: *half, certainty: 0.8}
sure_words_finetuned: {<<: *finetuned, start: sure_words}

# Whether the last fine-tuning helps where the validation sentences are a small share of the labels.
many_l12: {<<: *l12, labelled: 1600, steps: 700}
many_roberta: {<<: *roberta, labelled: 1600, steps: 250}
many_student: {start: many_l12, teachers: [many_l12, many_roberta], labelled: 1600, steps: 350}
many_finetuned: {start: many_student, labelled: 1600, steps: 88, rate: 1.0e-4}
many_last: &many_last {<<: *last, start: many_finetuned, labelled: 1600, steps: 183}
many_last_seed_1: {<<: *many_last, seed: 1}
many_last_seed_2: {<<: *many_last, seed: 2}
