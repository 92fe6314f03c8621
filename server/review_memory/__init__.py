"""Turn review threads and corrections into rules that only a person can admit."""
