# Wang et al. (2021) on SemEval-2014 laptops. Put the data at these paths, or override them with flags.
# The paper's pool is the first 2,754 Amazon cell phone reviews. It gives no epoch counts, so ours apply.
train_file: data/semeval/lap14/train.xml
test_file: data/semeval/lap14/test.xml
unlabeled_file: data/unlabeled/amazon_cell_phones.jsonl
max_unlabeled_samples: 10000
restore_apostrophes: true
output_dir: out/paper/lap14

model_name_or_path: google-bert/bert-base-uncased
method: pst_dis
num_rounds: 4
learning_rate: 3.0e-5
head_learning_rate: 3.0e-4
total_batch_size: 48
negative_rules: [E1, E2, E3]
select: last
tagger_start: new
discriminator_retraining: restart
discriminator_negatives: all
min_discriminator_accuracy: 0
join_probability: 0
bf16: false
