"""What the reports of `train` and of `mnist` both show."""

from collections.abc import Iterator, Mapping

from cellgrad.engine.symbols import Array, Input
from cellgrad.layout.charts import Axis, Chart, Series, counting, sample
from cellgrad.maths.network import Network


def network_facts(network: Network) -> dict[str, str]:
    activations = ", ".join(activation.name for activation in network.activations)
    return {"layers": "-".join(map(str, network.sizes)), "activations": activations}


def history_charts(history: Mapping[str, Array], validation_label: str) -> Iterator[Chart]:
    """The loss and, if there is one, the accuracy: a value per epoch."""
    for name in ("loss", "accuracy"):
        if name in history:
            shown = sample(len(history[name]))
            epochs, curves = Input(shown + 1), {"training": name, validation_label: f"validation_{name}"}
            series = [
                Series(label, epochs, history[key][shown], marker=5 * (len(shown) < 15))
                for label, key in curves.items()
                if key in history
            ]
            upright = Axis(high=1 if name == "accuracy" else None)
            yield Chart(name.capitalize(), series, counting("epoch", len(history[name])), upright)
