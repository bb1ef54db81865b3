from labkit.grading.workers.environment import clean_environment


def test_a_worker_is_told_of_the_machine_and_of_nothing_private(tmp_path, monkeypatch):
    monkeypatch.setenv("PROCESSOR_ARCHITECTURE", "AMD64")
    monkeypatch.setenv("APPDATA", "the grader's own")
    monkeypatch.setenv("CANVAS_TOKEN", "the grader's own")
    environment = clean_environment(tmp_path)
    assert environment["PROCESSOR_ARCHITECTURE"] == "AMD64"
    assert "the grader's own" not in environment.values()
