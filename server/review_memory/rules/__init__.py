"""Rules in force: finding, recalling, measuring, revising and verifying them."""
