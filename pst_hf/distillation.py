"""Our own method: teachers label the pool together, and the small encoder learns their probabilities."""

from pst_hf.run.teaching import Classroom


def distill(room: Classroom) -> None:
    run = room.run
    if run.plan.post_train:
        run.post_train()
    run.end_round(run.train_baseline(), offered=[])

    others = room.train_teachers()
    for number in range(1, run.plan.num_rounds + 1):
        lesson = room.label_pool([room.as_teacher(run.rounds[-1]), *others])
        student = room.train_student(number, lesson)
        if not run.end_round(room.fine_tune(number, student), lesson.offered):
            break
