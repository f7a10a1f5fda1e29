"""Python imports this at start-up in the pods that mount a claim."""

from nodesmith.sandbox.standins.full_volume import refuse_writes_when_full

refuse_writes_when_full()
