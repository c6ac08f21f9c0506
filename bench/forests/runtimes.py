"""The peers, each on one thread and through the quickest Python call that it offers.

Peers that need a C compiler are built by `python -m bench.forests.runtimes`, in a process that can
be stopped at a time limit. Builds, and builds that ran out of time, are remembered.
"""

import contextlib
import ctypes
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench.forests.datasets import CACHE, Case, fitted

Predictor = Callable[[np.ndarray], Any]

# tl2cgen needs minutes for a large forest. emlearn is often the fastest peer, so it gets them.
BUILD_LIMIT_S = {"emlearn": 120, "tl2cgen": 30}
TL2CGEN_MAX_NODES = 40_000  # not worth trying: half as many can exceed its limit

# emlearn's own Python call pipes text through a process; this loop shows its C at its best.
EMLEARN_LOOP = """
void predict_rows(const float *rows, long n_rows, int n_features, float *out)
{
    for (long r = 0; r < n_rows; r++) out[r] = model_predict(rows + r * n_features, n_features);
}
"""


class Unavailable(Exception):
    """The peer cannot run this forest; the message says why."""


def _build_emlearn(model: Any, library: Path) -> None:
    import emlearn

    converted = emlearn.convert(model, method="inline", dtype="float")
    source = converted.save(name="model", include_proba=False) + EMLEARN_LOOP
    command = ["cc", "-O2", "-shared", "-fPIC", "-fno-semantic-interposition", "-w", "-xc", "-"]
    subprocess.run(
        [*command, f"-I{emlearn.includedir}", "-o", library], input=source, text=True, check=True
    )


def _build_tl2cgen(model: Any, library: Path, rows: np.ndarray) -> None:
    import tl2cgen
    import treelite

    imported, counts = treelite.sklearn.import_model(model), library.with_suffix(".json")
    tl2cgen.annotate_branch(imported, tl2cgen.DMatrix(rows), counts, nthread=1)
    params = {"annotate_in": str(counts), "parallel_comp": len(model.estimators_)}
    tl2cgen.export_lib(imported, "gcc", library, params, nthread=1)


def _library_path(peer: str, case: Case) -> Path:
    return CACHE / f"{peer}-{'-'.join(map(str, case))}.so"


def _supervise(child: subprocess.Popen[bytes], limit_s: float, gave_up: Path) -> None:
    """Stop a build that has used up its CPU time; a busy machine does not count against it."""
    import psutil

    process = psutil.Process(child.pid)
    while child.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            if sum(sum(member.cpu_times()[:4]) for member in family) > limit_s:
                gave_up.touch()
                for member in family:
                    member.kill()
        time.sleep(0.5)


def _n_nodes(case: Case) -> int:
    return sum(tree.tree_.node_count for tree in fitted(case).estimators_)


def built(peer: str, case: Case) -> Path:
    library, limit_s = _library_path(peer, case), BUILD_LIMIT_S[peer]
    gave_up = library.with_suffix(f".over-{limit_s}s")
    if not library.exists() and not gave_up.exists():
        if peer == "tl2cgen" and _n_nodes(case) > TL2CGEN_MAX_NODES:
            raise Unavailable("not tried")
        command = [sys.executable, "-m", __name__, peer, *map(str, case)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
            _supervise(child, limit_s, gave_up)
    if not library.exists():
        raise Unavailable(f"build over {limit_s} s" if gave_up.exists() else "build failed")
    return library


def emlearn_peer(case: Case) -> Predictor:
    function = ctypes.CDLL(str(built("emlearn", case))).predict_rows
    function.argtypes = [ctypes.c_void_p, ctypes.c_long, ctypes.c_int, ctypes.c_void_p]

    def predict(rows: np.ndarray) -> np.ndarray:
        out = np.empty(len(rows), np.float32)
        function(rows.ctypes.data, *rows.shape, out.ctypes.data)
        return out

    return predict


def tl2cgen_peer(case: Case) -> Predictor:
    import tl2cgen

    predictor = tl2cgen.Predictor(built("tl2cgen", case), nthread=1)
    return lambda rows: predictor.predict(tl2cgen.DMatrix(rows))


def onedal_peer(case: Case) -> Predictor:
    import daal4py
    import treelite

    model = fitted(case)
    if len(getattr(model, "classes_", ())) > 2:
        raise Unavailable("two classes only")
    daal4py.daalinit(1)
    with warnings.catch_warnings(action="ignore"):
        return daal4py.mb.convert_model(treelite.sklearn.import_model(model)).predict


def onnxruntime_peer(case: Case) -> Predictor:
    import onnxruntime
    import skl2onnx

    model, path = fitted(case), _library_path("onnxruntime", case).with_suffix(".onnx")
    if not path.exists():
        options = {"zipmap": False} if hasattr(model, "classes_") else None
        example = np.zeros((1, model.n_features_in_), np.float32)
        path.write_bytes(skl2onnx.to_onnx(model, example, options=options).SerializeToString())
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, settings)
    outputs = [session.get_outputs()[-1].name]
    return lambda rows: session.run(outputs, {"X": rows})


def scores(model: Any) -> Predictor:
    """A classifier's probabilities or a regressor's values; for scikit-learn or treeframe."""
    return model.predict_proba if hasattr(model, "classes_") else model.predict


PEERS: dict[str, Callable[[Case], Predictor]] = {
    "oneDAL": onedal_peer,
    "emlearn": emlearn_peer,
    "tl2cgen": tl2cgen_peer,
    "onnxruntime": onnxruntime_peer,
    "scikit-learn": lambda case: scores(fitted(case)),
}

if __name__ == "__main__":
    from bench.forests.datasets import dataset

    peer, data, kind, trees, depth = sys.argv[1:]
    case = Case(data, kind, int(trees), int(depth))
    draft = _library_path(f"draft-{peer}", case)
    if peer == "emlearn":
        _build_emlearn(fitted(case), draft)
    else:
        _build_tl2cgen(fitted(case), draft, dataset(data).features)
    draft.replace(_library_path(peer, case))
