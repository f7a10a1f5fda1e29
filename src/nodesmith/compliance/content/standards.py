"""Which standard a rule's `<reference>` belongs to, by the address that it links to."""

import re
from functools import lru_cache

_STIGS = r"cyber\.mil/stigs/"
_FACET = _STIGS + r"downloads/\?_dl_facet_stigs="
_ADDRESSES = {
    "NIST-800-53": r"nist\.gov/.*/NIST\.SP\.800-53r\d\.pdf$",
    "BSI": r"bsi\.bund\.de/.*/bsi_it_gs_comp_2022\.pdf$",
    "CIS-OCP": r"cisecurity\.org/benchmark/kubernetes/$",
    "CIS-RHEL": r"cisecurity\.org/benchmark/red_hat_linux/$",
    "CIS-DEBIAN": r"cisecurity\.org/benchmark/debian_linux/$",
    "CIS-UBUNTU": r"cisecurity\.org/benchmark/ubuntu_linux/$",
    "NERC-CIP": r"//www\.nerc\.com/",
    "PCI-DSS": r"pcisecuritystandards\.org/.*/PCI_DSS_v3-2-1\.pdf$",
    "PCI-DSS-4-0": r"pcisecuritystandards\.org/.*/PCI-DSS-v4_0\.pdf$",
    "STIG": _FACET + "container-platform",
    "STIGID": _FACET + "container-platform$",
    "SRG": _FACET + "(operating-systems%2Cgeneral-purpose-os|application-servers|app-security)$",
    "STIG-RULE": _STIGS + "srg-stig-tools/$",
    "CCI": _STIGS + "cci/$",
}
_MAX_ADDRESS = 512


@lru_cache(maxsize=256)
def standards_at(address: str) -> tuple[str, ...]:
    start = address[:_MAX_ADDRESS]
    return tuple(name for name, pattern in _ADDRESSES.items() if re.search(pattern, start))
