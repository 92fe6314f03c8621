"""Records as files, the ledger, and the disposable index over them."""
