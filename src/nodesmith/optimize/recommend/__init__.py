"""What `nodesmith optimize recommend` shows, from a file, Prometheus or a cluster."""
