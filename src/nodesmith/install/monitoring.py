"""The Service that offers the operator's metrics, and Prometheus' objects where they are served."""

from nodesmith.install import kinds
from nodesmith.install.kinds import manifest
from nodesmith.install.plan import Plan
from nodesmith.kube.meta import Json


def service(plan: Plan) -> list[Json]:
    if not plan.metrics_port:
        return []
    ports = [{"name": "metrics", "port": plan.metrics_port, "protocol": "TCP"}]
    ports += [
        {"name": name, "port": port, "targetPort": plan.metrics_port, "protocol": "TCP"}
        for part in plan.parts
        for name, port in part.footprint.metrics_ports.items()
        if port != plan.metrics_port
    ]
    spec = {"clusterIP": "None", "selector": dict(plan.options.selector), "ports": ports}
    return [manifest(kinds.SERVICE, plan.options.name, plan.options.namespace, spec=spec)]


def monitoring(plan: Plan) -> list[Json]:
    options, apis = plan.options, plan.facts.apis
    # Under mutual TLS a scrape needs a client certificate, which only the user can name.
    if not plan.metrics_port or plan.settings.metrics.tls or not apis.serves(kinds.SERVICE_MONITOR):
        return []
    scrape = {
        "selector": {"matchLabels": dict(options.selector)},
        # Some series have a `namespace` of their own: that of the machine.
        "endpoints": [{"port": "metrics", "honorLabels": True}],
    }
    objects = [manifest(kinds.SERVICE_MONITOR, options.name, options.namespace, spec=scrape)]
    if apis.serves(kinds.ALERTS) and options.replicas:
        alert = {
            "alert": f"{options.name.title().replace('-', '')}Down",
            "expr": f'absent(up{{job="{options.name}", namespace="{options.namespace}"}} == 1)',
            "for": "15m",
            "labels": {"severity": "critical"},
            "annotations": {
                "summary": "nodesmith is down.",
                "description": f"No pod of Deployment {options.operator_account} answers scrapes.",
            },
        }
        alerts = [alert, *(rule for part in plan.parts for rule in part.footprint.alerts)]
        rules = {"groups": [{"name": options.name, "rules": alerts}]}
        objects.append(manifest(kinds.ALERTS, options.name, options.namespace, spec=rules))
    return objects
