"""Rank the stages of a tf.data pipeline, and print the budgets that its autotuner had.

Usage: python examples/slowest_stage.py MODEL_PROTO
"""

import argparse

import tfproto
from tfproto.messages.data.model import ModelProto


def parallelism(stage: ModelProto.Node) -> float:
    """`state_value` is the setting in force, and `value` only the one that the tuner last tried."""
    settings = (p.state_value for p in stage.parameters if p.name == "parallelism")
    return max(1.0, next(settings, 1.0))


def stage_times(model: ModelProto) -> list[tuple[float, ModelProto.Node]]:
    """Each stage's own microseconds for one element out of the pipeline, slowest first.

    A stage's own count would mislead, since one before a batch makes many elements for each of the
    pipeline's. Its time is in nanoseconds, summed over its threads.
    """
    made = model.nodes[model.output].num_elements if model.output in model.nodes else 0
    if not made:
        raise ValueError("the pipeline has made no element yet: iterate before taking its model")
    times = [(s.processing_time / parallelism(s) / made / 1000, s) for s in model.nodes.values()]
    return sorted(times, key=lambda pair: -pair[0])


def main(model_proto: str) -> None:
    model = tfproto.load(model_proto, ModelProto)
    times, budgets = stage_times(model), model.optimization_params
    buffered = sum(stage.buffered_bytes for stage in model.nodes.values())
    print(f"The slowest stage is {times[0][1].name!r}. Microseconds for each element:")
    for time, stage in times:
        print(f"{time:>12,.1f}  {stage.name!r}, with parallelism {parallelism(stage):g}")
    print(f"CPU budget: {budgets.cpu_budget} threads")
    print(f"RAM budget: {budgets.ram_budget:,} bytes, with {buffered:,} in buffers")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model_proto", help="what tf.data.experimental.get_model_proto gave")
    try:
        main(**vars(parser.parse_args()))
    except (OSError, ValueError) as error:
        parser.error(str(error))
