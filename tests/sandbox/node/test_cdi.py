import pytest

from nodesmith.sandbox.errors import ContainerError
from nodesmith.sandbox.node.cdi import Injected, resolve

SPEC = """
cdiVersion: 0.5.0
kind: example.com/vf
devices:
- name: one
  containerEdits:
    env: [A=b=c]
    deviceNodes: [{path: /dev/vfio/7, hostPath: /dev/node, type: c}]
"""


def host_with(host, *specs):
    for directory in ("var/run/cdi", "dev"):
        (host / directory).mkdir(parents=True)
    (host / "dev/node").touch()
    for number, spec in enumerate(specs):
        (host / f"var/run/cdi/{number}.yaml").write_text(spec)
    return host


def test_an_id_resolves_beside_a_broken_file(tmp_path):
    injected = resolve(host_with(tmp_path, SPEC, "{"), ["example.com/vf=one"])
    assert injected == Injected({"A": "b=c"}, {"/dev/vfio/7": "/dev/node"})


@pytest.mark.parametrize(
    ("specs", "cause"),
    [
        ([], "defined 0 times"),
        ([SPEC, SPEC], "defined 2 times"),
        ([SPEC.replace("env", "environment")], "unknown field `environment`"),
        ([SPEC.replace("0.5.0", "0.4.0")], "read CDI 0.5.0"),
        ([SPEC.replace("/dev/node", "/dev/gone")], "needs /dev/gone"),
    ],
)
def test_what_a_runtime_would_refuse_is_refused(tmp_path, specs, cause):
    with pytest.raises(ContainerError, match=cause):
        resolve(host_with(tmp_path, *specs), ["example.com/vf=one"])
