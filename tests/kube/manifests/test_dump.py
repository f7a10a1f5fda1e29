from nodesmith.kube.manifests import dump_manifests


def test_text_is_a_literal_block_and_nothing_is_an_anchor():
    shared = {"b": "y", "a": ("1e3",)}
    bodies = [{"data": "[main]\nsummary=é\n", "one": shared, "two": shared}, {"kind": "Thing"}]
    assert dump_manifests(bodies) == (
        "data: |\n  [main]\n  summary=é\n"
        'one:\n  b: "y"\n  a:\n  - "1e3"\n'
        'two:\n  b: "y"\n  a:\n  - "1e3"\n'
        "---\nkind: Thing\n"
    )


def test_no_bodies_are_no_text():
    assert dump_manifests([]) == ""
