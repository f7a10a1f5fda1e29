"""From what each scanner found to check results, remediations and raw reports."""
