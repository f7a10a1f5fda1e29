"""Builds small SCAP data streams that the real `oscap` accepts.

    stream = data_stream(
        rule("no_root_login", text_file("/etc/ssh/sshd_config", r"^PermitRootLogin no$")),
        rule("reviewed", instructions="Ask the owner."),
        values=[value("var_timeout", "300", kind="number", short="60")],
    )

Names are short ones; `rule_id`, `value_id` and `profile_id` give the full ones. Descriptions,
rationales and warnings are XHTML, with the prefix `html:`. All other texts are escaped.
"""

from dataclasses import dataclass, field
from xml.sax.saxutils import escape, quoteattr

from nodesmith.compliance.content.xccdf import OCIL, OVAL

FILE = "ssg-test-ds.xml"
NODE_PLATFORM = "cpe:/o:nodesmith:test_linux:1"
CLUSTER_PLATFORM = "cpe:/a:nodesmith:test_cluster:1"
API_ROOT = "/kubernetes-api-resources"
NIST = "http://nvlpubs.nist.gov/nistpubs/SpecialPublications/NIST.SP.800-53r4.pdf"

_STAMP = "2025-01-01T00:00:00"
_NAMESPACES = {
    "ds": "http://scap.nist.gov/schema/scap/source/1.2",
    "xlink": "http://www.w3.org/1999/xlink",
    "cat": "urn:oasis:names:tc:entity:xmlns:xml:catalog",
    "html": "http://www.w3.org/1999/xhtml",
    "oval": "http://oval.mitre.org/XMLSchema/oval-common-5",
    "ind": f"{OVAL}#independent",
    "linux": f"{OVAL}#linux",
    "unix": f"{OVAL}#unix",
}


def rule_id(name):
    return f"xccdf_org.ssgproject.content_rule_{name}"


def value_id(name):
    return f"xccdf_org.ssgproject.content_value_{name}"


def profile_id(name="default"):
    return f"xccdf_org.ssgproject.content_profile_{name}"


def group_id(name):
    return f"xccdf_org.ssgproject.content_group_{name}"


def _tag(tag, /, *children, **attributes):
    """Children are XML already. An attribute that is None is left out; `__` stands for `-`."""
    given = "".join(
        f" {key.rstrip('_').replace('__', '-')}="
        + quoteattr(str(text).lower() if isinstance(text, bool) else str(text))
        for key, text in attributes.items()
        if text is not None
    )
    # oscap overlooks an element that touches the one before it.
    gap = "" if tag == "sub" or tag.startswith("html:") else "\n"
    return f"<{tag}{given}>{''.join(children)}</{tag}>{gap}"


@dataclass(frozen=True)
class Check:
    """One OVAL test. `variable` names the value that its state reads."""

    kind: str
    object: str
    state: str = ""
    exists: bool = True
    variable: str = ""


def _variable_id(name):
    return f"oval:test-{name}:var:1" if name else None


def _expected(tag, text, variable, **attributes):
    if text is None and not variable:
        return ""
    return _tag(tag, escape(text or ""), var_ref=_variable_id(variable), **attributes)


def text_file(path, pattern, *, exists=True, variable=""):
    """Passes if a line matches, or none does. Its first group must equal a string `variable`."""
    target = (
        _tag("ind:filepath", escape(path))
        + _tag("ind:pattern", escape(pattern), operation="pattern match")
        + _tag("ind:instance", "1", datatype="int", operation="greater than or equal")
    )
    state = _expected("ind:subexpression", None, variable)
    return Check("ind:textfilecontent54", target, state, exists, variable)


def yaml_file(path, yaml_path, equals=None, *, exists=True, variable=""):
    """Passes if the scalars at `yaml_path`, such as `.items[:].kind`, are as expected."""
    target = _tag("ind:filepath", escape(path)) + _tag("ind:yamlpath", escape(yaml_path))
    expected = _expected("field", equals, variable, name="#")
    state = expected and _tag("ind:value", expected, datatype="record")
    return Check("ind:yamlfilecontent", target, state, exists, variable)


def dpkg(package, *, installed=True):
    return Check("linux:dpkginfo", _tag("linux:name", escape(package)), exists=installed)


def sysctl(name, equals):
    state = _expected("unix:value", equals, "")
    return Check("unix:sysctl", _tag("unix:name", escape(name)), state)


def sub(name):
    """Stands for a value in XHTML."""
    return _tag("sub", idref=value_id(name), use="legacy")


def endpoint(path, *, jq="", dump="", quiet=False, hidden=False):
    """A warning that asks for an API path. Check it with `yaml_file(API_ROOT + (dump or path))`."""
    codes = [_tag("html:code", escape(path), class_="ocp-api-endpoint", id="e")]
    if jq:
        codes.append(_tag("html:code", escape(jq), class_="ocp-api-filter", id="filter-e"))
    if jq or dump:
        location = escape(dump or path)
        codes.append(_tag("html:code", location, class_="ocp-dump-location", id="dump-e"))
    for is_wanted, name in ((quiet, "ocp-suppress-warning"), (hidden, "ocp-hide-rule")):
        if is_wanted:
            codes.append(_tag("html:code", "true", class_=name))
    return "".join(codes)


@dataclass(frozen=True)
class Item:
    """A rule, or a group of them."""

    xml: str
    checks: dict = field(default_factory=dict)
    questions: dict = field(default_factory=dict)
    rules: tuple = ()


def rule(
    name,
    check=None,
    *,
    title=None,
    description="What it requires.",
    rationale="Why it matters.",
    severity="medium",
    instructions="",
    warnings=(),
    platforms=(),
    fix="",
    nist=(),
    selected=False,
    role=None,
):
    """Without a `check` it is manual. `warnings` may hold `endpoint`s; `fix` is Kubernetes YAML."""
    parts = [
        _tag("title", escape(title or name.replace("_", " ").capitalize())),
        _tag("description", description),
        *(_tag("warning", warning, category="general") for warning in warnings),
        *(_tag("reference", escape(control), href=NIST) for control in nist),
        _tag("rationale", rationale),
        *(_tag("platform", idref=platform) for platform in platforms),
    ]
    if fix:
        parts.append(_tag("fix", escape(fix), id=name, system="urn:xccdf:fix:script:kubernetes"))
    if check:
        variable = _variable_id(check.variable)
        export = _tag("check-export", export__name=variable, value__id=value_id(check.variable))
        target = _tag("check-content-ref", href="oval.xml", name=f"oval:test-{name}:def:1")
        parts.append(_tag("check", export if variable else "", target, system=OVAL))
    if instructions:
        questionnaire = f"ocil:test-{name}:questionnaire:1"
        target = _tag("check-content-ref", href="ocil.xml", name=questionnaire)
        parts.append(_tag("check", target, system=OCIL))
    xml = _tag("Rule", *parts, id=rule_id(name), selected=selected, severity=severity, role=role)
    return Item(
        xml, {name: check} if check else {}, {name: instructions} if instructions else {}, (name,)
    )


def group(name, *items, platforms=(), selected=True):
    applies = (_tag("platform", idref=platform) for platform in platforms)
    inner = (item.xml for item in items)
    return Item(
        _tag("Group", _tag("title", name), *applies, *inner, id=group_id(name), selected=selected),
        {key: check for item in items for key, check in item.checks.items()},
        {key: text for item in items for key, text in item.questions.items()},
        tuple(key for item in items for key in item.rules),
    )


def value(name, default, *, kind="string", hidden=None, **by_selector):
    choices = (_tag("value", escape(text), selector=key) for key, text in by_selector.items())
    parts = (_tag("title", name), _tag("value", escape(default)), *choices)
    return _tag("Value", *parts, id=value_id(name), type=kind, hidden=hidden)


def profile(name, *rules, without=(), values=(), selectors=(), platforms=(), extends="", status=""):
    """`without` names rules, or gives a `group_id`. `values` and `selectors` are by value."""
    left_out = (key if key.startswith("xccdf_") else rule_id(key) for key in without)
    return _tag(
        "Profile",
        _tag("status", status) if status else "",
        _tag("title", name.capitalize()),
        _tag("description", f"The profile {name}."),
        *(_tag("platform", idref=platform) for platform in platforms),
        *(_tag("select", idref=rule_id(key), selected=True) for key in rules),
        *(_tag("select", idref=key, selected=False) for key in left_out),
        *(_tag("set-value", escape(v), idref=value_id(k)) for k, v in dict(values).items()),
        *(_tag("refine-value", idref=value_id(k), selector=v) for k, v in dict(selectors).items()),
        id=profile_id(name),
        extends=profile_id(extends) if extends else None,
    )


def data_stream(*items, values=(), profiles=None, platform=None, applies_if=None):
    """Return the stream's text. Without `profiles`, the profile `default` selects every rule.

    `platform` is the benchmark's CPE. `applies_if` has a Check for each CPE that anything names;
    one for `platform` that always passes is the default.
    """
    whole = group("all", *items)
    always = Check("ind:family", "")
    platforms = ({platform: always} if platform else {}) | dict(applies_if or {})
    benchmark = _tag(
        "Benchmark",
        _tag("status", "draft"),
        _tag("title", "Test content"),
        _tag("platform", idref=platform) if platform else "",
        _tag("version", "1.0"),
        *([profile("default", *whole.rules)] if profiles is None else profiles),
        *values,
        *(item.xml for item in items),
        id="xccdf_org.ssgproject.content_benchmark_test",
        resolved=True,
        xmlns="http://checklists.nist.gov/xccdf/1.2",
    )
    checks = {"oval.xml": _oval(whole.checks or {"unused": always}, "compliance")}
    if whole.questions:
        checks["ocil.xml"] = _ocil(whole.questions)
    dictionaries = {}
    if platforms:
        numbered = {f"platform{n}": check for n, check in enumerate(platforms.values())}
        checks["cpe-oval.xml"] = _oval(numbered, "inventory")
        dictionaries["cpe-dictionary.xml"] = _dictionary(platforms)
    return _collection(dictionaries, {"xccdf.xml": benchmark}, checks)


def write_stream(folder, *items, name=FILE, **options):
    """Write a `data_stream` into a folder, such as a content image's, and return its path."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(data_stream(*items, **options), encoding="utf-8")
    return folder / name


def _oval(checks, purpose):
    sections = {name: [] for name in ("definitions", "tests", "objects", "states", "variables")}
    for name, check in checks.items():
        definition, test, target, state = (
            f"oval:test-{name}:{part}:1" for part in ("def", "tst", "obj", "ste")
        )
        family = check.kind.partition(":")[0]
        metadata = _tag("metadata", _tag("title", name), _tag("description", name))
        criteria = _tag("criteria", _tag("criterion", test_ref=test))
        sections["definitions"].append(
            _tag("definition", metadata, criteria, id=definition, version=1, class_=purpose)
        )
        sections["tests"].append(
            _tag(
                f"{check.kind}_test",
                _tag(f"{family}:object", object_ref=target),
                _tag(f"{family}:state", state_ref=state) if check.state else "",
                id=test,
                version=1,
                check="all",
                check_existence="at_least_one_exists" if check.exists else "none_exist",
                comment=name,
            )
        )
        sections["objects"].append(_tag(f"{check.kind}_object", check.object, id=target, version=1))
        if check.state:
            sections["states"].append(_tag(f"{check.kind}_state", check.state, id=state, version=1))
    sections["variables"] = [
        _tag("external_variable", id=_variable_id(name), version=1, datatype="string", comment=name)
        for name in sorted({check.variable for check in checks.values()} - {""})
    ]
    generator = _tag("oval:schema_version", "5.11") + _tag("oval:timestamp", _STAMP)
    filled = (_tag(name, *parts) for name, parts in sections.items() if parts)
    return _tag("oval_definitions", _tag("generator", generator), *filled, xmlns=OVAL)


def _ocil(questions):
    sections = {"questionnaires": [], "test_actions": [], "questions": []}
    answers = "".join(
        _tag(answer, _tag("result", result))
        for answer, result in (("when_true", "PASS"), ("when_false", "FAIL"))
    )
    for name, text in questions.items():
        questionnaire, action, question = (
            f"ocil:test-{name}:{part}:1" for part in ("questionnaire", "testaction", "question")
        )
        actions = _tag("actions", _tag("test_action_ref", action))
        sections["questionnaires"].append(_tag("questionnaire", actions, id=questionnaire))
        sections["test_actions"].append(
            _tag("boolean_question_test_action", answers, id=action, question_ref=question)
        )
        asked = _tag("question_text", escape(text), "\n  Is it the case that it fails?\n  ")
        sections["questions"].append(_tag("boolean_question", asked, id=question))
    generator = _tag("generator", _tag("schema_version", "2.0"), _tag("timestamp", _STAMP))
    filled = (_tag(name, *parts) for name, parts in sections.items())
    return _tag("ocil", generator, *filled, xmlns=f"{OCIL}.0")


def _dictionary(platforms):
    items = (
        _tag(
            "cpe-item",
            _tag("title", escape(name)),
            _tag("check", f"oval:test-platform{n}:def:1", system=OVAL, href="cpe-oval.xml"),
            name=name,
        )
        for n, name in enumerate(platforms)
    )
    return _tag("cpe-list", *items, xmlns="http://cpe.mitre.org/dictionary/2.0")


def _collection(dictionaries, checklists, checks):
    def references(section, files, needs=()):
        uris = [_tag("cat:uri", name=name, uri=f"#scap_test_cref_{name}") for name in needs]
        catalog = _tag("cat:catalog", *uris) if uris else ""
        each = (
            _tag(
                "ds:component-ref",
                catalog,
                id=f"scap_test_cref_{name}",
                **{"xlink:href": f"#scap_test_comp_{name}"},
            )
            for name in files
        )
        return _tag(section, *each) if files else ""

    stream = _tag(
        "ds:data-stream",
        references("ds:dictionaries", dictionaries, ["cpe-oval.xml"]),
        references("ds:checklists", checklists, checks),
        references("ds:checks", checks),
        id="scap_test_datastream_test",
        scap__version="1.3",
        use__case="OTHER",
    )
    components = (
        _tag("ds:component", xml, id=f"scap_test_comp_{name}", timestamp=_STAMP)
        for name, xml in (dictionaries | checklists | checks).items()
    )
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + _tag(
        "ds:data-stream-collection",
        stream,
        *components,
        id="scap_test_collection_test",
        schematron__version="1.3",
        **{f"xmlns:{prefix}": address for prefix, address in _NAMESPACES.items()},
    )
