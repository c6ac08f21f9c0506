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
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import treeframe
from bench.forests.datasets import CACHE, Case, dataset, fitted

Predictor = Callable[[np.ndarray], Any]

# tl2cgen needs minutes for a large forest. The other two are often the fastest, so they get them.
BUILD_LIMIT_S = {"emlearn": 240, "tl2cgen": 30, "lleaves": 600}
MAX_NODES = 20_000  # for tl2cgen, which would exceed its limit

# emlearn's own Python call pipes text through a process; this loop shows its C at its best.
EMLEARN_LOOP = """
void predict_rows(const float *rows, long n_rows, int n_features, float *out)
{
    for (long r = 0; r < n_rows; r++) out[r] = model_predict(rows + r * n_features, n_features);
}
"""


class Unavailable(Exception):
    """The peer cannot run this forest; the message says why."""


def _build_emlearn(case: Case, library: Path) -> None:
    import emlearn

    converted = emlearn.convert(fitted(case), method="inline", dtype="float")
    source = converted.save(name="model", include_proba=False) + EMLEARN_LOOP
    command = ["cc", "-O2", "-shared", "-fPIC", "-fno-semantic-interposition", "-w", "-xc", "-"]
    subprocess.run(
        [*command, f"-I{emlearn.includedir}", "-o", library], input=source, text=True, check=True
    )


def _in_treelite(case: Case) -> Any:
    import treelite

    if case.kind == "xgboost":
        return treelite.frontend.from_xgboost(fitted(case).get_booster())
    if case.kind == "lightgbm":
        return treelite.frontend.from_lightgbm(fitted(case).booster_)
    return treelite.sklearn.import_model(fitted(case))


def _build_tl2cgen(case: Case, library: Path) -> None:
    import tl2cgen

    imported, counts = _in_treelite(case), library.with_suffix(".json")
    rows = dataset(case.data).features.astype(imported.input_type)
    tl2cgen.annotate_branch(imported, tl2cgen.DMatrix(rows), counts, nthread=1)
    params = {"annotate_in": str(counts), "parallel_comp": 25}
    tl2cgen.export_lib(imported, "gcc", library, params, nthread=1)


def _build_lleaves(case: Case, library: Path) -> Any:
    """Or load it, if it is there."""
    import lleaves

    text = _library_path("lleaves", case).with_suffix(".txt")
    fitted(case).booster_.save_model(text)
    model = lleaves.Model(str(text))
    model.compile(cache=str(library))
    return model


def _library_path(peer: str, case: Case) -> Path:
    return CACHE / f"{peer}-{'-'.join(map(str, case))}.so"


def is_prepared(peer: str, case: Case) -> bool:
    """Whether it runs at once: its build or conversion is kept, or it needs none."""
    path = _library_path(peer.lower(), case)
    kept = [path, path.with_suffix(".onnx"), path.with_suffix("")]
    return peer in ("oneDAL", "own library") or any(each.exists() for each in kept)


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


def built(peer: str, case: Case) -> Path:
    library, limit_s = _library_path(peer, case), BUILD_LIMIT_S[peer]
    gave_up = library.with_suffix(f".over-{limit_s}s")
    if not library.exists() and not gave_up.exists():
        if peer == "tl2cgen" and treeframe.Forest.from_estimator(fitted(case)).n_nodes > MAX_NODES:
            raise Unavailable("not tried")
        command = [sys.executable, "-m", __name__, peer, *map(str, case)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
            _supervise(child, limit_s, gave_up)
    if not library.exists():
        raise Unavailable(f"build over {limit_s} s" if gave_up.exists() else "build failed")
    return library


def _only(suitable: bool) -> None:
    if not suitable:
        raise Unavailable("n/a")


def emlearn_peer(case: Case) -> Predictor:
    _only(not case.boosted)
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
    number = predictor.threshold_type
    return lambda rows: predictor.predict(tl2cgen.DMatrix(rows.astype(number, copy=False)))


def lleaves_peer(case: Case) -> Predictor:
    _only(case.kind == "lightgbm")
    return partial(_build_lleaves(case, built("lleaves", case)).predict, n_jobs=1)


def ydf_peer(case: Case) -> Predictor:
    import ydf

    _only(not case.boosted)
    path = _library_path("ydf", case).with_suffix("")
    if not path.exists():
        ydf.from_sklearn(fitted(case)).save(str(path))
    model = ydf.load_model(str(path))
    return lambda rows: model.predict({"features": rows}, num_threads=1)


def onedal_peer(case: Case) -> Predictor:
    import daal4py

    model = fitted(case)
    # It has no categorical splits, and no forests of more than two classes.
    _only(case.data != "census" and (case.boosted or len(getattr(model, "classes_", ())) <= 2))
    daal4py.daalinit(1)
    with warnings.catch_warnings(action="ignore"):
        return daal4py.mb.convert_model(model if case.boosted else _in_treelite(case)).predict


def _in_onnx(case: Case) -> Any:
    import onnxmltools
    import skl2onnx
    from onnxmltools.convert.common.data_types import FloatTensorType

    model = fitted(case)
    inputs = [("X", FloatTensorType([None, model.n_features_in_]))]
    if case.kind == "xgboost":
        return onnxmltools.convert_xgboost(model, initial_types=inputs)
    if case.kind == "lightgbm":
        return onnxmltools.convert_lightgbm(model, initial_types=inputs, zipmap=False)
    options = {"zipmap": False} if hasattr(model, "classes_") else None
    return skl2onnx.to_onnx(model, np.zeros((1, model.n_features_in_), "f"), options=options)


def onnxruntime_peer(case: Case) -> Predictor:
    import onnxruntime

    _only(case.data != "census")
    path = _library_path("onnxruntime", case).with_suffix(".onnx")
    if not path.exists():
        path.write_bytes(_in_onnx(case).SerializeToString())
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, settings)
    outputs = [session.get_outputs()[-1].name]
    return lambda rows: session.run(outputs, {"X": rows})


def scores(model: Any) -> Predictor:
    """A classifier's probabilities or a regressor's values; from treeframe or the library."""
    return model.predict_proba if hasattr(model, "classes_") else model.predict


def own_library(case: Case) -> Predictor:
    model = fitted(case)
    if case.kind == "xgboost":
        return model.get_booster().inplace_predict
    return partial(model.booster_.predict, num_threads=1) if case.boosted else scores(model)


PEERS: dict[str, Callable[[Case], Predictor]] = {
    "oneDAL": onedal_peer,
    "emlearn": emlearn_peer,
    "tl2cgen": tl2cgen_peer,
    "onnxruntime": onnxruntime_peer,
    "YDF": ydf_peer,
    "lleaves": lleaves_peer,
    "own library": own_library,
}

if __name__ == "__main__":
    peer, data, kind, trees, depth = sys.argv[1:]
    case = Case(data, kind, int(trees), int(depth))
    draft = _library_path(f"draft-{peer}", case)
    {"emlearn": _build_emlearn, "tl2cgen": _build_tl2cgen, "lleaves": _build_lleaves}[peer](
        case, draft
    )
    draft.replace(_library_path(peer, case))
