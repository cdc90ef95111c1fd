from monitoring.stores import Store


def test_the_next_writer_clears_drafts_except_where_no_lock_is_held(tmp_path):
    project = Store(tmp_path / "project", 0, dated=True).project
    dead = [
        ".draft-1.jsonl",
        "reports/.draft-2.html",
        "monitoring/replays/2020-01-01/.draft-3.json",
    ]
    live = [".draft-4.json", "prefect/.draft-5.db"]
    for name in dead + live:
        (path := project.store / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    with project.writing():
        assert set(project.store.rglob(".draft-*")) == {project.store / name for name in live}
