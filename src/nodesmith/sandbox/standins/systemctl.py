"""A stand-in `systemctl`, whose units are files in the simulated root that it runs in."""

import sys

from nodesmith.sandbox.standins.host import REBOOT_REQUEST, SERVICES
from nodesmith.sandbox.standins.root import SimulatedRoot

_NO_SUCH_UNIT = 5
_NOT_ACTIVE = 3


def main(arguments: list[str]) -> int:
    root = SimulatedRoot.here("systemctl")
    match [word for word in arguments if not word.startswith("-")]:
        case ["is-active", unit]:
            state = root.read_or(_state_file(unit), "inactive").strip()
            sys.stdout.write(f"{state}\n")
            return 0 if state == "active" else _NOT_ACTIVE
        case ["start" | "restart" | "stop" as verb, unit]:
            if not root.is_file(_state_file(unit)):
                sys.stderr.write(f"Failed to {verb} {unit}: Unit {unit} not found.\n")
                return _NO_SUCH_UNIT
            root.write(_state_file(unit), "inactive\n" if verb == "stop" else "active\n")
            return 0
        case ["reboot"]:
            root.write(f"/{REBOOT_REQUEST}", "")
            return 0
        case _:
            sys.stderr.write("This stand-in knows only reboot, is-active, start, restart, stop.\n")
            return 1


def _state_file(unit: str) -> str:
    name = unit.replace("/", "-")
    return f"/{SERVICES}/{name if '.' in name else f'{name}.service'}"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
