# Wang et al. (2021) on CLUENER. They label the first 1,000 training sentences; here those are a random sample.
# The rest are the pool, with their labels hidden. The dev set is the test set.
train_file: data/cluener/train.json
test_file: data/cluener/dev.json
labelled_pool_file: data/cluener/train.json
max_train_samples: 1000
max_unlabeled_samples: 10000
language: zh
skip_invalid: true  # one training sentence has nested entities
output_dir: out/paper/cluener

model_name_or_path: google-bert/bert-base-chinese
method: pst_dis
num_rounds: 4
learning_rate: 3.0e-5
head_learning_rate: 3.0e-4
total_batch_size: 48
discriminator_question: 句子里的“{term}”属于{label}类实体吗？
select: last
tagger_start: new
discriminator_retraining: restart
discriminator_negatives: all
min_discriminator_accuracy: 0
join_probability: 0
bf16: false
