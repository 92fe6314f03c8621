- id: review-memory-verify
  name: review-memory verify
  description: Check agent instruction files against their rule records.
  entry: review-memory verify
  language: python
  pass_filenames: false
  always_run: true
