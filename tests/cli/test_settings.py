"""Flags, YAML files, and the mistakes that must stop a run before it trains."""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from accelerate.commands.config.config_args import load_config_from_file

from pst_hf.cli.main import main
from pst_hf.cli.train import EVERYDAY_FLAGS, add_arguments, read_config
from pst_hf.data import sample
from pst_hf.methods.self_training import finetune_share
from pst_hf.run.arguments import check_trainer_settings
from tests.tiny import planned

RECIPES = Path(__file__).parents[2] / "recipes"


def parse(*arguments):
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    return read_config(parser.parse_args([str(argument) for argument in arguments]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_override_the_file_and_the_trainers_settings_pass_through(tmp_path, encoding):
    lines = ["learning_rate: 3e-5", "seed: 7", "train_file: café.xml", "weight_decay: 0.01", "use_cpu: true"]
    (tmp_path / "run.yaml").write_bytes("\r\n".join(lines).encode(encoding))
    config = parse("--config", tmp_path / "run.yaml", "--seed", 1, "--use_cpu", "false", "--bf16")
    assert (config.learning_rate, config.seed, config.train_file) == (3e-5, 1, ["café.xml"])
    assert (config.use_cpu, config.bf16, config.trainer_settings) == (False, True, {"weight_decay": 0.01})


@pytest.mark.parametrize(
    ("others", "is_warned"), [([], True), (["--method", "pst"], False), (["--subset_sizes", "equal"], False)]
)
def test_an_ablations_control_is_told_that_it_selects_no_method(caplog, others, is_warned):
    parse("--curriculum_order", "easy_first", *others)
    assert ("curriculum_order is at its default" in caplog.text) == is_warned


def test_a_stage_can_have_its_own_settings(tmp_path):
    (tmp_path / "run.yaml").write_text("learning_rate: 1e-4\nstages: {discriminator: {learning_rate: 2e-5}}")
    config = parse("--config", tmp_path / "run.yaml", "--num_train_epochs", 3)
    stages = planned(config).plan.stages
    assert (stages["finetune"].learning_rate, stages["discriminator"].learning_rate) == (1e-4, 2e-5)
    assert (stages["finetune"].num_train_epochs, stages["pretrain"].num_train_epochs) == (3, None)


def test_fine_tuning_is_gentler_the_more_terms_the_pretraining_saw():
    anew = ["--method", "pst_dis", "--tagger_start", "new"]
    plan, chosen = (planned(parse(*anew, *flags)).plan for flags in ([], ["--num_train_epochs", 2]))
    assert (plan.stages["baseline"].learning_rate, plan.stages["finetune"].learning_rate) == (2e-4, 1e-4)
    assert plan.stages["baseline"].steps(400) == 350
    shares = [finetune_share(200, kept_terms) for kept_terms in (0, 200, 5000)]
    assert [plan.stages["finetune"].share_of_steps(share, rows=400) for share in shares] == [350, 175, 88]
    assert chosen.stages["finetune"].share_of_steps(shares[-1], rows=400) == 50


def test_a_tagger_that_goes_on_from_the_last_is_fine_tuned_at_a_fifth_of_the_rate():
    stages = planned(parse("--method", "pst_dis")).plan.stages
    assert (stages["baseline"].learning_rate, stages["finetune"].learning_rate) == pytest.approx((2e-4, 4e-5))


@pytest.mark.parametrize(
    ("flags", "yaml", "cause"),
    [
        (["--learning_rat", "1"], "", "Did you mean --learning_rate?"),
        ([], "num_round: 3", "Did you mean 'num_rounds'?"),
        ([], "weight_decy: 3", "Did you mean 'weight_decay'?"),
        ([], "stages: {finetuning: {}}", "Did you mean 'finetune'?"),
        ([], "seed: 1\nseed: 2", "run.yaml, line 2: this is not valid YAML: seed is set twice"),
        ([], "seed: 1\n\tmethod: st", "run.yaml, line 2"),
        ([], "per_device_train_batch_size: 8", "set total_batch_size"),
        ([], "lr_scheduler_type: wavy", "the Trainer refuses"),
        (["--num_rounds", "0"], "", "num_rounds must be above 0"),
        (["--method", "best"], "", "method must be one of"),
        (["--train_file", "absent.xml"], "", "absent.xml: no such file"),
        (["--unlabeled_file", str(sample.UNLABELED_FILE), "--starter", "false"], "", "only the starter corpus"),
        (["--train_file", str(sample.TRAIN_FILE), "--method", "pst"], "", "needs raw reviews"),
        (["--model_name_or_path", "./absent"], "", "there is no model folder ./absent"),
        (["--model_name_or_path", "."], "", "has no config.json"),
        (["--output_dir", "run.yaml/out"], "", "cannot write to the output_dir"),
    ],
)
def test_a_mistake_stops_the_run_before_it_starts(tiny_encoder, tmp_path, monkeypatch, capsys, flags, yaml, cause):
    monkeypatch.chdir(tmp_path)
    Path("run.yaml").write_text(yaml)
    assert main(["train", "--config", "run.yaml", "--model_name_or_path", str(tiny_encoder), *flags]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.rglob("run.json"))


def test_an_encoder_without_a_fast_tokenizer_is_refused(tiny_encoder, tmp_path, capsys):
    from transformers import ByT5Tokenizer

    encoder = shutil.copytree(tiny_encoder, tmp_path / "slow", ignore=shutil.ignore_patterns("tokenizer*"))
    ByT5Tokenizer().save_pretrained(encoder)
    assert main(["train", "--model_name_or_path", str(encoder), "--output_dir", str(tmp_path / "out")]) == 2
    assert "no fast tokenizer" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["lap14", "res14", "res15", "res16"])
def test_the_papers_configs_have_its_settings_and_none_of_our_shortcuts(name):
    config = parse("--config", RECIPES / "configs" / "paper" / f"{name}.yaml")
    check_trainer_settings(config)
    method = planned(config, hidden_size=768, layers=12)
    plan = method.plan
    assert (plan.method, plan.num_rounds, plan.select, config.restore_apostrophes) == ("pst_dis", 4, "last", True)
    assert plan.tagger_start == "new"
    assert (plan.discriminator_retraining, plan.discriminator_negatives, plan.join_probability) == (
        "restart",
        "all",
        0,
    )
    for stage in plan.stages.values():
        assert (stage.learning_rate, stage.head_learning_rate, stage.total_batch_size) == (3e-5, 3e-4, 48)
    assert name in config.train_file[0]


@pytest.mark.parametrize(
    ("name", "machines", "processes"), [("cpu", 1, 1), ("one_gpu", 1, 1), ("multi_gpu", 1, 4), ("multi_machine", 2, 8)]
)
def test_accelerate_reads_our_configs(name, machines, processes):
    config = load_config_from_file(str(RECIPES / "accelerate" / f"{name}.yaml"))
    assert (config.num_machines, config.num_processes, config.use_cpu) == (machines, processes, name == "cpu")


def flags_in(text):
    return set(re.findall(r"^  --(\w+)", text, re.MULTILINE)) - {"config", "help_all"}


def test_help_shows_the_everyday_flags_without_waiting_for_torch():
    script = "import sys; sys.modules['torch'] = None; from pst_hf.cli.main import main; main(['train', '--help'])"
    text = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert (flags_in(text), len(EVERYDAY_FLAGS)) == (set(EVERYDAY_FLAGS), 20)
    assert "--help_all also lists" in text


def test_help_all_shows_every_flag(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["train", "--help_all"])
    assert flags_in(capsys.readouterr().out) == vars(parse()).keys() - {"stages", "trainer_settings"}
