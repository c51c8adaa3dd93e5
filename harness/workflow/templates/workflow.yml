name: qec-harness

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  claims:
    runs-on: ubuntu-latest
    defaults:
      run:
        working-directory: STUDY
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the freeze commits are part of the evidence
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "PYTHON"
      - run: pip install -r requirements.txt
      - run: qec-harness gate --junit gate.xml
      - run: qec-harness audit --run-code
      - run: qec-harness gate --regression --junit regression.xml
