"""Turn review threads and corrections into rules that only a person can admit."""

from review_memory.moved import serve_old_paths

serve_old_paths()
