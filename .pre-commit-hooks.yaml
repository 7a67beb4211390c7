- id: dslint
  name: dslint
  description: Find the faults that break PyTorch DataLoader workers.
  entry: dslint check --force-exclude
  language: python
  types_or: [python, jupyter]
  # Every run analyses the whole project, so parallel batches would repeat both work and findings.
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
- id: dslint-fix
  name: dslint-fix
  description: Apply dslint's safe fixes, and report the faults that remain.
  entry: dslint check --force-exclude --fix
  language: python
  types_or: [python, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
