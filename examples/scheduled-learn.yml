# Copy to .github/workflows/. It labels the new review threads and uploads one file for the team:
#
#   gh run download --name review-memory && review-memory collect team.jsonl.gz && review-memory review
#
# It can change nothing in the repository. Whoever can read the repository's runs can read the file.
# Set the variables REVIEW_MEMORY_SOURCE (a pinned git+https URL of review-memory) and REVIEW_MEMORY_ENGINE
# (anthropic:MODEL), and the secret ANTHROPIC_API_KEY.
name: Learn from reviews

on:
  schedule:
    - cron: "17 5 * * 1,4" # Twice a week, because GitHub drops a cache that goes unused for seven days.
  workflow_dispatch:

permissions:
  contents: read
  issues: read
  pull-requests: read

concurrency: review-memory

jobs:
  learn:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      STORE: |
        .agent-memory/reviews
        .agent-memory/state
        .git/review-memory
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - run: pipx install "$SOURCE"
        env:
          SOURCE: ${{ vars.REVIEW_MEMORY_SOURCE }}

      - uses: actions/cache/restore@v5
        with:
          path: ${{ env.STORE }}
          key: review-memory-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: review-memory-

      # Exit 3 means a rate limit or the budget: the next run carries on.
      - run: review-memory learn github --max-tokens 1000000 || [ $? -eq 3 ]
        env:
          GITHUB_TOKEN: ${{ github.token }}
          REVIEW_MEMORY_ENGINE: ${{ vars.REVIEW_MEMORY_ENGINE }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      - uses: actions/cache/save@v5
        if: always() # Answers that were paid for outlive a failed run.
        with:
          path: ${{ env.STORE }}
          key: review-memory-${{ github.run_id }}-${{ github.run_attempt }}

      - run: review-memory export team.jsonl.gz

      - uses: actions/upload-artifact@v6
        with:
          name: review-memory
          path: team.jsonl.gz
