"""How our estimator, VPA's and KRR's would have done on a recorded history. No I/O."""
