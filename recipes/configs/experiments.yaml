# The experiments of recipes/experiments.py. A run's settings are, each over the one before:
# paper/<data set>.yaml, its size, its size's entry for the data set, its variant, and its variant's entry for the size.
# Of the first three, a run drops the settings that its method does not read.

sizes:
  paper:
    differs: The paper's figures are means of three runs. Its BERT-PT read far more text than ours, and SQuAD too.
    settings: {}
    data_sets: {}
  cpu:
    differs: The paper has another encoder, more labels and another pool, so compare gains and not scores.
    settings:
      model_name_or_path: sentence-transformers/all-MiniLM-L6-v2
      max_train_samples: 300
      max_unlabeled_samples: 2000
      # The product's defaults, where the paper's configs depart from them to suit BERT-base and a GPU.
      learning_rate: null
      head_learning_rate: null
      total_batch_size: 16
      discriminator_retraining: continue
      discriminator_negatives: sample
      bf16: null
    data_sets:
      lap14: {unlabeled_file: data/unlabeled/bestbuy_laptops.jsonl}
      cluener:
        model_name_or_path: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
        max_unlabeled_samples: 1000
        num_rounds: 2  # its steps cost three times Lap14's

# Data sets that the paper does not have. Their unused training sentences are the pool.
other_data_sets:
  hotel: {train_file: &hotel data/memd/hotel/train.jsonl, test_file: data/memd/hotel/test.jsonl, labelled_pool_file: *hotel}
  clothing: {train_file: &clothing data/memd/clothing/train.jsonl, test_file: data/memd/clothing/test.jsonl, labelled_pool_file: *clothing}

# `f1` is the paper's figure for the delivered model, and `baseline` for the same without self-training.
variants:
  supervised:
    settings: {method: supervised}
    f1: {lap14: 80.32, res14: 84.45, res15: 69.24, res16: 74.04}
  # Plain self-training ends on a round that did not help, so its result is the one before.
  st:
    settings: {method: st, select: best}
    f1: {lap14: 81.65, res14: 85.72, res15: 70.01, res16: 75.65, cluener: 69.64}
  st_dis:
    settings: {method: st_dis, select: best}
    f1: {lap14: 83.13, res14: 87.11, res15: 71.93, res16: 76.08}
  pst:
    settings: {method: pst}
    f1: {lap14: 83.21, res14: 86.73, res15: 71.91, res16: 76.13}
  pst_dis:
    baseline: {lap14: 80.32, res14: 84.45, res15: 69.24, res16: 74.04, cluener: 67.67}
    f1: {lap14: 84.17, res14: 87.63, res15: 72.81, res16: 77.09, cluener: 71.94}
    accuracy: {lap14: 90.26, res14: 91.27}
  # The product's reading of the rounds. Every other variant trains a new tagger in each.
  pst_dis_continued:
    settings: &continued {tagger_start: last}
    baseline: {lap14: 80.32, res14: 84.45, res15: 69.24, res16: 74.04}
    f1: {lap14: 84.17, res14: 87.63, res15: 72.81, res16: 77.09}
  continued_pretrain_only:
    settings: {<<: *continued, tagger_retraining: pretrain_only}
    baseline: {lap14: 80.32, res14: 84.45}
    f1: {lap14: 75.37, res14: 83.59}
  # The pool is the unused training sentences, so that their labels can score the pseudo-labels.
  continued_on_labelled_pool:
    settings: {<<: *continued, unlabeled_file: [], labelled_pool_file: data/semeval/lap14/train.xml}
  longer_baseline:
    settings: {method: supervised, effort: 3}
  literal:
    settings: {discriminator_retraining: restart, discriminator_negatives: all}
  # The paper's encoder, labels and pool, with our shortcuts and few enough epochs for two cores.
  short_pst_dis:
    settings: &short
      total_batch_size: 16
      discriminator_retraining: continue
      discriminator_negatives: sample
      bf16: null
      stages:
        baseline: {num_train_epochs: 3}
        pretrain: {num_train_epochs: 1}
        finetune: {num_train_epochs: 2}
        discriminator: {num_train_epochs: 1}
    baseline: {lap14: 80.32}
    f1: {lap14: 84.17}
  # The same in the product's reading. The size fixes the rates, so the gentle fine-tuning is written out.
  short_pst_dis_continued:
    settings:
      <<: [*continued, *short]
      stages:
        baseline: {num_train_epochs: 5}
        pretrain: {num_train_epochs: 1}
        finetune: {num_train_epochs: 1, learning_rate: 6.0e-6, head_learning_rate: 6.0e-5}
        discriminator: {num_train_epochs: 1}
    baseline: {lap14: 80.32, res15: 69.24}
    f1: {lap14: 84.17, res15: 72.81}
  # Its baseline with twice the epochs, to see whether that has levelled.
  short_longer_baseline:
    settings:
      method: supervised
      total_batch_size: 16
      bf16: null
      stages:
        baseline: {num_train_epochs: 10}

  # The product's own defaults, whatever the size, with a pool of 4,000.
  auto:
    settings: &defaults
      method: auto
      model_name_or_path: null
      max_unlabeled_samples: 4000
      restore_apostrophes: false
      num_rounds: null
      select: best
      join_probability: 0.1
  auto_all_labels: {settings: {<<: *defaults, max_train_samples: null}}
  # `labels` makes a training file of so many sentences, which is then all that the run has.
  no_labels: {settings: {<<: *defaults, train_file: []}}
  labels_50: {settings: *defaults, labels: 50}
  plain_50: {settings: {<<: *defaults, method: supervised, train_on_validation: true}, labels: 50}
  default_supervised_450: {settings: {<<: *defaults, method: supervised, train_on_validation: true}}
  # Its first discriminator alone, unchecked, so that a collapse would show.
  default_discriminator:
    settings:
      <<: *defaults
      method: pst_dis
      negative_rules: [E1, E2, E3, E4]
      min_discriminator_accuracy: 0
      num_rounds: 1
      max_unlabeled_samples: 30
      stages: {baseline: {max_steps: 1}, pretrain: {max_steps: 1}, finetune: {max_steps: 1}}

  bilstm:
    settings: {architecture: bilstm, model_name_or_path: null}
    paper:
      word_vectors_file: data/glove/glove.840B.300d.txt
      learning_rate: 1.0e-4
      head_learning_rate: 1.0e-4
      # The paper gives none. At this learning rate, the default would be far too few.
      stages: {baseline: &long {num_train_epochs: 30}, pretrain: *long, finetune: *long, discriminator: *long}
    cpu: {word_vectors_file: data/glove/glove.840B.300d.subset.txt.gz}
    baseline: {lap14: 72.16, res14: 81.23, res15: 63.58, res16: 66.10}
    f1: {lap14: 74.86, res14: 84.86, res15: 65.13, res16: 70.32}
  reading_comprehension:
    settings: {architecture: reading_comprehension}
    baseline: {lap14: 81.84, res14: 85.27, res15: 70.16, res16: 75.47}
    f1: {lap14: 85.01, res14: 88.15, res15: 72.98, res16: 77.51}
  post_training:
    settings: {post_train: true}
    baseline: {lap14: 84.23, res14: 86.32, res15: 73.85, res16: 78.32}
    f1: {lap14: 86.91, res14: 88.75, res15: 75.82, res16: 82.56}
  bert_mini:
    settings: {model_name_or_path: google/bert_uncased_L-4_H-256_A-4}
    baseline: {lap14: 72.82, res14: 76.61}
    f1: {lap14: 74.21, res14: 78.27}
  bert_medium:
    settings: {model_name_or_path: google/bert_uncased_L-8_H-512_A-8}
    baseline: {lap14: 80.11, res14: 84.13}
    f1: {lap14: 82.07, res14: 86.19}
  bert_large:
    settings: {model_name_or_path: google-bert/bert-large-uncased}
    baseline: {lap14: 82.24, res14: 84.91}
    f1: {lap14: 84.97, res14: 88.12}

  # At the cpu size the discriminator is trained once, on the gold terms, and the one round is kept as short as it goes.
  rules_e1:
    settings: {negative_rules: [E1]}
    cpu: &first_discriminator {num_rounds: 1, max_unlabeled_samples: 100, stages: {pretrain: {max_steps: 1}, finetune: {max_steps: 1}}}
    accuracy: {lap14: 72.52, res14: 74.42}
  rules_e2: {settings: {negative_rules: [E2]}, cpu: *first_discriminator, accuracy: {lap14: 75.19, res14: 76.19}}
  rules_e1_e2: {settings: {negative_rules: [E1, E2]}, cpu: *first_discriminator, accuracy: {lap14: 88.21, res14: 88.52}}
  rules_e1_e3: {settings: {negative_rules: [E1, E3]}, cpu: *first_discriminator, accuracy: {lap14: 85.54, res14: 85.28}}
  rules_e2_e3: {settings: {negative_rules: [E2, E3]}, cpu: *first_discriminator, accuracy: {lap14: 85.77, res14: 85.15}}
  rules_all: {cpu: *first_discriminator, accuracy: {lap14: 90.26, res14: 91.27}}

  random_order: {settings: {curriculum_order: random}, f1: {lap14: 83.21, res14: 86.72}}
  hard_first: {settings: {curriculum_order: hard_first}, f1: {lap14: 82.19, res14: 86.02}}
  equal_sizes: {settings: {subset_sizes: equal}, f1: {lap14: 83.15, res14: 87.13}}
  shrinking_sizes: {settings: {subset_sizes: shrinking}, f1: {lap14: 82.01, res14: 86.56}}
  smaller_increment: {paper: {subset_increment: 750}, cpu: {subset_increment: 150}, f1: {lap14: 83.91, res14: 87.16}}
  larger_increment: {paper: {subset_increment: 1250}, cpu: {subset_increment: 250}, f1: {lap14: 84.42, res14: 87.76}}
  rounds_3: {settings: {num_rounds: 3}}
  rounds_5: {settings: {num_rounds: 5}}
  rounds_6: {settings: {num_rounds: 6}}
  rounds_7: {settings: {num_rounds: 7}}
  joint: {settings: {tagger_retraining: joint}, f1: {lap14: 83.41, res14: 86.92}}
  pretrain_only: {settings: {tagger_retraining: pretrain_only}, f1: {lap14: 75.37, res14: 83.59}}
  st_joint: {settings: {method: st, select: best, tagger_retraining: joint}, f1: {lap14: 81.44, res14: 86.20}}
  st_pretrain_only: {settings: {method: st, tagger_retraining: pretrain_only}, f1: {lap14: 73.49, res14: 82.91}}

  labels_5_percent: {settings: {train_fraction: 0.05, max_train_samples: null}}
  st_labels_5_percent: {settings: {method: st, select: best, train_fraction: 0.05, max_train_samples: null}}
  labels_20_percent: {settings: {train_fraction: 0.2, max_train_samples: null}}
  labels_50_percent: {settings: {train_fraction: 0.5, max_train_samples: null}}
  all_labels: {settings: {method: supervised, max_train_samples: null}, f1: {cluener: 76.27}}
  quarter_pool: {paper: {max_unlabeled_samples: 2500}, cpu: {max_unlabeled_samples: 500}}
  half_pool: {paper: {max_unlabeled_samples: 5000}, cpu: {max_unlabeled_samples: 1000}}
  double_pool: {paper: {max_unlabeled_samples: 20000}, cpu: {max_unlabeled_samples: 4000}}

# A gain is over the variant `against`, or else over the run's own baseline. A table belongs to the `study` of the
# default recipe (docs/results.md), or by default to that of the paper (docs/paper.md).
tables:
  headline:
    title: The paper's headline, in few epochs
    data_sets: [lap14, res15]
    variants: [short_pst_dis_continued, short_pst_dis, short_longer_baseline]
    sizes: [paper]
  few_labels:
    title: No labels, or 50
    study: default
    data_sets: [lap14, res14, hotel, clothing]
    variants: [no_labels, labels_50, plain_50]
    sizes: [cpu]
  auto:
    title: 450 labels
    study: default
    data_sets: &semeval_2014 [lap14, res14]
    variants: [auto, default_supervised_450]
    sizes: [cpu]
  default_discriminator:
    title: The discriminator with MiniLM-L12
    data_sets: *semeval_2014
    variants: [default_discriminator]
    measure: accuracy
    sizes: [cpu]
  auto_all_labels:
    title: All the labels
    study: default
    data_sets: [lap14]
    variants: [auto_all_labels]
    sizes: [cpu]
  methods:
    title: The five methods
    data_sets: &semeval [lap14, res14, res15, res16]
    variants: [supervised, st, st_dis, pst, pst_dis]
    against: supervised
  data_sets:
    title: The full method on each data set
    data_sets: *semeval
    variants: [pst_dis_continued, pst_dis, st, longer_baseline]
  pretrain_only:
    title: Without the last fine-tuning
    data_sets: *semeval
    variants: [continued_pretrain_only]
  pseudo_labels:
    title: The pseudo-labels of each round
    data_sets: [lap14]
    variants: [continued_on_labelled_pool]
    sizes: [cpu]
  models:
    title: Other models
    data_sets: *semeval
    variants: [pst_dis, bilstm, reading_comprehension, post_training]
  cluener:
    title: Typed spans in Chinese
    data_sets: [cluener]
    variants: [st, pst_dis, all_labels]
  encoders:
    title: The size of the encoder
    data_sets: *semeval_2014
    variants: [bert_mini, bert_medium, bert_large]
  rules:
    title: The discriminator, by the rules that it was trained on
    data_sets: *semeval_2014
    variants: [rules_e1, rules_e2, rules_e1_e2, rules_e1_e3, rules_e2_e3, rules_all]
    measure: accuracy
  order:
    title: The order of the pool
    data_sets: *semeval_2014
    variants: [pst_dis, random_order, hard_first]
    against: pst_dis
  sizes:
    title: The sizes of the subsets
    data_sets: *semeval_2014
    variants: [pst_dis, equal_sizes, shrinking_sizes, smaller_increment, larger_increment]
    against: pst_dis
  rounds:
    title: The number of rounds
    data_sets: *semeval_2014
    variants: [pst_dis, rounds_3, rounds_5, rounds_6, rounds_7]
    against: pst_dis
  retraining:
    title: How a new tagger is trained
    data_sets: *semeval_2014
    variants: [pst_dis, joint, pretrain_only]
    against: pst_dis
  st_retraining:
    title: The same in plain self-training
    data_sets: *semeval_2014
    variants: [st, st_joint, st_pretrain_only]
    against: st
  labels:
    title: The share of the labels
    data_sets: *semeval_2014
    variants: [st_labels_5_percent, labels_5_percent, labels_20_percent, labels_50_percent]
  pool:
    title: The size of the pool
    data_sets: *semeval_2014
    variants: [pst_dis, quarter_pool, half_pool, double_pool]
    against: pst_dis
  shortcuts:
    title: Our shortcuts for the discriminator
    data_sets: [lap14]
    variants: [literal, pst_dis]
    against: literal
    sizes: [cpu]
