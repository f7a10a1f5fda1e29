"""The order of a folder's tests."""


def put_shared_cluster_last(items, folder):
    """`cluster` runs from its first test to the end, and costs CPU while it waits for a sandbox."""
    places = [index for index, item in enumerate(items) if folder in item.path.parents]
    ordered = sorted(
        (items[index] for index in places), key=lambda it: "cluster" in it.fixturenames
    )
    for index, item in zip(places, ordered, strict=True):
        items[index] = item
