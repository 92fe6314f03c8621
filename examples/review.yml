# Copy to .github/workflows/, and point `uses` at a pinned commit of wherever your team keeps review-memory.
# Set the variable REVIEW_MEMORY_ENGINE (anthropic:MODEL) and the secret ANTHROPIC_API_KEY.
#
# pull_request_target gives this job secrets even for a fork. That is safe only because the change is read as data:
# the workflow, rules and settings are the base's, and the model has no tools.
# NEVER add a step that checks out, installs, builds or runs the pull request.
name: Review

on:
  pull_request_target:
    types: [opened, reopened, synchronize, ready_for_review, labeled]

permissions: {}

jobs:
  review:
    # So that a stranger cannot spend your tokens, a fork waits until somebody gives it the label "review".
    if: >-
      !github.event.pull_request.draft &&
      (github.event.pull_request.head.repo.full_name == github.repository ||
      contains(github.event.pull_request.labels.*.name, 'review'))
    runs-on: ubuntu-latest
    timeout-minutes: 20
    concurrency: review-memory-${{ github.event.pull_request.number }}
    permissions:
      contents: read
      checks: read
      statuses: read
      pull-requests: write
    env:
      CACHE: review-pr-${{ github.event.pull_request.number }}
    steps:
      - uses: actions/checkout@v5 # Not the pull request. Its credentials stay, to fetch the head's objects.
        with:
          fetch-depth: 0

      - uses: actions/cache/restore@v5
        with:
          path: .git/review-memory
          key: ${{ env.CACHE }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ env.CACHE }}-

      - uses: YOUR-ORG/review-memory@main
        with:
          command: check
          engine: ${{ vars.REVIEW_MEMORY_ENGINE }}
          lenses: all
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      - uses: actions/cache/save@v5
        if: always() # Findings fail the step above, and their answers were paid for.
        with:
          path: .git/review-memory
          key: ${{ env.CACHE }}-${{ github.run_id }}-${{ github.run_attempt }}
