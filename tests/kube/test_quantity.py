import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodesmith.errors import InputError
from nodesmith.kube.quantity import Format, Quantity, parse_quantity

SUFFIXES = ["", *"numkMGT", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "e0", "e2", "E+4", "e-5", "e-12"]
MALFORMED = ["", "1K", "1ki", "1GB", "1 Gi", "1,5", "1.2.3", "1e", "1e1.5", "0x10", "--1", "٣"]


def canonical_forms(cluster, namespace, texts):
    """Have the API server parse and print each text, in a field that it does not round."""
    volumes = [
        {"name": f"v{index}", "emptyDir": {"sizeLimit": text}} for index, text in enumerate(texts)
    ]
    template = {
        "apiVersion": "v1",
        "kind": "PodTemplate",
        "metadata": {"name": "quantities", "namespace": namespace},
        "template": {"spec": {"containers": [{"name": "c", "image": "i"}], "volumes": volumes}},
    }
    output = cluster.kubectl(
        "create", "--dry-run=server", "-f-", "-ojson", stdin=json.dumps(template), check=False
    )
    if not output.startswith("{"):
        return output
    volumes = json.loads(output)["template"]["spec"]["volumes"]
    return [volume["emptyDir"]["sizeLimit"] for volume in volumes]


@pytest.mark.parametrize(
    ("text", "canonical", "value", "milli_value"),
    [
        ("250m", "250m", 1, 250),
        ("1.5", "1500m", 2, 1500),
        ("-1.5", "-1500m", -2, -1500),
        ("1.5Gi", "1536Mi", 3 * 2**29, 3000 * 2**29),
        ("0.5Ki", "512", 512, 512_000),
        ("1024", "1024", 1024, 1_024_000),
        ("12e2", "1200", 1200, 1_200_000),
        ("1E3", "1e3", 1000, 10**6),
        ("1E", "1E", 10**18, 10**21),
        ("1000E", "1e21", 10**21, 10**24),
        ("0.1n", "1n", 1, 1),
        ("9Ei", str(2**63 - 1), 2**63 - 1, (2**63 - 1) * 1000),
        (2, "2", 2, 2000),
        (0.1, "100m", 1, 100),
    ],
)
def test_a_quantity_has_one_form_and_rounds_away_from_zero(text, canonical, value, milli_value):
    quantity = parse_quantity(text)
    assert (str(quantity), quantity.value, quantity.milli_value) == (canonical, value, milli_value)


def test_quantities_compare_and_add_by_amount():
    assert parse_quantity("1Ki") == parse_quantity("1024") > parse_quantity("1k")
    assert str(sum(map(parse_quantity, ["1Gi", "512Mi"]), Quantity())) == "1536Mi"
    assert str(Quantity.from_value(1) - Quantity.from_milli_value(250)) == "750m"


@pytest.mark.parametrize(
    "text", [*MALFORMED, "1e999999999", "1e-999999999", "9" * 5000, True, float("inf")]
)
def test_malformed_and_absurd_quantities_are_refused(text):
    with pytest.raises(InputError, match="quantity"):
        parse_quantity(text)


@given(st.integers(-(2**63) + 1, 2**63 - 1), st.sampled_from([1, 10**9]), st.sampled_from(Format))
def test_what_is_written_reads_back(amount, scale, form):
    quantity = Quantity(amount * scale, form)
    assert parse_quantity(str(quantity)) == quantity


def test_the_api_server_agrees_on_canonical_forms(cluster, namespace):
    rng = random.Random(1)
    wholes = ["0", "1", "8", "12", "999", "1000", "1024", "3072", "123456"]
    fractions = ["", ".", ".5", ".25", ".001", ".0009765625", ".1234567891"]
    texts = [rng.choice(wholes) + rng.choice(fractions) + rng.choice(SUFFIXES) for _ in range(600)]
    texts += ["Mi", ".", ".5", " 1k ", "-0", "1P", "1E"]
    ours = [str(parse_quantity(text)) for text in texts]

    # The server echoes some spellings, such as 1.001k. Trailing zeros make it work them all out.
    echoed = canonical_forms(cluster, namespace, texts)
    assert list(map(parse_quantity, echoed)) == list(map(parse_quantity, texts))
    padded = [_with_trailing_zeros(text) for text in texts]
    assert canonical_forms(cluster, namespace, padded) == ours
    assert canonical_forms(cluster, namespace, ours) == ours


def _with_trailing_zeros(text):
    suffix = text.strip().lstrip("-0123456789.")
    number = text.strip().removesuffix(suffix)
    return f"{number}{'' if '.' in number else '.'}000{suffix}"


def test_the_api_server_refuses_the_same_text(cluster, namespace):
    for text in MALFORMED:
        assert "quantit" in canonical_forms(cluster, namespace, [text]), text
