# Copy to .github/workflows/, and point `uses` at wherever your team keeps review-memory.
name: Verify agent instructions
on: pull_request
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: YOUR-ORG/review-memory@main
        with:
          strict: "true"
