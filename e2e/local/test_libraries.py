"""Iterations give what they should, graphs what NetworkX does, and models what scikit-learn does."""

import json
import random

import networkx as nx
import numpy as np
import pytest
from harness import committed_lines, wait_until
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

ONE, THREE = ["--parallelism", 1], ["--parallelism", 3]


def write(job, folder, records, parts=3):
    for part in range(parts):
        job.write(f"{folder}/{part}.json", "".join(json.dumps(record) + "\n" for record in records[part::parts]))


def read(job, folder):
    return [json.loads(line) for line in committed_lines(job.folder / folder)]


def test_iterations(program):
    roots = [f"the root of {number} is {number**0.5:.6f}" for number in (2, 9, 10000)]
    levels = {(0, 0): 1, (1, 0): 1, (1, 1): 1, (2, 0): 0.5, (2, 1): 0.75, (2, 2): 0.25}
    glasses = [f"glass {glass} holds {level}" for glass, level in levels.items()]
    assert sorted(map(json.loads, program("iterations").succeeds(*THREE).splitlines())) == sorted(roots + glasses)


@pytest.mark.parametrize("flags", [ONE, [*THREE, "--task-managers", 2]])
def test_graphs_equal_networkx(program, seed, flags):
    job, chance, graph = program("graphs"), random.Random(seed), nx.MultiDiGraph()
    graph.add_nodes_from(range(220))
    # Towns from 150 on have no road out, but for a small component of their own. Some have no road at all.
    ends = [(chance.randrange(150), chance.randrange(190)) for _ in range(900)]
    ends += [(0, town) for town in range(0, 190, 2)] + ends[:20] + [(5, 5), (201, 200), (201, 202)]
    graph.add_weighted_edges_from(((*pair, chance.randrange(40) / 4) for pair in ends), "km")
    write(job, "roads", [{"from": a, "to": b, "km": km} for a, b, km in graph.edges(data="km")])
    write(job, "towns", [{"town": town} for town in graph])
    job.succeeds("roads", "out", "--towns", "towns", *flags)

    def measured(name):
        rows = read(job, f"out/{name}")
        assert len(rows) == len({row["town"] for row in rows})
        return {row["town"]: row["value"] for row in rows}

    ranks, exact = measured("rank"), nx.pagerank(graph, tol=1e-14, max_iter=1000)
    assert ranks.keys() == exact.keys()
    # The most that the default damping and tolerance leave.
    assert sum(abs(ranks[town] - exact[town]) for town in exact) <= 1e-6 * 0.85 / (1 - 0.85)
    components = nx.weakly_connected_components(graph)
    assert measured("component") == {town: min(towns) for towns in components for town in towns}
    assert measured("triangles") == nx.triangles(nx.Graph(graph))
    assert measured("distance") == nx.single_source_dijkstra_path_length(graph, 0, weight="km")


def customers(seed, count):
    """Three segments, in features of very different scales; what they have spent; whether they have left."""
    chance = np.random.default_rng(seed)
    units = np.array([[0, 0, 4], [4, 0, 0], [0, 4, 0]])[np.arange(count) % 3] + chance.normal(0, 0.5, (count, 3))
    spent = units @ [3, -2, 1] + chance.normal(0, 1, count)
    left = (units @ [0.5, -0.4, 0.1] + chance.logistic(size=count) > 0).astype(float)
    return units, units * [1, 1000, 0.01] + [0, 5000, -3], spent, left


def records(features, spent, left):
    rows = enumerate(zip(features.tolist(), spent, left, strict=True))
    return [{"id": number, "features": row[0], "spent": row[1], "left": row[2]} for number, row in rows]


@pytest.mark.parametrize("flags", [ONE, THREE])
def test_models_match_scikit_learn_after_a_trip_through_s3(program, s3, seed, flags):
    job, (client, variables), (_, features, spent, left) = program("learning"), s3, customers(seed, 900)
    job.env |= variables
    folder = f"models-{flags[1]}"
    write(job, "customers", records(features, spent, left))
    job.succeeds("customers", f"s3://weir/{folder}", *flags, "fit")
    job.succeeds("customers", f"s3://weir/{folder}", *flags, "predict", "out")
    rows = sorted(read(job, "out"), key=lambda row: row["id"])

    def saved(name):
        return json.load(client.get_object(Bucket="weir", Key=f"{folder}/{name}.json")["Body"])["model"]

    linear = LinearRegression(tol=0).fit(features, spent)
    assert saved("spending")["weights"] == pytest.approx(linear.coef_, rel=1e-6)
    assert [row["spends"] for row in rows] == pytest.approx(linear.predict(features), abs=1e-6)

    logistic = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cg", tol=1e-10)).fit(features, left)
    assert saved("leaving")["first"]["scales"] == pytest.approx(logistic[0].scale_, rel=1e-9)
    assert saved("leaving")["next"]["weights"] == pytest.approx(logistic[1].coef_[0], abs=1e-4)
    assert [row["leaves"] for row in rows] == pytest.approx(logistic.predict_proba(features)[:, 1], abs=1e-4)

    k_means = make_pipeline(MinMaxScaler(), KMeans(3, n_init=5, random_state=0)).fit(features)
    centres = np.array(saved("segments")["next"])
    theirs = k_means[1].predict(centres)
    assert sorted(theirs) == [0, 1, 2]
    assert centres == pytest.approx(k_means[1].cluster_centers_[theirs], abs=1e-6)
    assert [theirs[row["segment"]] for row in rows] == list(k_means.predict(features))


def test_bad_data_fails_at_once_and_saves_no_model(program):
    job = program("learning")
    write(job, "customers", [{"id": n, "features": [n], "spent": 1, "left": n} for n in range(3)])
    assert "takes only 0 and 1" in job.fails("customers", "models", "fit")
    assert not (job.folder / "models").exists()


def test_online_learning_matches_scikit_learn_across_a_crash_and_a_rescale(program, seed):
    job, (features, _, spent, left) = program("learning"), customers(seed, 600)
    expected = SGDClassifier("log_loss", learning_rate="constant", eta0=0.01, alpha=1e-4, shuffle=False)
    (job.folder / "customers").mkdir()

    def is_saved():
        model = json.loads(job.read("models/online.json"))["model"]
        return [*model["weights"], model["intercept"]] == pytest.approx([*expected.coef_[0], *expected.intercept_])

    for half, flags in ((slice(300), ONE), (slice(300, None), THREE)):
        expected.partial_fit(features[half], left[half], classes=[0, 1])
        write(job, "next", records(features[half], spent[half], left[half]), parts=1)
        (job.folder / "next/0.json").rename(job.folder / f"customers/{flags[1]}.json")
        checkpoints = ["--checkpoint-dir", "state", "--checkpoint-interval", "100ms"]
        job.start("customers", "models", *flags, *checkpoints, "follow")
        wait_until(is_saved, "the model", ignoring=FileNotFoundError)
        job.kill_all()
