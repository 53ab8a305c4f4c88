#!/usr/bin/env python3
"""Print the tables of docs/results.md: each recipe and an SVM on NSL-KDD, as means over seeds.

Needs scikit-learn. Everything runs on one thread, and times are CPU seconds without reading the data.
"""

import argparse
import csv
import gzip
import json
import random
import subprocess
import tempfile
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier  # type: ignore
from sklearn.svm import SVC  # type: ignore
from threadpoolctl import threadpool_limits  # type: ignore

Rows = list[list[str]]
Split = tuple[Rows, Rows]
TYPE = 41
FAMILIES = [
    "normal",
    "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "ipsweep mscan nmap portsweep saint satan",
    (
        "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy warezclient "
        "warezmaster worm xlock xsnoop"
    ),
    "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
]
FAMILY = {name: index for index, names in enumerate(FAMILIES) for name in names.split()}

# The paper's Table A2: rows of each type for training, and for testing.
A2_TRAIN = {
    "normal": 6000,
    "neptune": 4000,
    "smurf": 3000,
    "back": 1000,
    "satan": 1000,
    "ipsweep": 1000,
    "warezmaster": 1000,
    "warezclient": 700,
    "snmpguess": 300,
    "ps": 150,
    "loadmodule": 300,
}
A2_TEST = {
    "normal": 4000,
    "apache2": 700,
    "teardrop": 900,
    "processtable": 200,
    "nmap": 700,
    "portsweep": 900,
    "guess_passwd": 1000,
    "perl": 100,
    "xterm": 200,
}

METHODS = ["default", "paper", "dbn", "bp", "SVM"]


class Result(NamedTuple):
    accuracy: float
    binary_accuracy: float
    false_positive_rate: float
    seconds: float


def read(path: Path) -> Rows:
    with gzip.open(path, "rt") as file:
        return list(csv.reader(file))


def shuffled_groups(rows: Rows, key: Callable[[str], object], seed: int) -> dict[object, Rows]:
    groups = defaultdict(list)
    for row in random.Random(seed).sample(rows, len(rows)):
        groups[key(row[TYPE])].append(row)
    return groups


def stratified(rows: Rows, share: float, seed: int) -> Split:
    """This share of each class, and the rest."""
    cuts = [(group, round(share * len(group))) for group in shuffled_groups(rows, FAMILY.get, seed).values()]
    return [row for group, n in cuts for row in group[:n]], [row for group, n in cuts for row in group[n:]]


def table_a2(rows: Rows, seed: int) -> Split:
    """No row is used twice, so a type that has too few gives all it has."""
    groups = shuffled_groups(rows, str, seed)
    train = [row for name, n in A2_TRAIN.items() for row in groups[name][:n]]
    return train, [row for name, n in A2_TEST.items() for row in groups[name][A2_TRAIN.get(name, 0):][:n]]


def armwarden(program: Path, options: list[str], split: Split, seed: int) -> dict[str, Result]:
    """The scores of the model, and of its network alone if that differs."""
    def run(*arguments: object) -> Any:
        return json.loads(subprocess.check_output([program, "--json", "idbn", *map(str, arguments)]))

    with tempfile.TemporaryDirectory() as folder:
        train, test, model = (Path(folder, name) for name in ("train.txt", "test.txt", "model"))
        for path, rows in zip((train, test), split):
            path.write_text("".join(",".join(row) + "\n" for row in rows))
        seconds = run("train", train, "--out", model, "--seed", seed, *options)["training_s"]
        report = run("eval", model, test)
    return {
        suffix: Result(scores["accuracy"], scores["binary_accuracy"], scores["false_positive_rate"], seconds)
        for suffix, scores in (("", report), (", without novelty", report["without_novelty"])) if scores
    }


def scikit(model: Any, split: Split) -> Result:
    """Score a scikit-learn model on the paper's encoding. Only its `fit` is timed."""
    def numbers(rows: Rows) -> NDArray[np.float64]:
        return np.array([row[:1] + row[4:TYPE] for row in rows], float)

    train, test = split
    counts = {column: Counter(row[column] for row in train) for column in (1, 2, 3)}
    known = numbers(train)
    mean, deviation = known.mean(0), np.where(known.std(0) > 0, known.std(0), 1)

    def encode(rows: Rows) -> NDArray[np.float32]:
        shares = [[count[row[column]] / len(train) for column, count in counts.items()] for row in rows]
        return np.hstack([shares, (abs(numbers(rows) - mean) / deviation).clip(max=1)]).astype(np.float32)

    inputs, classes = encode(train), np.array([FAMILY[row[TYPE]] for row in train])
    start = time.process_time()
    model.fit(inputs, classes)
    seconds = time.process_time() - start
    truth, verdict = np.array([FAMILY[row[TYPE]] for row in test]), model.predict(encode(test))
    return Result(fmean(truth == verdict), fmean((truth > 0) == (verdict > 0)), fmean(verdict[truth == 0] > 0), seconds)


def table(title: str, rows: Iterable[tuple[str, list[Result]]]) -> None:
    print(f"\n| {title} | Five classes | Binary | Worst seed | False positives | Training |\n|---|{'--:|' * 5}")
    for name, results in rows:
        five, binary, false, seconds = map(fmean, zip(*results))
        shares = five, binary, min(result.binary_accuracy for result in results), false
        print(f"| {name} |", *(f"{100 * share:.2f} % |" for share in shares), f"{seconds:.2f} s |", flush=True)


def main() -> None:
    parts = ["split", "test", "sizes", "a2", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the armwarden binary")
    parser.add_argument("data", type=Path, help="the folder with NSL-KDD's .txt.gz files")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    seeds = range(args.seeds)
    small, test = read(args.data / "KDDTrain+_20Percent.txt.gz"), read(args.data / "KDDTest+.txt.gz")

    def score(method: str, splits: list[Split]) -> list[tuple[str, list[Result]]]:
        if method == "SVM":
            # It draws no random numbers, so the same rows need only one run.
            return [(method, [scikit(SVC(), split) for n, split in enumerate(splits) if split not in splits[:n]])]
        options = ["--recipe", *method.split()]
        runs = [armwarden(args.program, options, split, seed) for seed, split in enumerate(splits)]
        return [(f"`{method}`{suffix}", [run[suffix] for run in runs]) for suffix in runs[0]]

    def compare(title: str, splits: list[Split], methods: list[str] = args.methods) -> None:
        table(title, (row for method in methods for row in score(method, splits)))

    if "split" in args.parts:
        compare("80/20 split", [stratified(small, 0.8, seed) for seed in seeds])
    if "test" in args.parts:
        compare("KDDTest+", [(small, test) for _ in seeds], ["default --headers-only", *args.methods])
    if "sizes" in args.parts:
        for percent in (20, 40, 60):
            splits = [(stratified(small, percent / 100, seed)[0], test) for seed in seeds]
            compare(f"{percent} % of the rows", splits)
    if "a2" in args.parts:
        pool = read(args.data / "KDDTrain+.txt.gz") + test
        splits = [table_a2(pool, seed) for seed in seeds]
        compare("Table A2, {:,} and {:,} rows".format(*map(len, splits[0])), splits)
    if "speed" in args.parts:
        splits = [stratified(small, 0.8, seed) for seed in seeds]
        like_bp = {
            "hidden_layer_sizes": (20, 20),
            "activation": "logistic",
            "solver": "sgd",
            "learning_rate_init": 0.04,
            "momentum": 0,
            "nesterovs_momentum": False,
            "alpha": 0,
            "batch_size": 16,
            "max_iter": 20,
            "n_iter_no_change": 20,
        }
        theirs = [scikit(MLPClassifier(**like_bp, random_state=seed), split) for seed, split in enumerate(splits)]
        table("41-20-20-5", [*score("bp", splits), ("scikit-learn", theirs)])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", message="Stochastic Optimizer")
    with threadpool_limits(1):
        main()
