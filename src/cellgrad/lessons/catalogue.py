"""The lessons, and the workbooks that they make up. A lesson is a module with a `draw(book)`."""

from collections.abc import Iterator
from importlib import import_module
from typing import NamedTuple

from cellgrad.engine.symbols import Array
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page

BOOK = "The example is from chapter 7 of V Kishore Ayyadevara, Pro Machine Learning Algorithms (Apress, 2018)."
TOPIC = (
    "Chapter 7 of V Kishore Ayyadevara, Pro Machine Learning Algorithms (Apress, 2018), names these ideas; "
    "the definitions are those of Keras 3."
)
BLOG = (
    "The hand-set network is the companion blog post's, after Goodfellow, "
    "Bengio and Courville, Deep Learning, chapter 6."
)
MAZUR = "The network with two outputs is from Matt Mazur, “A Step by Step Backpropagation Example”."
RECURRENT = (
    "The RNN is Elman's (1990), and back propagation through time is as in Werbos (1990). The LSTM is Hochreiter and "
    "Schmidhuber's (1997), with the forget gate of Gers, Schmidhuber and Cummins (2000). The numbers are our own."
)

RASCHKA = (
    "The numbers on the two Raschka sheets are from chapter 3 of Sebastian Raschka, "
    "Build a Large Language Model (From Scratch)."
)


class Volume(NamedTuple):
    file_name: str
    title: str
    sentence: str
    credit: str
    lessons: dict[str, str]  # Each lesson's name, and what it shows.
    quoting: tuple[str, ...] = ()  # The functions that draw its pages with published numbers, which `check` needs.

    def new_book(self) -> Book:
        return Book(self.title, self.sentence, f"{self.credit} Made with cellgrad.")

    def draw(self, book: Book) -> Iterator[tuple[str, list[Page]]]:
        """Draw lesson after lesson, giving each one's pages. A lesson may follow the inputs of those before it."""
        for name in self.lessons:
            before = len(book.pages)
            _draw_with(f"{name.replace('-', '_')}.draw", book)
            yield name, book.pages[before:]

    def whole(self) -> Book:
        book = self.new_book()
        for _ in self.draw(book):
            pass
        return book

    def claims(self) -> dict[str, Array]:
        """Our value for each published number that the workbook quotes."""
        book = self.new_book()
        for function in self.quoting:
            _draw_with(function, book)
        return book.claims


def _draw_with(function: str, book: Book) -> None:
    module, name = function.split(".")
    getattr(import_module(f"cellgrad.lessons.{module}"), name)(book)


# fmt: off
VOLUMES = (
    Volume("NN.xlsx", "A neural network, cell by cell",
           "One small network, forward and back. "
           "Type in the yellow cells, and click on any result to read its formula.", BOOK, {
               "forward": "The forward pass, from two inputs to an error",
               "nudge": "Back propagation by nudging each weight",
               "rounds": "The same round, repeated until the error is near zero",
               "softmax": "Softmax, cross-entropy and descent on it",
               "scaling": "Why a large input flattens the sigmoid",
           }, ("forward.draw", "nudge.draw", "softmax.draw", "scaling.draw")),
    Volume("gradient descent batch size.xlsx", "Gradient descent and batch size",
           "Fit a straight line by nudging its two numbers, a row or a batch at a time.", BOOK, {
               "descent": "Fitting a line, one row at a time",
               "batch": "Fitting a line, two rows at a time",
               "learning-rate": "The same pass at a rate that is too high",
               "passes": "Where many passes lead",
           }, ("descent.draw", "batch.draw", "learning_rate.draw", "passes.draw")),
    Volume("chain rule.xlsx", "Back propagation by the chain rule",
           "Exact gradients in one backward sweep, each one checked against a nudge.", f"{BOOK} {MAZUR}",
           {"chain-rule": "The chain rule, factor by factor, then whole training steps"}, ("mazur.draw_example",)),
    Volume("XOR.xlsx", "XOR: why a network needs a hidden layer",
           "No straight line separates XOR. Set the weights by hand, then watch a network find its own.", BLOG,
           {"xor": "XOR, set by hand and then learned"}, ("xor.draw_by_hand",)),
    Volume("activations.xlsx", "Activation functions",
           "What each one does to a sum, how steep it is, and why a network needs one.", TOPIC,
           {"activations": "Values, slopes, and a network without them"}),
    Volume("optimizers.xlsx", "Seven optimizers on one line",
           "The same data and the same gradient; only the rule for the step differs.", TOPIC,
           {"optimizers": "Seven optimizers on the book's line"}),
    Volume("losses.xlsx", "Losses",
           "Fourteen ways to score a prediction, each with the gradient that training would follow.", TOPIC,
           {"losses": "Fourteen losses and their gradients"}),
    Volume("regularization.xlsx", "Over-fitting and regularization",
           "A model that memorises noise, and two penalties that stop it.", TOPIC,
           {"regularization": "Over-fitting, with no penalty, L1 and L2"}),
    Volume("neuron.xlsx", "One neuron",
           "A weight and a bias: set them by hand, watch them roll down the loss, then follow a gradient gate by gate.",
           "The circuit is from the notes of Stanford's course CS231n, “Backpropagation, Intuitions”.",
           {"neuron": "One neuron, its loss surface, and its gates"}, ("circuit.draw_circuit",)),
    Volume("depth.xlsx", "Depth: vanishing gradients",
           "Why a deep stack of sigmoids does not learn, and two ways to let the gradient through.",
           "The skip connections are those of He, Zhang, Ren and Sun's residual networks (2015).",
           {"depth": "Vanishing gradients, beside ReLU and skip connections"}),
    Volume("convolution.xlsx", "Convolution",
           "Draw a picture, slide a filter over it, and watch a filter learn to find edges.",
           "The max-pooling example is from Stanford's CS231n notes, “Convolutional Neural Networks”.",
           {"convolution": "An edge filter, padding, stride and pooling; then a filter that learns"},
           ("convolution.draw_fixed_filter",)),
    Volume("recurrence.xlsx", "Recurrence: a network with a memory",
           "One unit reads a sequence, step by step. See it remember, learn and forget, and what gates add.", RECURRENT,
           {"recurrence": "An RNN, back propagation through time, and an LSTM"}),
    Volume("attention.xlsx", "Attention",
           "A word finds the word that it refers to: first with weights set by hand, then by learning.", RASCHKA, {
               "attention": "Queries, keys and values; the mask and temperature; learning where to look",
               "raschka": "Raschka's two examples of attention, beside his numbers",
           }, ("raschka.draw",)),
    Volume("GPT.xlsx", "A tiny trained GPT",
           "Type six letters and a transformer writes them in order, with every step in a formula.",
           "The sorting task is the demo of Andrej Karpathy's minGPT; the code and the weights are our own.",
           {"gpt": "A trained transformer that sorts six letters, token by token"}),
)
# fmt: on
LESSONS = {name: volume for volume in VOLUMES for name in volume.lessons}
