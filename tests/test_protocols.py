from scripts.protocols import SOURCE, modules


def test_the_generated_modules_are_up_to_date():
    present = [*SOURCE.rglob("*_pb2.py"), *SOURCE.rglob("*_pb2.pyi")]
    assert {path: path.read_text() for path in present} == modules(), "run `make format`"
