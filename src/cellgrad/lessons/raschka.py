"""Sebastian Raschka's two examples of attention, and his printed numbers beside ours."""

from collections.abc import Mapping, Sequence

from cellgrad.engine.functions import text
from cellgrad.engine.symbols import Array, Input
from cellgrad.layout.book import Book
from cellgrad.layout.page import Page
from cellgrad.lessons.attention_steps import AttentionSteps, root_of
from cellgrad.lessons.cat_sentence import percent, unless_overflowed
from cellgrad.maths.attention import attend
from cellgrad.views.claims import ClaimsPanel

_TOKENS = [f"token {number}" for number in range(1, 7)]
_FEATURES, _CHANNELS = ("x1", "x2", "x3"), ("1", "2")
_SOURCE = "From chapter 3 of Sebastian Raschka, Build a Large Language Model (From Scratch)."
_EMBEDDINGS = [
    *([0.43, 0.15, 0.89], [0.55, 0.87, 0.66], [0.57, 0.85, 0.64]),
    *([0.22, 0.58, 0.33], [0.77, 0.25, 0.10], [0.05, 0.80, 0.55]),
]
_KERNELS = (  # What PyTorch draws from his seed, 123.
    [[0.296111941, 0.516562283], [0.251670718, 0.68855679], [0.0739724636, 0.866521955]],
    [[0.136579871, 0.102479041], [0.184056461, 0.726446748], [0.315253913, 0.687106669]],
    [[0.075635314, 0.196638167], [0.316411972, 0.401740134], [0.118568301, 0.82739538]],
)
_COLUMNS, _COLUMN_WIDTH = 19, 8.6


def draw(book: Book) -> None:
    embeddings = Input(_EMBEDDINGS)
    _draw_plain(book, embeddings)
    _draw_weighted(book, embeddings)


def _compare(book: Book, page: Page, given: Sequence[Array], rows: Mapping[str, Array]) -> ClaimsPanel:
    left = page.right + 2
    page.sheet.widths.update({left - 1: 3, **dict.fromkeys(range(left + 3, left + 9), 10)})  # Ours have six decimals.
    panel = ClaimsPanel(book, page, 4, left, given, "book", 10)
    panel.tabled({f"raschka.{name}": row for name, row in rows.items()}, _TOKENS)
    return panel


def _draw_plain(book: Book, embeddings: Array) -> None:
    attended = attend(embeddings, embeddings, embeddings, guarded=False)
    sentence = f"{_SOURCE} Here Q = K = V = X. His numbers are on the right."
    title = "Raschka's example, with no weights"
    page = book.lesson("Raschka, plain", title, sentence, _COLUMNS, column_width=_COLUMN_WIDTH)
    steps = AttentionSteps(page, _TOKENS, _FEATURES, _FEATURES, 4)
    steps.embed(embeddings)
    steps.score(attended.scores)
    steps.share(attended)
    steps.mix(attended.outputs)
    outputs = {f"plain_output_{number}": column for number, column in enumerate(attended.outputs.T, 1)}
    rows = {"plain_scores": attended.scores[1], "plain_attention": attended.weights[1], **outputs}
    _compare(book, page, [embeddings], rows)
    weights = attended.weights[1]
    outcome = text(
        "Token 2 gives ", percent(weights[1]), " of its attention to itself, and ", percent(weights[4]), " to token 5."
    )
    page.conclude(
        unless_overflowed(outcome, attended.outputs),
        f"make token 5 long: type 2 in all of {page.cells(embeddings[4])}. "
        "Does each token look most at the one that is most like it?",
    )


def _draw_weighted(book: Book, embeddings: Array) -> None:
    kernels, divisor = [Input(kernel) for kernel in _KERNELS], root_of(len(_CHANNELS))
    queries, keys, values = projections = [embeddings @ kernel for kernel in kernels]
    attended, products = attend(queries, keys, values, divisor, guarded=False), queries @ keys.mT
    sentence = f"{_SOURCE} X is on the sheet before. His numbers are on the right."
    title = "Raschka's example, with weights"
    page = book.lesson("Raschka, weighted", title, sentence, _COLUMNS, column_width=_COLUMN_WIDTH)
    steps = AttentionSteps(page, _TOKENS, _FEATURES, _CHANNELS, 4)
    steps.weigh(kernels)
    steps.project(projections, 4)
    page.step("Multiply queries by keys", 7)
    page.matrix(products, "products", equation="Q·Kᵀ", decimals=4, row_names=_TOKENS, column_names=_TOKENS)
    steps.score(attended.scores, divisor, heading="Scale them")
    steps.share(attended)
    steps.mix(attended.outputs)
    outputs = {f"output_{number}": column for number, column in enumerate(attended.outputs.T, 1)}
    rows = {"products": products[1], "attention": attended.weights[1], **outputs}
    _compare(book, page, [embeddings, *kernels], rows).listed({"raschka.query": queries[1]})
