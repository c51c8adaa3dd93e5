"""Records in, claims judged. The report, the gate and the audit all use this one analysis."""
