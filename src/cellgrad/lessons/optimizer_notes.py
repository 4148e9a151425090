"""What the lesson on optimizers says of each one, and the rate at which it runs."""

from typing import NamedTuple

from cellgrad.maths.optimizers import OPTIMIZERS, Optimizer

UPDATES = 80
FAIRNESS = (
    f"All have the same data, start and {UPDATES} updates. Each starts with its best rate: "
    f"of 0.001, 0.002, 0.005, 0.01 … 500, the one with the lowest mean loss over the last {UPDATES // 2} updates."
)


class Entrant(NamedTuple):
    title: str
    optimizer: Optimizer
    rate: float  # Found as FAIRNESS says, and a test searches for it again.
    idea: str
    try_this: str  # A setting's name in braces stands for its cell.
    rival: str = "SGD"  # An earlier one, whose loss is drawn beside its own.


# fmt: off
_NOTED = (
    Entrant("SGD", OPTIMIZERS["sgd"], 0.02,
            "The step is the gradient times the rate: long across the steep valley, and short along its gentle floor.",
            "hurry it along. Type 0.025 in {learning_rate}, then 0.026. Why can no rate bring it home in time? "
            "Undo both, since other sheets compare themselves with this one.", ""),
    Entrant("SGD with momentum", OPTIMIZERS["sgd"].with_momentum(0.8), 0.02,
            "A velocity keeps most of the last step, so steps that agree, along the valley's floor, build up.",
            "type 0 in {momentum}. Whose path is that? Then type 0.95. What does too much momentum do?"),
    Entrant("RMSprop", OPTIMIZERS["rmsprop"], 0.1,
            "Dividing by the gradient's recent size gives a and b steps of about the rate, however steep the slope.",
            "type 1 in {learning_rate}. It soon gets near, but does it settle? Compare its last step with the rate."),
    Entrant("Adagrad", OPTIMIZERS["adagrad"], 5,
            "Dividing by the size of all past gradients makes the steps shrink for good.",
            "type 0.1 in {learning_rate}, which suits RMSprop. Why does it stall? Then type 100. Does it blow up?"),
    Entrant("Adadelta", OPTIMIZERS["adadelta"], 500,
            "The size of recent moves sets the size of the next. Before the first move, there is only ε to go by.",
            "it was meant to need no rate, so type 1 in {learning_rate}. Then type 0.01 in {epsilon} too. "
            "What sets the size of its first step?"),
    Entrant("Adam", OPTIMIZERS["adam"], 1,
            "Momentum and RMSprop together, corrected for their means starting from zero.",
            "type 0.5 in {beta_1}, then 0.99. Which one swings for longer? Does the first step change?"),
    Entrant("Adamax", OPTIMIZERS["adamax"], 2,
            "Adam, but dividing by a slowly fading record of the largest gradient.",
            "let it forget that record sooner. Type 0.9 in {beta_2}. What happens to the peak, and to the last step?",
            "Adam"),
    Entrant("Nadam", OPTIMIZERS["nadam"], 5,
            "Adam, with a momentum that looks one update ahead, and so brakes before it overshoots.",
            "type Adam's rate, 1, in {learning_rate}, and 0 in {decay} for Adam's momentum from the start. "
            "Does looking ahead still calm the swings?", "Adam"),
)
# fmt: on
# The lines of a rule, and what each is for. A power or a product of settings needs no line.
MEANINGS = {
    "velocity": "the last step, and a new push",
    "m": "the recent mean gradient",
    "v": "the recent mean square",
    "total": "all the squares so far",
    "move": "g, scaled to recent moves",
    "u": "the moves' mean square",
    "peak": "the largest gradient, fading",
    "rate": "makes up for starting at 0",
    "mu": "momentum, warming up",
    "ahead": "the next m; Πμ is μ₁ μ₂ … μₜ",
}


def entrants() -> list[Entrant]:
    """An optimizer that has no notes yet joins in at its brisk rate."""
    noted = {entrant.optimizer.name for entrant in _NOTED}
    idea, try_this = "The same gradient, and another rule for the step.", "halve the rate in {learning_rate}."
    others = [
        Entrant(name, one, one.brisk_rate, idea, try_this) for name, one in OPTIMIZERS.items() if name not in noted
    ]
    return [*_NOTED, *others]
