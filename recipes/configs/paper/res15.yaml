# Wang et al. (2021) on SemEval-2015 restaurants. Put the data at these paths, or override them with flags.
# The paper's pool is the first 6,754 Yelp reviews. It gives no epoch counts, so ours apply.
train_file: data/semeval/res15/train.xml
test_file: data/semeval/res15/test.xml
unlabeled_file: data/unlabeled/yelp_restaurants.jsonl
max_unlabeled_samples: 10000
restore_apostrophes: true
output_dir: out/paper/res15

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
