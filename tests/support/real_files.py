"""Real files: the project's own fixtures, and the folder that `TFPROTO_CORPUS` names.

That folder has a MANIFEST.tsv with the columns `file`, `kind` and `message_type`. A `samples`
folder beside it is read too.
"""

import csv
import os
from pathlib import Path
from typing import NamedTuple

FIXTURES = Path(__file__).parent.parent / "fixtures"
CORPUS = Path(os.environ["TFPROTO_CORPUS"]) if os.environ.get("TFPROTO_CORPUS") else None

SAMPLE_TYPES = {
    "cost_graph.pb": "tensorflow.CostGraphDef",
    "enqueue_request.pb": "tensorflow.eager.EnqueueRequest",
    "graph.pb": "tensorflow.GraphDef",
    "kernels.pb": "tensorflow.KernelList",
    "model_proto.pb": "tensorflow.data.model.ModelProto",
    "register_function_op.pb": "tensorflow.eager.RegisterFunctionOp",
    "run_metadata.pb": "tensorflow.RunMetadata",
}


class RealFile(NamedTuple):
    path: Path
    kind: str
    type_name: str

    def __str__(self):
        return f"{self.path.parent.name}/{self.path.name}"


def sample_folders():
    folders = [CORPUS.parent / "samples"] if CORPUS else []
    return [folder for folder in [*folders, FIXTURES] if folder.is_dir()]


def sample(name):
    """The path of a sample, from beside the corpus if it is there and else from the fixtures."""
    return next(folder / name for folder in sample_folders() if (folder / name).exists())


def real_files(*kinds):
    """The valid files of some kinds: binary, text, other (JSON), tfrecord or tfrecord-gzip."""
    found = [
        RealFile(folder / name, "binary", type_name)
        for folder in sample_folders()
        for name, type_name in SAMPLE_TYPES.items()
        if (folder / name).exists()
    ]
    if CORPUS:
        with open(CORPUS / "MANIFEST.tsv", encoding="utf-8") as manifest:
            found += [
                RealFile(CORPUS / row["file"], row["kind"], row["message_type"])
                for row in csv.DictReader(manifest, delimiter="\t")
                if not row["file"].startswith("refused_")
            ]
    return [file for file in found if file.kind in kinds]
