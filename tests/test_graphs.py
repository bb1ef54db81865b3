from labkit import graphs

INPUTS = {"report": ["clean", "rates"], "clean": ["raw", "raw"], "rates": ["bank"], "aside": ["raw"]}


def test_a_walk_gives_the_ancestors_nearest_first():
    graph = graphs.walk(["report"], lambda name: INPUTS.get(name, []))
    assert list(graph) == ["report", "clean", "rates", "raw", "bank"]
    assert graph["clean"] == ["raw"]
    assert graphs.inputs_first(graph) == ["raw", "clean", "bank", "rates", "report"]
    assert list(graphs.built_from(graph, ["raw"]).items()) == [("clean", ["raw"]), ("report", ["clean"])]


def test_a_cycle_is_walked_once():
    cycle = {"a": ["b"], "b": ["a", "raw"], "raw": []}
    assert graphs.walk(["a"], cycle.get) == cycle
    assert graphs.built_from(cycle, ["raw"]) == {"b": ["a", "raw"], "a": ["b"]}
