"""A chart's XML.

It is written here, with every point cached, so that a preview that does not calculate still draws it. openpyxl
leaves those points and most of a chart's look to the reader, and is slow with an object per point.
"""

from collections.abc import Callable

from cellgrad.engine.symbols import Array, value_of
from cellgrad.errors import InputError
from cellgrad.layout import theme
from cellgrad.layout.charts import Chart, Series
from cellgrad.xlsx.markup import escape

MOST_SERIES = 255

Reference = Callable[[Array], str]


def _tag(name: str, value: object) -> str:
    return f'<c:{name} val="{value}"/>'


def _fill(colour: str) -> str:
    return f'<a:solidFill><a:srgbClr val="{colour}"/></a:solidFill>' if colour else "<a:noFill/>"


def _shape(fill: str, line: str, points: float = 0.75, dashed: bool = False) -> str:
    dash = '<a:prstDash val="dash"/>' if dashed else ""
    return f'<c:spPr>{_fill(fill)}<a:ln w="{round(points * 12700)}">{_fill(line)}{dash}</a:ln></c:spPr>'


def _font(tag: str, size: int, colour: str, bold: bool = False) -> str:
    return f'<a:{tag} sz="{size * 100}" b="{int(bold)}">{_fill(colour)}<a:latin typeface="{theme.FONT}"/></a:{tag}>'


def _lettering(size: int, colour: str = theme.SLATE) -> str:
    return f'<c:txPr><a:bodyPr wrap="none"/><a:p><a:pPr>{_font("defRPr", size, colour)}</a:pPr></a:p></c:txPr>'


def _title(text: str, size: int, bold: bool = False, upright: bool = False) -> str:
    if not text:
        return ""
    body = '<a:bodyPr rot="-5400000" vert="horz"/>' if upright else "<a:bodyPr/>"
    run = f"<a:r>{_font('rPr', size, theme.INK if bold else theme.SLATE, bold)}<a:t>{escape(text)}</a:t></a:r>"
    return f"<c:title><c:tx><c:rich>{body}<a:p>{run}</a:p></c:rich></c:tx>{_tag('overlay', 0)}</c:title>"


def _data(tag: str, symbol: Array, reference: Reference) -> str:
    kind = "num" if value_of(symbol).dtype.kind == "f" else "str"
    values = value_of(symbol).ravel().tolist()
    texts = map("{:.9g}".format, values) if kind == "num" else (escape(str(value)) for value in values)
    points = "".join([f'<c:pt idx="{index}"><c:v>{text}</c:v></c:pt>' for index, text in enumerate(texts)])
    cache = f"<c:{kind}Cache>{_tag('ptCount', symbol.size)}{points}</c:{kind}Cache>"
    return f"<c:{tag}><c:{kind}Ref><c:f>{escape(reference(symbol))}</c:f>{cache}</c:{kind}Ref></c:{tag}>"


def _series(number: int, series: Series, bars: bool, reference: Reference) -> str:
    colour = series.colour or theme.LINE_COLOURS[number % len(theme.LINE_COLOURS)]
    name = series.name
    xml = _tag("idx", number) + _tag("order", number)
    xml += f"<c:tx><c:v>{escape(name)}</c:v></c:tx>" if isinstance(name, str) else _data("tx", name, reference)
    if bars:
        xml += _shape(colour, "") + _tag("invertIfNegative", 0)
        return f"<c:ser>{xml}{_data('cat', series.x, reference)}{_data('val', series.y, reference)}</c:ser>"
    marker = _tag("symbol", "none")
    if series.marker:
        marker = _tag("symbol", "circle") + _tag("size", series.marker) + _shape(series.fill or colour, colour, 1.5)
    # LibreOffice colours a marker as it does the series' line, even one that is not drawn.
    xml += _shape(series.fill or colour, colour if series.line else "", series.line, series.dashed)
    xml += f"<c:marker>{marker}</c:marker>"
    if series.label:
        shown = ("LegendKey", "Val", "CatName", "SerName", "Percent", "BubbleSize")
        flags = "".join(_tag(f"show{what}", int(what == "SerName")) for what in shown)
        lettering = _lettering(series.label_size, series.label_colour)
        xml += f"<c:dLbls>{_shape(series.label_fill, '')}{lettering}{_tag('dLblPos', series.label)}{flags}</c:dLbls>"
    points = _data("xVal", series.x, reference) + _data("yVal", series.y, reference)
    return f"<c:ser>{xml}{points}{_tag('smooth', 0)}</c:ser>"


def _axis(chart: Chart, upright: bool) -> str:
    axis, own, other = (chart.y, 2, 1) if upright else (chart.x, 1, 2)
    categories, hidden = chart.kind == "bars" and not upright, chart.kind == "diagram"
    scale = (_tag("logBase", 10) if axis.logarithmic else "") + _tag("orientation", "minMax")
    scale += "".join(_tag(name, end) for name, end in (("max", axis.high), ("min", axis.low)) if end is not None)
    xml = (
        f"{_tag('axId', own)}<c:scaling>{scale}</c:scaling>{_tag('delete', int(hidden))}{_tag('axPos', 'bl'[upright])}"
    )
    if upright and not hidden:
        xml += f"<c:majorGridlines>{_shape('', 'E8EBEF')}</c:majorGridlines>"
    xml += _title("" if hidden else axis.title, 10, upright=upright)
    xml += '<c:numFmt formatCode="General" sourceLinked="0"/>'
    xml += _tag("majorTickMark", "none") + _tag("minorTickMark", "none") + _tag("tickLblPos", "low")
    crosses = "min" if chart.y.logarithmic and not upright else "autoZero"
    xml += _shape("", "AEB6C1") + _lettering(9) + _tag("crossAx", other) + _tag("crosses", crosses)
    if categories:
        return f"<c:catAx>{xml}</c:catAx>"
    xml += _tag("crossBetween", "between" if chart.kind == "bars" else "midCat")
    return f"<c:valAx>{xml}{_tag('majorUnit', 1) * axis.whole}</c:valAx>"


def chart_xml(chart: Chart, reference: Reference) -> bytes:
    if len(chart.series) > MOST_SERIES:
        raise InputError(f"Excel allows {MOST_SERIES} series in a chart.")
    bars = chart.kind == "bars"
    plot = _tag("varyColors", 0) + "".join(_series(*numbered, bars, reference) for numbered in enumerate(chart.series))
    axes = _tag("axId", 1) + _tag("axId", 2)
    if bars:
        kind = _tag("barDir", "col") + _tag("grouping", "clustered")
        plot = f"<c:barChart>{kind}{plot}{_tag('gapWidth', 40)}{axes}</c:barChart>"
    else:
        plot = f"<c:scatterChart>{_tag('scatterStyle', 'lineMarker')}{plot}{axes}</c:scatterChart>"
    legend = ""
    if len(chart.series) > 1 and chart.kind != "diagram":
        legend = f"<c:legend>{_tag('legendPos', 'b')}{_tag('overlay', 0)}{_lettering(10)}</c:legend>"
    return (
        '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
        '<c:chartSpace xmlns:c="http://schemas.openxmlformats.org/drawingml/2006/chart" '
        f'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main">{_tag("roundedCorners", 0)}<c:chart>'
        f"{_title(chart.title, 12, bold=True)}{_tag('autoTitleDeleted', int(not chart.title))}"
        f"<c:plotArea><c:layout/>{plot}{_axis(chart, False)}{_axis(chart, True)}{_shape('', '')}</c:plotArea>"
        f"{legend}{_tag('plotVisOnly', 0)}{_tag('dispBlanksAs', 'gap')}</c:chart>"
        f"{_shape(theme.WHITE, '' if chart.kind == 'diagram' else theme.RULE)}</c:chartSpace>"
    ).encode()
