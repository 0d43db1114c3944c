"""Draw docs/ratios.svg from the tables that `run.py --publish` wrote."""

import re

import matplotlib.pyplot as plt

from run import PAGE

# A bar's label, then the work, a part of the input and the peer that find its row.
HEADLINES = [
    ("20 whole programs (geometric mean)", "**geometric mean of the 20**", "", "upb"),
    ("Parse real files, validation only (median)", "parse", "median", "upb"),
    ("Parse a batch of small messages", "`parse_many`, against a loop", "", "upb"),
    ("Parse a graph and read every node", "parse and read", " graph.pb: name", "upb"),
    ("Construct a message and write it", "construct and write", "", "upb"),
    ("Change one node and write the graph", "change one node", " graph.pb", "upb"),
    ("Scalar Examples to NumPy", "`bytes` to NumPy", "40 scalars (", "tf.io.parse_example"),
    ("TFRecord of scalars to batches", "plain file to batches", "40 scalars (", "tf.data"),
    ("Scalar Examples to Arrow", "`bytes` to Arrow", "40 scalars (", "tfx-bsl"),
]
INK, BAR = "#1f2328", "#2f6fb5"


def ratio(page: str, work: str, input: str, peer: str) -> float:
    work, input, peer = map(re.escape, (work, input, peer))
    found = re.search(rf"(?m)^\| {work} \|[^|]*{input}.*?([\d.]+)x {peer}", page)
    if found is None:
        raise SystemExit(f"{PAGE.name} has no row for {work}")
    return float(found[1])


def main() -> None:
    page = PAGE.read_text("utf-8")
    ratios = [ratio(page, *row) for _, *row in HEADLINES]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tfproto", "text.color": INK})
    figure, axes = plt.subplots(figsize=(8, 0.36 * len(ratios) + 0.7), layout="constrained")
    bars = axes.barh([label for label, *_ in HEADLINES], ratios, height=0.6, color=BAR)
    labels = [f"{value:g}x {row[-1]}" for value, row in zip(ratios, HEADLINES, strict=True)]
    axes.bar_label(bars, labels, padding=4)
    axes.axvline(1, color="white", linewidth=1)
    axes.set(xlim=(0, max(ratios) * 1.4), xticks=[1], xticklabels=["the peer"])
    axes.set_title("Times as fast as the fastest peer, on one thread", loc="left")
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.savefig(PAGE.with_name("ratios.svg"), metadata=dict.fromkeys(["Date", "Creator"]))


if __name__ == "__main__":
    main()
