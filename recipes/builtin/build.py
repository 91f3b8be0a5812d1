"""Build the built-in models. A finished stage is skipped, and an unfinished one resumes."""

import argparse
import random
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from builtin.corpus import FOLDER as CORPUS
from builtin.corpus import parse_review, read_file, read_folder
from builtin.passages import (
    CLAUSE,
    CLAUSE_WEIGHT,
    TAG_WEIGHT,
    Passage,
    fill_windows,
    from_corpus,
    from_real,
    load_passages,
    sample_words,
    save_passages,
    vary_lengths,
)
from builtin.real_reviews import UNSEEN_KINDS, read_dmaste, read_roast, read_unlabelled
from builtin.shipping import Tuning, ship
from builtin.switching import switch_terms
from builtin.teaching import doubt, predict_words, taught
from builtin.training import Encoder, train
from pst_hf.data.pool import sentence_key
from pst_hf.data.starter import read_corpus
from pst_hf.inference.export import export
from pst_hf.inference.extractor import Extractor
from pst_hf.models import builtin
from pst_hf.models.loading import load_tokenizer, save_model

TEACHER = Encoder(
    "FacebookAI/roberta-base",
    "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    learning_rate=7e-4,
    batch_tokens=640,
    rank=24,
    frozen_layers=4,
)
STUDENT = Encoder(
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    learning_rate=2.5e-4,
    batch_tokens=1024,
    masking=0.04,
    hardened=True,
)
MULTILINGUAL = Encoder(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    learning_rate=2e-4,
    batch_tokens=768,
    frozen_layers=3,
    masking=0.05,
    hardened=True,
    word_agreement=2.0,
)
# The last stages train the positions and the lower layers too, and press harder for the tokens of a word to agree.
MULTILINGUAL_WHOLE = MULTILINGUAL._replace(learning_rate=1.6e-4, frozen_layers=0, word_agreement=6.0, tag_share=2)
SHIPPED = "shipped.safetensors"
# Chosen on training sentences: without it, the student calls too many opinions neutral.
LESS_NEUTRAL = Tuning(polarity_biases=(0, -0.5, 0))
# The multilingual encoder was tuned on 128 tokens. In wider windows, neighbouring sentences' polarities run together.
MULTILINGUAL_TUNING = Tuning(outside_bias=0.3, polarity_biases=(-0.25, -1.5, 0.25), window=128)
RAW_WORDS = {"electronics": 170_000, "grocery": 120_000, "book": 90_000, "home": 70_000, "fashion": 50_000}
# Four in five raw reviews are happy, and it is complaints that the student misses.
STAR_SHARES = {(1, 2): 0.4, (3,): 0.25, (4, 5): 0.35}


@dataclass
class Stage:
    """One stage's inputs: the public data, the folder of all stages, and random draws of its own."""

    data: Path
    folder: Path
    rng: random.Random

    def earlier(self, name: str) -> Path:
        return self.folder.with_name(name)

    def opinionated(self, words: int) -> list[Passage]:
        """Draw short passages with people's labels. Most only praise, so the others are drawn more often."""
        mixed: list[Passage] = []
        praising: list[Passage] = []
        for review in read_dmaste(self.data) + read_roast(self.data):
            for passage in from_real(review).cut(least=20):
                opinions = passage.targets[passage.weights[:, CLAUSE_WEIGHT] == 1, CLAUSE]
                if len(opinions) and len(passage.words) <= 64:
                    (mixed if opinions[:, :2].any() else praising).append(passage)
        drawn = sample_words(mixed, words * 6 // 10, self.rng)
        return drawn + sample_words(praising, words * 4 // 10, self.rng)

    def taught(self, words: int) -> list[Passage]:
        """Draw passages that the teacher has labelled. Its tags count for half, since the corpus's are surer."""
        passages = sample_words(load_passages(self.earlier("teacher_labels")), words, self.rng)
        for passage in passages:
            passage.weights[:, TAG_WEIGHT] /= 2
        return passages


def sentences() -> list[Passage]:
    return [from_corpus({**record, "clauses": []}) for record in read_corpus()]


def reviews(folder: str = "english") -> list[Passage]:
    return list(map(from_corpus, read_folder(folder)))


def languages(rng: random.Random, folder: str = "languages") -> list[Passage]:
    """The reviews in other languages. Each file is varied by itself, so that a long text is in one language."""
    files = sorted((CORPUS / folder).glob("*.txt"))
    return [each for file in files for each in vary_lengths(map(from_corpus, read_file(file)), rng, long_share=0.2)]


def by_language(*folders: str) -> dict[str, list[str]]:
    """The marked lines of these folders of the corpus, by the code of their language."""
    lines: dict[str, list[str]] = {}
    for file in sorted(file for folder in folders for file in (CORPUS / folder).glob("*.txt")):
        code = file.stem if file.parent.name.endswith("languages") else "en"
        lines.setdefault(code, []).extend(file.read_text("utf-8").splitlines())
    return lines


def parsed(lines: Iterable[str]) -> list[Passage]:
    return [from_corpus(parse_review(line)) for line in lines]


def with_long_texts(
    groups: Iterable[list[Passage]], rng: random.Random, long_share: float, sizes: Sequence[int]
) -> list[Passage]:
    """Join a share of each group into long texts, half of them from single sentences, and vary the rest."""
    tokenizer = load_tokenizer(MULTILINGUAL.name, MULTILINGUAL.revision)
    passages = []
    for group in groups:
        shuffled, count = rng.sample(group, len(group)), int(len(group) * long_share)
        loose = [sentence for each in shuffled[: count // 2] for sentence in each.cut(least=4)]
        parts = rng.sample(loose, len(loose)) + shuffled[count // 2 : count]
        passages += fill_windows(parts, rng, sizes, lambda text: len(tokenizer.tokenize(text)))
        passages += vary_lengths(shuffled[count:], rng, long_share=0)
    return passages


def teacher_start(stage: Stage) -> None:
    train(TEACHER._replace(steady=False), sentences() + stage.opinionated(90_000), stage.folder)


def teacher_clauses(stage: Stage) -> None:
    passages = reviews() + sample_words(sentences(), 30_000, stage.rng) + stage.opinionated(70_000)
    train(TEACHER._replace(steady=False), passages, stage.folder, stage.earlier("teacher_start"))


def teacher(stage: Stage) -> None:
    wordy = {"laptops": 290, "restaurants": 290, "productivity_apps": 170, "airlines": 50}
    passages = [
        from_corpus(each)
        for kind, count in wordy.items()
        for each in read_file(CORPUS / "wordy" / f"{kind}.txt")[:count]
    ]
    passages += sample_words(reviews(), 40_000, stage.rng) + sample_words(sentences(), 70_000, stage.rng)
    passages += stage.opinionated(15_000)
    train(TEACHER, vary_lengths(passages, stage.rng, long_share=0), stage.folder, stage.earlier("teacher_clauses"))
    ship(TEACHER, stage.folder, stage.folder / SHIPPED)


def student_start(stage: Stage) -> None:
    passages = sentences() * 2 + stage.opinionated(500_000)
    train(STUDENT._replace(steady=False), vary_lengths(passages, stage.rng, long_share=0.1), stage.folder)


def student_alone(stage: Stage) -> None:
    """The student before it meets the teacher. Its doubts choose the pool."""
    passages = vary_lengths(reviews() + stage.opinionated(50_000), stage.rng, long_share=0.15)
    train(STUDENT._replace(steady=False), passages, stage.folder, stage.earlier("student_start"))
    ship(STUDENT, stage.folder, stage.folder / SHIPPED)


def pool(stage: Stage) -> None:
    """Real reviews with people's labels, and the two fifths of a sample of raw ones that the student doubts most."""
    scored = [review for split in ("dev", "test") for review in read_dmaste(stage.data, UNSEEN_KINDS, split)]
    held_out = {sentence_key(part.text) for review in scored for part in Passage.blank(review.text).cut(least=1)}
    raw: list[Passage] = []
    for kind, words in RAW_WORDS.items():
        own = read_unlabelled(stage.data, kind)
        for stars, share in STAR_SHARES.items():
            texts = [review.text for review in own if review.stars in stars][:1500]
            parts = (part for text in texts for part in Passage.blank(text).cut(least=20) if len(part.words) <= 64)
            new = [part for part in parts if held_out.isdisjoint(sentence_key(s.text) for s in part.cut(least=1))]
            raw += sample_words(new, int(words * share), stage.rng)
    student = Extractor.from_model(*builtin.assemble(stage.earlier("student_alone") / SHIPPED))
    most_doubted = np.argsort([-doubt(each) for each in predict_words(student, raw)])[: len(raw) * 2 // 5]
    save_passages([raw[index] for index in most_doubted] + stage.opinionated(200_000), stage.folder)


def teacher_labels(stage: Stage) -> None:
    with TemporaryDirectory() as folder:
        save_model(*builtin.assemble(stage.earlier("teacher") / SHIPPED), folder)
        print(export(Path(folder)), flush=True)
        teacher = Extractor.from_pretrained(folder, backend="onnx-int8", num_threads=torch.get_num_threads())
    passages = load_passages(stage.earlier("pool"))
    save_passages(list(map(taught, passages, predict_words(teacher, passages))), stage.folder)


def student(stage: Stage) -> None:
    written = reviews("wordy") * 2 + reviews() + sample_words(reviews(), 120_000, stage.rng) + sentences() * 3
    passages = vary_lengths(stage.taught(words=360_000) + written, stage.rng, long_share=0.15)
    train(STUDENT._replace(learning_rate=3.5e-4, tag_share=3), passages, stage.folder, stage.earlier("student_alone"))
    ship(STUDENT, stage.folder, stage.folder / SHIPPED, LESS_NEUTRAL)


def teacher_terms(stage: Stage) -> None:
    """Users' runs need the teacher's terms more than the pool did, so its last stage is spent on them."""
    passages = sample_words(reviews("wordy"), 55_000, stage.rng) + sample_words(sentences(), 55_000, stage.rng)
    encoder = TEACHER._replace(learning_rate=6e-4, batch_tokens=512, tag_share=6)
    train(encoder, vary_lengths(passages, stage.rng, long_share=0), stage.folder, stage.earlier("teacher"))
    ship(TEACHER, stage.folder, stage.folder / SHIPPED)


def multilingual_start(stage: Stage) -> None:
    english = sample_words(reviews(), 110_000, stage.rng) + sample_words(sentences(), 40_000, stage.rng)
    train(MULTILINGUAL, vary_lengths(english, stage.rng, long_share=0.1) + languages(stage.rng), stage.folder)
    ship(MULTILINGUAL, stage.folder, stage.folder / SHIPPED)


def multilingual(stage: Stage) -> None:
    english = stage.taught(words=40_000) + sample_words(reviews("wordy") + sentences(), 50_000, stage.rng)
    passages = vary_lengths(english, stage.rng, long_share=0.1)
    for folder in ("languages", "wordy_languages") * 2:
        passages += languages(stage.rng, folder)
    train(MULTILINGUAL._replace(tag_share=3), passages, stage.folder, stage.earlier("multilingual_start"))
    ship(MULTILINGUAL, stage.folder, stage.folder / SHIPPED, LESS_NEUTRAL)


def multilingual_long(stage: Stage) -> None:
    """Most of the text is long, and some of it is code-switched."""
    lines = by_language("languages", "wordy_languages")
    english = stage.rng.sample(by_language("english", "wordy")["en"], 1200)
    switched = parsed(switch_terms({**lines, "en": english}, MULTILINGUAL, stage.rng))
    groups = [parsed(stage.rng.sample(own, len(own) * 2 // 3)) for own in lines.values()]
    groups += [sample_words(switched, 35_000, stage.rng), stage.taught(words=30_000)]
    groups.append(sample_words(reviews(), 50_000, stage.rng))
    passages = with_long_texts(groups, stage.rng, long_share=0.6, sizes=(128, 256, 384, 500))
    train(MULTILINGUAL_WHOLE, passages, stage.folder, stage.earlier("multilingual"))
    ship(MULTILINGUAL_WHOLE, stage.folder, stage.folder / SHIPPED, LESS_NEUTRAL)


def multilingual_hard(stage: Stage) -> None:
    """The hard reviews are shown twice, and long texts are no longer than the stock pipeline's window."""
    lines, older = by_language("hard_languages"), by_language("languages", "wordy_languages")
    samples = {code: stage.rng.sample(own, min(len(own), 200)) for code, own in lines.items()}
    groups = [parsed(own) for own in lines.values()] * 2
    groups += [parsed(stage.rng.sample(own, len(own) // 2)) for own in older.values()]
    groups.append(sample_words(parsed(switch_terms(samples, MULTILINGUAL, stage.rng)), 20_000, stage.rng))
    groups += [stage.taught(words=30_000), sample_words(reviews("wordy") + reviews(), 45_000, stage.rng)]
    passages = with_long_texts(groups, stage.rng, long_share=0.4, sizes=(140,))
    train(MULTILINGUAL_WHOLE._replace(tag_share=2.5), passages, stage.folder, stage.earlier("multilingual_long"))
    ship(MULTILINGUAL_WHOLE, stage.folder, stage.folder / SHIPPED, MULTILINGUAL_TUNING)


def install(stage: Stage) -> None:
    """Copy the finished weights into the package."""
    sources = {builtin.ENGLISH: "student", builtin.TEACHER: "teacher_terms", builtin.MULTILINGUAL: "multilingual_hard"}
    for name, source in sources.items():
        shutil.copyfile(stage.earlier(source) / SHIPPED, builtin.weights_file(name))


STAGES: dict[str, Callable[[Stage], None]] = {
    stage.__name__: stage
    for stage in (
        *(teacher_start, teacher_clauses, teacher, student_start, student_alone),
        *(pool, teacher_labels, student, teacher_terms, multilingual_start, multilingual),
        *(multilingual_long, multilingual_hard, install),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", default=list(STAGES), help=f"Of {', '.join(STAGES)}. By default all.")
    parser.add_argument("--data", type=Path, required=True, help="The folder that holds dmaste/ and roast/.")
    parser.add_argument("--work_dir", type=Path, default=Path("out/builtin"))
    arguments = parser.parse_args()
    for name in arguments.stages:
        folder = arguments.work_dir / name
        if not (folder / "done").exists():
            folder.mkdir(parents=True, exist_ok=True)
            STAGES[name](Stage(arguments.data, folder, random.Random(name)))
            (folder / "done").touch()


if __name__ == "__main__":
    main()
