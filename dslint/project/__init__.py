"""From named paths to reported findings: projects, suppression comments and baselines."""
