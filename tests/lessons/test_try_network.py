"""Each "Try this" of NN.xlsx, typed in and recalculated."""

from trying import tries


@tries("NN.xlsx", "Scaling")
def test_scaling_keeps_every_weight_learning_whatever_the_pixel(lesson):
    alive = [seen.numbers[1:] for seen in (lesson.before, lesson.after(25), lesson.after(5))]
    assert alive == [[0, 10], [4, 10], [8, 10]]
